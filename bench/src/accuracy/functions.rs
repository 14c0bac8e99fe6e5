//! The functions that are swept, each with its true value in `f64`.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use burn_aten::registry::Value;

/// The length of a row.
pub const ROW: usize = 1024;

/// An operator of the registry, with fixed arguments after its tensor.
pub struct Function {
    /// Its name in the table, and in `scripts/accuracy_torch.py`.
    pub name: &'static str,
    pub operator: &'static str,
    pub arguments: Vec<Value>,
    pub truth: Truth,
}

#[derive(Clone, Copy)]
pub enum Truth {
    OfElement(fn(f64) -> f64),
    OfRow(fn(&[f64]) -> Vec<f64>),
}

/// The first five run on our kernels. The others are made of Burn's, for exported models.
pub fn of_elements() -> Vec<Function> {
    let plain = |name, truth| Function {
        name,
        operator: name,
        arguments: Vec::new(),
        truth: Truth::OfElement(truth),
    };
    vec![
        plain("gelu", |x| x * libm::erfc(-x * FRAC_1_SQRT_2) / 2.0),
        Function {
            operator: "gelu",
            arguments: vec![Value::Str("tanh".into())],
            ..plain("gelu_tanh", gelu_tanh)
        },
        plain("silu", |x| x * sigmoid(x)),
        plain("sigmoid", sigmoid),
        plain("tanh", f64::tanh),
        plain("exp", f64::exp),
        plain("log", f64::ln),
        plain("log1p", f64::ln_1p),
        plain("sqrt", f64::sqrt),
        plain("rsqrt", |x| x.sqrt().recip()),
        plain("sin", f64::sin),
        plain("cos", f64::cos),
        plain("erf", libm::erf),
        plain("elu", |x| if x > 0.0 { x } else { x.exp_m1() }),
        plain("softplus", |x| x.max(0.0) + (-x.abs()).exp().ln_1p()),
        plain("leaky_relu", |x| if x > 0.0 { x } else { 0.01 * x }),
        plain("hardsigmoid", hardsigmoid),
        plain("hardswish", |x| x * hardsigmoid(x)),
    ]
}

/// Each works along the last dim.
pub fn of_rows() -> Vec<Function> {
    let function = |name, operator, arguments, truth| Function {
        name,
        operator,
        arguments,
        truth: Truth::OfRow(truth),
    };
    let (last, list) = (Value::Int(-1), |item| Value::List(vec![Value::Int(item)]));
    vec![
        function("softmax", "softmax.int", vec![last.clone()], |row| {
            log_softmax(row).into_iter().map(f64::exp).collect()
        }),
        function("log_softmax", "log_softmax.int", vec![last], log_softmax),
        function("logsumexp", "logsumexp", vec![list(-1)], |row| vec![logsumexp(row)]),
        function(
            "rms_norm",
            "rms_norm",
            vec![list(ROW as i64), Value::None, Value::Float(1e-5)],
            |row| {
                let root = (norm(row, 2.0).powi(2) / ROW as f64 + 1e-5).sqrt();
                row.iter().map(|x| x / root).collect()
            },
        ),
        function("norm2", "linalg_vector_norm", vec![Value::Float(2.0), list(-1)], |row| {
            vec![norm(row, 2.0)]
        }),
        function("norm3", "linalg_vector_norm", vec![Value::Float(3.0), list(-1)], |row| {
            vec![norm(row, 3.0)]
        }),
    ]
}

fn sigmoid(x: f64) -> f64 {
    (1.0 + (-x).exp()).recip()
}

/// `1 + tanh(u)` cancels for a negative `u`, and `2 sigmoid(2u)` is the same number.
fn gelu_tanh(x: f64) -> f64 {
    x * sigmoid(2.0 * FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x))
}

fn hardsigmoid(x: f64) -> f64 {
    (x + 3.0).clamp(0.0, 6.0) / 6.0
}

fn logsumexp(row: &[f64]) -> f64 {
    row.iter().map(|x| x.exp()).sum::<f64>().ln()
}

fn log_softmax(row: &[f64]) -> Vec<f64> {
    let total = logsumexp(row);
    row.iter().map(|x| x - total).collect()
}

fn norm(row: &[f64], p: f64) -> f64 {
    row.iter().map(|x| x.abs().powf(p)).sum::<f64>().powf(p.recip())
}
