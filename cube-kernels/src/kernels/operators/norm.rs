//! The norms and their gradients. A lead of zero, infinity or NaN is the norm itself.

use cubecl::prelude::*;

use super::{Element, Results};
use crate::{
    kernels::{
        math::{exponential, irregular_logarithm, log_ratio, logarithm, modulus},
        number::{
            Num, binade, inverse_binade, is_infinite, is_nan, is_regular, is_tie, is_zero, nan,
            num, zero_times,
        },
        state::State,
    },
    plan::Order,
};

#[cube]
pub fn magnitude(element: &Element, #[comptime] complex: bool) -> Num {
    if complex { modulus(element.x, element.other) } else { element.x.abs() }
}

/// The term of the 0-norm or the 1-norm.
#[cube]
pub fn norm_term(size: Num, #[comptime] order: Order) -> Num {
    if order == Order::Zero { select(is_zero(size), num(0.0), num(1.0)) } else { size }
}

#[cube]
pub fn norm_result(state: State, p: Num, #[comptime] order: Order) -> Num {
    match order {
        Order::Zero | Order::One => state.sum,
        Order::Two => state.sum.sqrt() * binade(state.lead),
        Order::Infinite(_) => state.lead,
        Order::Power(_) => {
            // For a small p the whole root can overflow where its product with the lead does not.
            let half_root = exponential(num(0.5) * logarithm(state.sum) / p);
            select(is_regular(state.lead), state.lead * half_root * half_root, state.lead)
        }
    }
}

/// For the 2-norm the sum becomes its inverse root, or 0 in a lane of zeros. For other powers it
/// becomes `ln(norm / lead)`.
#[cube]
pub fn norm_backward_settled(state: State, p: Num, #[comptime] order: Order) -> State {
    let sum = match order {
        Order::Two => select(is_zero(state.sum), num(0.0), num(1.0) / state.sum.sqrt()),
        Order::Power(_) => logarithm(state.sum) / p,
        _ => state.sum,
    };
    State { lead: state.lead, index: state.index, sum, extra: state.extra }
}

/// `part / size`, and 0 for a size of 0. PyTorch's sign of a real NaN is 0 too.
#[cube]
fn direction(part: Num, size: Num, #[comptime] complex: bool) -> Num {
    let unit = if complex {
        part * inverse_binade(size) / (size * inverse_binade(size))
    } else {
        select(is_nan(part), num(0.0), select(part < num(0.0), num(-1.0), num(1.0)))
    };
    select(is_zero(size), num(0.0), unit)
}

/// `(size / norm)^(p - 1)`, with PyTorch's zeros and NaNs.
#[cube]
fn power_slope(size: Num, state: State, p: Num) -> Num {
    let regular_size = is_regular(size);
    let regular_lead = is_regular(state.lead);
    let ratio = select(
        regular_size && regular_lead,
        log_ratio(size, state.lead) - state.sum,
        irregular_logarithm(size) - irregular_logarithm(state.lead),
    );
    let nan_lead = is_nan(state.lead);
    let infinite_lead = is_infinite(state.lead);
    let below_one = p < num(1.0);
    let at_zero = select(nan_lead || (infinite_lead && below_one), nan(), num(0.0));
    let slope = select(is_zero(size), at_zero, exponential((p - num(1.0)) * ratio));
    select(is_zero(state.lead), num(0.0), slope)
}

/// The gradient of `part`, the real or imaginary part of `element`.
#[cube]
fn part_backward(
    part: Num,
    element: &Element,
    state: State,
    p: Num,
    #[comptime] order: Order,
    #[comptime] complex: bool,
) -> Num {
    let size = magnitude(element, complex);
    let along = direction(part, size, complex) * element.grad;
    match order {
        Order::Zero => num(0.0),
        Order::One => along,
        Order::Two => part * inverse_binade(state.lead) * state.sum * element.grad,
        Order::Infinite(_) => {
            select(is_tie(size, state.lead), along / state.sum, zero_times(element.grad))
        }
        Order::Power(_) => {
            let zero_lane = is_zero(state.lead);
            let masked = zero_lane && p > num(1.0);
            select(masked, num(0.0), along * power_slope(size, state, p))
        }
    }
}

#[cube]
pub fn norm_backward(
    element: &Element,
    state: State,
    p: Num,
    #[comptime] order: Order,
    #[comptime] complex: bool,
) -> Results {
    let y = part_backward(element.x, element, state, p, order, complex);
    let z =
        if complex { part_backward(element.other, element, state, p, order, complex) } else { y };
    Results { y, z }
}
