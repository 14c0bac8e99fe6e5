//! What each call computes.

/// Calls a method or function whose last argument is a formula: a closure that must be inlined.
macro_rules! with {
    ($($callee:ident).+($($argument:expr),*), $formula:expr) => {
        $($callee).+($($argument,)* #[inline(always)] $formula)
    };
}

mod activation;
mod arg_extremum;
mod copy;
mod extrema;
mod norm;
mod rms_norm;
mod softmax;

use super::tensor::Operand;
use crate::plan::{Activation, Call, Checked, DimSet, Span, View};

/// Writes every element of `outputs`, which [`Call::outputs`] has sized for `inputs`.
pub(super) fn run(call: &Call, inputs: &[&Operand<'_>], outputs: &[Operand<'_>]) -> Checked<()> {
    if inputs[0].layout.is_empty() || outputs[0].layout.is_empty() {
        // All that can be left is a sum or a norm over no elements.
        let value =
            if matches!(call, Call::Norm { p, .. } if *p < 0.0) { f64::INFINITY } else { 0.0 };
        outputs.iter().for_each(|output| copy::fill(output, value));
        return Ok(());
    }
    match (call, inputs, outputs) {
        (&Call::Activate(f), [x], [y]) => activation::forward(f, x, y),
        (&Call::ActivateBackward(f), [grad, x], [dx]) => activation::backward(f, grad, x, dx),
        (&Call::Gate(f), [gate, up], [y]) => activation::gate(f, gate, up, y),
        (&Call::GateBackward(f), [grad, gate, up], [dgate, dup]) => {
            activation::gate_backward(f, grad, [gate, up], [dgate, dup]);
        }
        (&Call::Glu { dim, .. }, [x], [y]) => {
            let [up, gate] = &x.halves(dim);
            activation::gate(Activation::Sigmoid, gate, up, y);
        }
        (&Call::GluBackward { dim }, [grad, x], [dx]) => {
            let ([up, gate], [dup, dgate]) = (&x.halves(dim), &dx.halves(dim));
            activation::gate_backward(Activation::Sigmoid, grad, [gate, up], [dgate, dup]);
        }
        (&Call::Softmax { dim, form, .. }, [x], [y]) => softmax::forward(form, dim, x, y),
        (&Call::SoftmaxBackward { dim, form, .. }, [grad, y], [dx]) => {
            softmax::backward(form, dim, grad, y, dx)
        }
        (&Call::RmsNorm { dims, eps }, [x, weight @ ..], [y]) => {
            rms_norm::forward(dims, eps, x, weight.first().copied(), y);
        }
        (&Call::RmsNormBackward { dims, eps, .. }, [grad, x, weight @ ..], [dx, dweight @ ..]) => {
            rms_norm::backward(dims, eps, [grad, x], weight.first().copied(), dx, dweight.first())?;
        }
        (&Call::Extrema { dims, side, .. }, [x], _) => extrema::forward(dims, side, x, outputs),
        (&Call::ExtremaBackward { dims, nans_tie }, [grad, x, values], [dx]) => {
            extrema::backward(dims, nans_tie, [x, grad, values, dx]);
        }
        (&Call::ArgExtremum { dims, side, .. }, [x], [values, indices]) => {
            arg_extremum::forward(dims, side, x, values, indices);
        }
        (&Call::Scatter { dim, .. }, [grad, indices], [dx]) => {
            arg_extremum::scatter(dim, grad, indices, dx)?
        }
        (&Call::Norm { dims, p, .. }, parts, [norm]) => norm::forward(dims, p, parts, norm),
        (&Call::NormBackward { dims, p }, [grad, parts @ ..], _) => {
            norm::backward(dims, p, grad, parts, outputs)
        }
        (&Call::Sum { dims }, [x], [sums]) => copy::sum(dims, x, sums),
        (Call::Pad { spans, .. }, [grad], [dx]) => copy::pad(spans, grad, dx),
        (Call::Copy, [x], [y]) => copy::copy(x, y),
        _ => unreachable!("{call:?} was checked against its operands"),
    }
    Ok(())
}

/// `x` with only the first position of `dims`.
fn first_of<'a>(x: &Operand<'a>, dims: DimSet) -> Operand<'a> {
    let shape = dims.collapse(&x.layout.shape);
    x.viewed(&View::Slice(shape.iter().map(|&len| Span::run(0, len)).collect()))
}

/// `x` with one element for each of `dims` that only repeats it, and how many it stood for.
/// An expansion costs no memory, so it may be far too large to walk.
fn without_repeats<'a>(x: &Operand<'a>, dims: DimSet) -> (Operand<'a>, f64) {
    match x.layout.broadcast_among(dims) {
        repeated if repeated == DimSet::default() => (x.clone(), 1.0),
        repeated => (first_of(x, repeated), repeated.extent(&x.layout.shape) as f64),
    }
}
