//! The softmaxes.

use burn_aten_ops::plan::SoftmaxForm;
use cubecl::prelude::*;

use super::Element;
use crate::kernels::{
    math::{exponential, logarithm},
    number::{Num, is_regular, is_zero, nan, num},
    state::{State, shift_of},
};

/// The lead becomes what to subtract, and the sum its inverse or its logarithm. The sum is 0
/// only in a lane of -inf, and NaN in a lane with NaN or +inf.
#[cube]
pub fn softmax_settled(state: State, #[comptime] form: SoftmaxForm) -> State {
    let sum = match form {
        SoftmaxForm::Plain => select(is_zero(state.sum), nan(), num(1.0) / state.sum),
        SoftmaxForm::Safe => select(is_zero(state.sum), num(0.0), num(1.0) / state.sum),
        SoftmaxForm::Log => select(is_regular(state.sum), logarithm(state.sum), nan()),
    };
    State { lead: shift_of(state.lead), index: state.index, sum, extra: state.extra }
}

#[cube]
pub fn softmax_element(x: Num, state: State, #[comptime] form: SoftmaxForm) -> Num {
    let shifted = x - state.lead;
    if form == SoftmaxForm::Log {
        // The clamp changes no value, but keeps a compiler from adding the sum to a huge lead first.
        select(shifted > num(0.0), num(0.0), shifted) - state.sum
    } else {
        exponential(shifted) * state.sum
    }
}

/// The term of the backward pass's sum.
#[cube]
pub fn softmax_term(element: &Element, #[comptime] log: bool) -> Num {
    if log { element.grad } else { element.grad * element.x }
}

#[cube]
pub fn softmax_backward(element: &Element, sum: Num, #[comptime] log: bool) -> Num {
    if log { element.grad - exponential(element.x) * sum } else { element.x * (element.grad - sum) }
}
