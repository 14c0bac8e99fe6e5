//! Functions of one element, alone or as a gate.

use fearless_simd::prelude::*;

use crate::{
    cpu::{
        simd::math::Floats,
        tensor::Operand,
        walk::{Cost, FloatKernel, Group, Nest},
    },
    plan::{
        Activation,
        series::{GELU_CUBIC, GELU_LINEAR},
    },
};

/// `[f(x), f'(x)]`. The compiler drops whichever a kernel does not use.
#[inline(always)]
fn evaluate<S: Simd, V: Floats<S>>(f: Activation, x: V) -> [V; 2] {
    match f {
        Activation::Sigmoid => {
            let [s, rest] = x.sigmoids();
            [s, s * rest]
        }
        Activation::Silu => {
            let [s, rest] = x.sigmoids();
            [x * s, s * x.mul_add(rest, x.full(1.0))]
        }
        Activation::Gelu => {
            let [below, density] = x.normal();
            [x * below, x.mul_add(density, below)]
        }
        Activation::GeluTanh => {
            // By 30 the sigmoid is flat, and an infinite square would turn its zero slope into NaN.
            let square = (x * x).min(x.full(900.0));
            let [s, rest] =
                (x * square.mul_add(x.full(GELU_CUBIC), x.full(GELU_LINEAR))).sigmoids();
            let inner_slope = square.mul_add(x.full(3.0 * GELU_CUBIC), x.full(GELU_LINEAR));
            [x * s, (s * rest * x).mul_add(inner_slope, s)]
        }
    }
}

enum Pass {
    Forward,
    Backward,
    Gate,
    GateBackward,
}

struct Kernel(Activation, Pass);

impl FloatKernel for Kernel {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        // Each function gets loops of its own, with no branch in them.
        macro_rules! passes {
            ($($name:ident),*) => {
                match self.0 {$(Activation::$name => {
                    const F: Activation = Activation::$name;
                    match self.1 {
                        Pass::Forward => with!(group.map([0], [], [1]), |[x], []| [evaluate(F, x)[0]]),
                        Pass::Backward => with!(group.map([0, 1], [], [2]), |[x, grad], []| [grad * evaluate(F, x)[1]]),
                        Pass::Gate => with!(group.map([0, 1], [], [2]), |[gate, up], []| [evaluate(F, gate)[0] * up]),
                        Pass::GateBackward => with!(group.map([0, 1, 2], [], [3, 4]), |[gate, up, grad], []| {
                            let [value, slope] = evaluate(F, gate);
                            [grad * (up * slope), grad * value]
                        }),
                    }
                })*}
            };
        }
        passes!(Sigmoid, Silu, Gelu, GeluTanh);
    }
}

fn run(f: Activation, pass: Pass, operands: &[&Operand<'_>]) {
    Nest::of_floats(operands.iter().copied(), None, Cost::Heavy).run_floats(Kernel(f, pass));
}

pub fn forward(f: Activation, x: &Operand<'_>, y: &Operand<'_>) {
    run(f, Pass::Forward, &[x, y]);
}

pub fn backward(f: Activation, grad: &Operand<'_>, x: &Operand<'_>, dx: &Operand<'_>) {
    run(f, Pass::Backward, &[x, grad, dx]);
}

pub fn gate(f: Activation, gate: &Operand<'_>, up: &Operand<'_>, y: &Operand<'_>) {
    run(f, Pass::Gate, &[gate, up, y]);
}

pub fn gate_backward(
    f: Activation,
    grad: &Operand<'_>,
    [gate, up]: [&Operand<'_>; 2],
    [dgate, dup]: [&Operand<'_>; 2],
) {
    run(f, Pass::GateBackward, &[gate, up, grad, dgate, dup]);
}
