//! The gradient of extrema without indices. The forward pass is the lane's lead.

use cubecl::prelude::*;

use super::Element;
use crate::kernels::number::{Num, is_nan, is_tie, is_zero, nan, num, zero_times};

#[cube]
fn is_extremum(element: &Element, #[comptime] nans_tie: bool) -> bool {
    let tie = is_tie(element.x, element.other);
    let number = !is_nan(element.x);
    if nans_tie { tie } else { tie && number }
}

/// Counts the ties.
#[cube]
pub fn tie_term(element: &Element, #[comptime] nans_tie: bool) -> Num {
    select(is_extremum(element, nans_tie), num(1.0), num(0.0))
}

/// PyTorch fills by the mask of ties in `max`, where NaNs tie, but multiplies by it in `amax`.
/// A lane without ties has a NaN extremum, and PyTorch's `0 / 0` makes its whole gradient NaN.
#[cube]
pub fn extrema_backward(element: &Element, ties: Num, #[comptime] nans_tie: bool) -> Num {
    let others = if nans_tie { num(0.0) } else { zero_times(element.grad) };
    let share = select(is_extremum(element, nans_tie), element.grad / ties, others);
    select(is_zero(ties), nan(), share)
}
