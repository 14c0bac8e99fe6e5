//! The activations, as gates: a plain activation gates the constant 1.

use burn_aten_ops::plan::{
    Activation,
    series::{GELU_CUBIC, GELU_LINEAR, NORMAL_PEAK, TAIL_DENOMINATOR, TAIL_NUMERATOR},
};
use cubecl::prelude::*;

use super::{Element, Results};
use crate::kernels::{
    math::{exponential, polynomial},
    number::{Num, num, precision},
};

/// Past this the tanh form of GELU is flat in any precision, and its cube could overflow.
const TANH_RANGE: f64 = 30.0;

/// A function's value and derivative. The compiler drops the one that a kernel does not use.
#[derive(CubeType)]
struct Curve {
    value: Num,
    slope: Num,
}

/// From `e^-|x|`, which cannot overflow.
#[cube]
fn sigmoid(x: Num) -> Curve {
    let tail = exponential(-x.abs());
    let upper = num(1.0) / (num(1.0) + tail);
    let lower = tail * upper;
    Curve { value: select(x < num(0.0), lower, upper), slope: lower * upper }
}

/// The standard normal distribution: `Φ(x)` and `φ(x)`.
#[cube]
fn normal(x: Num) -> Curve {
    let float = precision().comptime();
    let a = min(x.abs(), num(comptime!(if float.double { 39.0 } else { 15.0 })));
    let bell = exponential(num(-0.5) * a * a);
    let above = polynomial(a, float.pick(TAIL_NUMERATOR));
    let tail = bell * (above / polynomial(a, float.pick(TAIL_DENOMINATOR)));
    Curve { value: select(x < num(0.0), tail, num(1.0) - tail), slope: bell * num(NORMAL_PEAK) }
}

/// What the tanh form of GELU has in place of [`normal`].
#[cube]
fn approximate_normal(x: Num) -> Curve {
    let bounded = min(max(x, num(-TANH_RANGE)), num(TANH_RANGE));
    let square = bounded * bounded;
    let outer = sigmoid(bounded * (num(GELU_LINEAR) + num(GELU_CUBIC) * square));
    let inner_slope = num(GELU_LINEAR) + num(3.0 * GELU_CUBIC) * square;
    Curve { value: outer.value, slope: outer.slope * inner_slope }
}

/// `x g(x)`.
#[cube]
fn times(x: Num, g: Curve) -> Curve {
    Curve { value: x * g.value, slope: g.value + x * g.slope }
}

#[cube]
fn activated(x: Num, #[comptime] activation: Activation) -> Curve {
    match activation {
        Activation::Sigmoid => sigmoid(x),
        Activation::Silu => times(x, sigmoid(x)),
        Activation::Gelu => times(x, normal(x)),
        Activation::GeluTanh => times(x, approximate_normal(x)),
    }
}

#[cube]
pub fn gate(element: &Element, #[comptime] activation: Activation) -> Num {
    activated(element.x, activation).value * element.other
}

#[cube]
pub fn gate_backward(element: &Element, #[comptime] activation: Activation) -> Results {
    let curve = activated(element.x, activation);
    Results { y: element.grad * element.other * curve.slope, z: element.grad * curve.value }
}
