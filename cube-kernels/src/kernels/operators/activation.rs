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

/// A function's value and derivative, both still to be multiplied by `factor`. The compiler drops
/// the one that a kernel does not use.
///
/// In the lower tail an exponential is subnormal, and a GPU may flush it to zero, while its product
/// with `x` or with the gated value is not. So it comes as two square roots, and one is applied last.
#[derive(CubeType)]
struct Curve {
    value: Num,
    slope: Num,
    factor: Num,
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
    let upper = num(1.0) / (num(1.0) + root * root);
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
    let above = polynomial(a, float.pick(TAIL_NUMERATOR));
    let tail = root * (above / polynomial(a, float.pick(TAIL_DENOMINATOR)));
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
    let curve = activated(element.x, activation);
    curve.value * element.other * curve.factor
}

#[cube]
pub fn gate_backward(element: &Element, #[comptime] activation: Activation) -> Results {
    let curve = activated(element.x, activation);
    Results {
        y: element.grad * (element.other * curve.slope) * curve.factor,
        z: element.grad * curve.value * curve.factor,
    }
}
