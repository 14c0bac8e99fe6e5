//! Functions of one element: `gelu` and `silu`.

use burn_aten_ops::{
    operators::activation::{Activate, ActivateBackward, Activation},
    series::{GELU_CUBIC, GELU_LINEAR, NORMAL_PEAK, TAIL_EXCESS, TAIL_NUMERATOR},
};

use super::prelude::*;
use crate::{
    math::{exponential, polynomial, reciprocal},
    number::precision,
};

// The inputs of the formulas.
const X: usize = 0;
const GRAD: usize = 1;

impl Lower for Activate {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        planner.schedule(Task::map(Forward(self.0)).input(&inputs[0]).output(&outputs[0]))
    }
}

impl Lower for ActivateBackward {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let (grad, x) = (&inputs[0], &inputs[1]);
        planner.schedule(Task::map(Backward(self.0)).input(x).input(grad).output(&outputs[0]))
    }
}

#[derive(Clone, Copy, Debug)]
struct Forward(Activation);

#[cube]
impl Map for Forward {
    fn element(element: &Element, #[comptime] this: Self) -> Sequence<Num> {
        let curve = evaluate(element.inputs[X], this.0);
        seq![curve.value * curve.factor]
    }
}

#[derive(Clone, Copy, Debug)]
struct Backward(Activation);

#[cube]
impl Map for Backward {
    fn element(element: &Element, #[comptime] this: Self) -> Sequence<Num> {
        let curve = evaluate(element.inputs[X], this.0);
        seq![element.inputs[GRAD] * curve.slope * curve.factor]
    }
}

/// Past this the tanh form of GELU is flat in any precision, and its cube could overflow.
const TANH_RANGE: f64 = 30.0;

/// A function's value and derivative, both still to be multiplied by `factor`. The compiler drops
/// the one that a kernel does not use.
///
/// In the lower tail an exponential is subnormal, and a GPU may flush it to zero, while its product
/// with `x` or with the gated value is not. So it comes as two square roots, and one is applied last.
#[derive(CubeType)]
pub struct Curve {
    pub value: Num,
    pub slope: Num,
    pub factor: Num,
}

/// A distribution function at `x`, from its tail beyond `|x|` and its density, both over `root`.
#[cube]
fn distribution(x: Num, tail: Num, density: Num, root: Num) -> Curve {
    let lower = x < num(0.0);
    Curve {
        value: select(lower, tail, num(1.0) - tail * root),
        slope: select(lower, density, density * root),
        factor: select(lower, root, num(1.0)),
    }
}

/// From `e^-|x|`, which cannot overflow.
#[cube]
fn sigmoid(x: Num) -> Curve {
    let root = exponential(num(-0.5) * x.abs());
    let upper = reciprocal(num(1.0) + root * root);
    let tail = root * upper;
    distribution(x, tail, tail * upper, root)
}

/// The standard normal distribution: `Φ(x)` and `φ(x)`.
#[cube]
fn normal(x: Num) -> Curve {
    let float = precision().comptime();
    // Past this `root` is zero, and the polynomials could overflow.
    let a = min(x.abs(), num(comptime!(if float.double { 55.0 } else { 21.0 })));
    let root = exponential(num(-0.25) * a * a);
    let numerator = polynomial(a, float.pick(TAIL_NUMERATOR));
    let denominator = numerator + a * polynomial(a, float.pick(TAIL_EXCESS));
    let tail = num(0.5) * root * (numerator * reciprocal(denominator));
    distribution(x, tail, root * num(NORMAL_PEAK), root)
}

/// What the tanh form of GELU has in place of [`normal`].
#[cube]
fn approximate_normal(x: Num) -> Curve {
    let bounded = min(max(x, num(-TANH_RANGE)), num(TANH_RANGE));
    let square = bounded * bounded;
    let outer = sigmoid(bounded * (num(GELU_LINEAR) + num(GELU_CUBIC) * square));
    let inner_slope = num(GELU_LINEAR) + num(3.0 * GELU_CUBIC) * square;
    Curve { value: outer.value, slope: outer.slope * inner_slope, factor: outer.factor }
}

/// `x g(x)`.
#[cube]
fn times(x: Num, g: Curve) -> Curve {
    Curve { value: x * g.value, slope: g.value + x * g.slope, factor: g.factor }
}

#[cube]
pub fn evaluate(x: Num, #[comptime] activation: Activation) -> Curve {
    match activation {
        Activation::Sigmoid => sigmoid(x),
        Activation::Silu => times(x, sigmoid(x)),
        Activation::Gelu => times(x, normal(x)),
        Activation::GeluTanh => times(x, approximate_normal(x)),
    }
}
