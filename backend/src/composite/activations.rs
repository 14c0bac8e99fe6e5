//! The activations that have no kernel of ours.

use burn_aten_ops::operators::tanh::Tanh;
use burn_backend::ops::ActivationOps;

use super::{
    choices::clamp,
    elementary::{exp, of_floats, transcendental},
    operand::not_bool,
    prelude::*,
};

rows! { ATEN;
    "relu.default" (this: Raw) => relu(this);
    "relu6.default" (this: Raw) => hardtanh(this, Number::Int(0), Number::Int(6));
    "hardtanh.default" (this: Raw, min_val: Number = -1, max_val: Number = 1)
        => hardtanh(this, min_val, max_val);
    "hardsigmoid.default" (this: Raw) => of_float(this, hardsigmoid);
    "hardswish.default" (this: Raw) => of_float(this, |x| mul(hardsigmoid(x.clone())?, x));
    "leaky_relu.default" (this: Raw, negative_slope: f64 = 0.01)
        => of_float(this, |x| choose(compare(Greater, &x, 0)?, &x, mul(&x, negative_slope)?));
    "elu.default" (this: Raw, alpha: f64 = 1, scale: f64 = 1, input_scale: f64 = 1)
        => of_float(this, |x| mul(elu(x, alpha, input_scale)?, scale));
    "softplus.default" (this: Raw, beta: f64 = 1, threshold: f64 = 20)
        => of_float(this, |x| softplus(x, beta, threshold));
}

fn of_float(x: Raw, body: impl FnOnce(Raw) -> Checked<Raw>) -> Checked<Raw> {
    check::float("self", x.dtype())?;
    widened(x, body)
}

fn relu(x: Raw) -> Checked<Raw> {
    not_bool("self", x.dtype())?;
    match x.dtype().is_float() {
        true => of_floats(x, Dispatch::relu),
        false => choose(compare(Less, &x, 0)?, 0, x),
    }
}

/// Unlike `clamp`, it leaves integers integers.
fn hardtanh(x: Raw, least: Number, most: Number) -> Checked<Raw> {
    not_bool("self", x.dtype())?;
    let bound =
        |bound: Number| if x.dtype().is_float() { bound } else { Number::Int(bound.to_i64()) };
    let [least, most] = [least, most].map(|number| Some(bound(number).into()));
    clamp(x, least, most)
}

fn hardsigmoid(x: Raw) -> Checked<Raw> {
    div(hardtanh(add(x, 3)?, Number::Int(0), Number::Int(6))?, 6)
}

// In the next two, the branch that is not taken gets zeros: an overflow there would make the
// gradient NaN.

fn elu(x: Raw, alpha: f64, input_scale: f64) -> Checked<Raw> {
    let is_linear = compare(Greater, &x, 0)?;
    let exponent = mul(choose(is_linear.clone(), 0, &x)?, input_scale)?;
    let curve =
        if input_scale < 0.0 { sub(exp(exponent)?, 1)? } else { expm1_of_negative(exponent)? };
    choose(is_linear, x, mul(curve, alpha)?)
}

fn softplus(x: Raw, beta: f64, threshold: f64) -> Checked<Raw> {
    let scaled = mul(&x, beta)?;
    let is_linear = compare(Greater, &scaled, threshold)?;
    let curve = transcendental(exp(choose(is_linear.clone(), 0, scaled)?)?, Dispatch::float_log1p)?;
    choose(is_linear, x, div(curve, beta)?)
}

/// `e^x - 1` for `x ≤ 0`, as `2t / (1 - t)` with `t = tanh(x / 2)`. The difference itself cancels near zero.
fn expm1_of_negative(x: Raw) -> Checked<Raw> {
    let t = Raw::call(Tanh, [mul(x, 0.5)?], None)?;
    div(mul(&t, 2)?, sub(1, t)?)
}
