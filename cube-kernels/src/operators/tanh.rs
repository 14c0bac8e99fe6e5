//! The hyperbolic tangent. A GPU's own may overflow, or lose its digits near 0.

use burn_aten_ops::{
    operators::tanh::{Tanh, TanhBackward},
    series::{TANH, TANH_RANGE},
};

use super::prelude::*;
use crate::{
    math::{exponential, polynomial, reciprocal},
    number::precision,
};

// The inputs of the formulas.
const X: usize = 0;
const GRAD: usize = 1;

impl Lower for Tanh {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        planner.schedule(Task::map(Forward).input(&inputs[0]).output(&outputs[0]))
    }
}

impl Lower for TanhBackward {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let (grad, x) = (&inputs[0], &inputs[1]);
        planner.schedule(Task::map(Backward).input(x).input(grad).output(&outputs[0]))
    }
}

#[derive(Clone, Copy, Debug)]
struct Forward;

#[cube]
impl Map for Forward {
    fn element(element: &Element, #[comptime] _this: Self) -> Sequence<Num> {
        let float = precision().comptime();
        let x = element.inputs[X];
        let square = x * x;
        let near_zero = x * (num(1.0) + square * polynomial(square, float.pick(TANH)));
        let small = exponential(num(-2.0) * x.abs());
        let size = (num(1.0) - small) * reciprocal(num(1.0) + small);
        let elsewhere = select(x < num(0.0), -size, size);
        seq![select(x.abs() < num(TANH_RANGE), near_zero, elsewhere)]
    }
}

#[derive(Clone, Copy, Debug)]
struct Backward;

#[cube]
impl Map for Backward {
    /// The slope is `1 / cosh² x`. As `1 - tanh² x` it would cancel in the tails.
    fn element(element: &Element, #[comptime] _this: Self) -> Sequence<Num> {
        let x = element.inputs[X];
        let small = exponential(num(-1.0) * x.abs());
        let secant = num(2.0) * small * reciprocal(num(1.0) + small * small);
        seq![element.inputs[GRAD] * secant * secant]
    }
}
