//! rms_norm. Its sums are of `x` scaled by a power of two, so that no square overflows.

use cubecl::prelude::*;

use super::Element;
use crate::kernels::{
    number::{Num, inverse_binade, num, root_binade},
    state::State,
};

/// The term of the backward pass's second sum.
#[cube]
pub fn extra_term(element: &Element, lead: Num) -> Num {
    element.grad * element.other * (element.x * inverse_binade(lead))
}

/// The lead and the sum become two factors of `1 / rms`, and the extra sum the mean of the weighted
/// gradient times the normalised input. Each factor has half of the scale: all of it at once would
/// take a small element below the least float before the other factor brought it back.
#[cube]
pub fn rms_settled(state: State, extent: Num, root_eps: Num) -> State {
    let scale = inverse_binade(state.lead);
    let root = root_eps * scale;
    let inverse = num(1.0) / (state.sum / extent + root * root.abs()).sqrt();
    let lead = root_binade(scale);
    let sum = inverse * (scale * inverse_binade(lead));
    State { lead, index: state.index, sum, extra: state.extra * inverse / extent }
}

/// `x / rms`.
#[cube]
pub fn rms_normalized(element: &Element, state: State) -> Num {
    element.x * state.sum * state.lead
}

#[cube]
pub fn rms_backward(element: &Element, state: State) -> Num {
    let across = element.grad * element.other - rms_normalized(element, state) * state.extra;
    across * state.sum * state.lead
}
