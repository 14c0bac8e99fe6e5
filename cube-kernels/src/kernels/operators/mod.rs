//! What each [`Op`] computes, from single elements and the state of their lane.

mod activation;
mod extrema;
mod norm;
mod rms_norm;
mod softmax;

use cubecl::prelude::*;

use super::{
    number::{Num, num},
    state::State,
};
use crate::plan::Op;
use activation::{gate, gate_backward};
use extrema::{extrema_backward, tie_term};
use norm::{magnitude, norm_backward, norm_backward_settled, norm_result, norm_term};
pub use rms_norm::extra_term;
use rms_norm::{rms_backward, rms_normalized, rms_settled};
use softmax::{softmax_backward, softmax_element, softmax_settled, softmax_term};

/// The inputs at one position.
#[derive(CubeType)]
pub struct Element {
    pub x: Num,
    pub other: Num,
    pub grad: Num,
    /// The address of `other`.
    pub index: usize,
    /// False past the end of the lane, where the inputs repeat earlier ones.
    pub valid: bool,
}

/// The values of the two output slots.
#[derive(CubeType)]
pub struct Results {
    pub y: Num,
    pub z: Num,
}

#[cube]
pub fn single(y: Num) -> Results {
    Results { y, z: y }
}

/// The value with which an element competes for the lead, and by which it is weighted.
#[cube]
pub fn key(element: &Element, #[comptime] op: Op) -> Num {
    match op {
        Op::Norm(_, complex) | Op::NormBackward(_, complex) => magnitude(element, complex),
        Op::RmsNorm | Op::RmsNormBackward => magnitude(element, false),
        _ => element.x,
    }
}

/// An element's term in a sum that has no lead.
#[cube]
pub fn plain_term(element: &Element, #[comptime] op: Op) -> Num {
    match op {
        Op::Sum => element.grad * (element.x * element.other),
        Op::SoftmaxBackward(log) => softmax_term(element, log),
        Op::ExtremaBackward(nans_tie) => tie_term(element, nans_tie),
        Op::Norm(order, complex) => norm_term(magnitude(element, complex), order),
        _ => num(0.0),
    }
}

/// The state of a whole lane of `extent` elements, with the work done that its elements share.
#[cube]
pub fn settled(state: State, extent: Num, p: Num, #[comptime] op: Op) -> State {
    match op {
        Op::Softmax(form) => softmax_settled(state, form),
        Op::RmsNorm | Op::RmsNormBackward => rms_settled(state, extent, p),
        Op::NormBackward(order, _) => norm_backward_settled(state, p, order),
        _ => state,
    }
}

/// The results of a lane, from its settled state.
#[cube]
pub fn lane_results(state: State, p: Num, #[comptime] op: Op) -> Results {
    match op {
        Op::Sum => single(state.sum),
        Op::BothExtrema => Results { y: state.extra, z: state.lead },
        Op::Norm(order, _) => single(norm_result(state, p, order)),
        Op::RmsNormBackward => single(state.lead * state.sum),
        _ => single(state.lead),
    }
}

/// The results of an element, from the settled state of its lane.
#[cube]
pub fn element_results(element: &Element, state: State, p: Num, #[comptime] op: Op) -> Results {
    match op {
        Op::Fill => single(p),
        Op::Gate(f) => single(gate(element, f)),
        Op::GateBackward(f) => gate_backward(element, f),
        Op::Softmax(form) => single(softmax_element(element.x, state, form)),
        Op::SoftmaxBackward(log) => single(softmax_backward(element, state.sum, log)),
        Op::RmsNorm => single(rms_normalized(element, state) * element.other),
        Op::RmsNormBackward => single(rms_backward(element, state)),
        Op::ExtremaBackward(nans_tie) => single(extrema_backward(element, state.sum, nans_tie)),
        Op::NormBackward(order, complex) => norm_backward(element, state, p, order, complex),
        _ => single(element.x),
    }
}
