//! What a lane's elements fold into. The rules for NaN, ties and running scales live here.

use burn_aten_ops::plan::Side;
use cubecl::prelude::*;

use super::{
    math::{exponential, log_ratio},
    number::{Num, binade, infinity, inverse_binade, is_regular, is_tie, num, rank_of},
    operators::{Element, extra_term, key, plain_term},
};
use crate::plan::{Lead, Op, Weighting};

/// The elements so far. An operator uses the fields that it needs: see [`Op::state`].
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct State {
    pub lead: Num,
    /// The index of the lead.
    pub index: usize,
    /// The sum of the terms, relative to the lead.
    pub sum: Num,
    /// See [`Op::has_extra`].
    pub extra: Num,
}

/// A value and its index.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Contender {
    value: Num,
    index: usize,
}

/// The winner among `holder` and `rivals`. Meeting one twice changes nothing.
#[cube]
fn contest(
    holder: Contender,
    rivals: &Sequence<Contender>,
    #[comptime] rule: Lead,
    #[comptime] indexed: bool,
) -> Contender {
    let count = rivals.len().comptime();
    let mut value = holder.value;
    let mut index = holder.index;
    if let Lead::Exact(side) = rule {
        let mut best = rank_of(value, side);
        #[unroll]
        for k in 0..count {
            let rival = rivals.index(k);
            let rank = rank_of(rival.value, side);
            let ahead = if side == Side::Max { rank > best } else { rank < best };
            let wins = if indexed { ahead || (rank == best && rival.index < index) } else { ahead };
            value = select(wins, rival.value, value);
            index = select(wins, rival.index, index);
            best = select(wins, rank, best);
        }
    } else if rule == Lead::Largest {
        #[unroll]
        for k in 0..count {
            let rival = rivals.index(k);
            value = max(value, rival.value);
        }
    }
    Contender { value, index }
}

/// The winner of two.
#[cube]
fn duel(
    a: Contender,
    b: Contender,
    #[comptime] rule: Lead,
    #[comptime] indexed: bool,
) -> Contender {
    let mut rivals = Sequence::<Contender>::new();
    rivals.push(b);
    contest(a, &rivals, rule, indexed)
}

/// What softmax subtracts: the lead, or 0 while every element is -inf, so that their terms are 0.
#[cube]
pub fn shift_of(lead: Num) -> Num {
    select(is_tie(lead, -infinity()), num(0.0), lead)
}

/// The term of `value` under `lead`: see [`Weighting`].
#[cube]
fn weight(value: Num, lead: Num, p: Num, #[comptime] weighting: Weighting) -> Num {
    match weighting {
        Weighting::Exponential => exponential(value - shift_of(lead)),
        Weighting::Square => {
            let scaled = value * inverse_binade(lead);
            scaled * scaled
        }
        Weighting::Power => {
            select(is_regular(value), exponential(p * log_ratio(value, lead)), num(0.0))
        }
        Weighting::Tie => select(is_tie(value, lead), num(1.0), num(0.0)),
        Weighting::None | Weighting::Plain => num(1.0),
    }
}

/// `state` under a new lead, at least as extreme as its own.
#[cube]
fn rebased(state: State, lead: Contender, p: Num, #[comptime] op: Op) -> State {
    let weighting = comptime!(op.state().1);
    let unit = if weighting == Weighting::Square { binade(state.lead) } else { state.lead };
    let extra = if op == Op::RmsNormBackward {
        state.extra * (unit * inverse_binade(lead.value))
    } else {
        state.extra
    };
    let sum = state.sum * weight(unit, lead.value, p, weighting);
    State { lead: lead.value, index: lead.index, sum, extra }
}

/// The state of no elements. Any element of the lane can lead it, so no type needs a least value.
#[cube]
pub fn seeded(element: &Element, p: Num, #[comptime] op: Op) -> State {
    // For rms_norm, a lead of at least √eps keeps eps from overflowing when it is scaled.
    let floored = comptime!(matches!(op, Op::RmsNorm | Op::RmsNormBackward));
    let lead = if floored { max(key(element, op), p.abs()) } else { key(element, op) };
    let extra = if op == Op::BothExtrema { lead } else { num(0.0) };
    State { lead, index: element.index, sum: num(0.0), extra }
}

/// `state` after every `lanes`th element of `tile`, from `lane` on. The lead is found first, so
/// that the sum is rescaled once per tile.
#[cube]
pub fn absorbed(
    state: State,
    tile: &Sequence<Element>,
    #[comptime] lane: usize,
    #[comptime] lanes: usize,
    p: Num,
    #[comptime] op: Op,
) -> State {
    let count = comptime!(tile.len() / lanes);
    let rule = comptime!(op.state().0);
    let weighting = comptime!(op.state().1);
    let mut rivals = Sequence::<Contender>::new();
    #[unroll]
    for k in 0..count {
        let element = tile.index(k * lanes + lane);
        rivals.push(Contender { value: key(element, op), index: element.index });
    }
    let holder = Contender { value: state.lead, index: state.index };
    let next = rebased(state, contest(holder, &rivals, rule, op.is_indexed()), p, op);

    // A tile is summed by itself, so that the running sum takes one rounding per tile.
    let mut sum = num(0.0);
    let mut extra = num(0.0);
    if weighting != Weighting::None {
        #[unroll]
        for k in 0..count {
            let element = tile.index(k * lanes + lane);
            let rival = rivals.index(k);
            let term = if weighting == Weighting::Plain {
                plain_term(element, op)
            } else {
                weight(rival.value, next.lead, p, weighting)
            };
            sum += select(element.valid, term, num(0.0));
            if op == Op::RmsNormBackward {
                extra += select(element.valid, extra_term(element, next.lead), num(0.0));
            }
        }
    }
    let total = if op == Op::BothExtrema {
        let least = Contender { value: state.extra, index: state.index };
        contest(least, &rivals, comptime!(Lead::Exact(Side::Min)), false).value
    } else {
        next.extra + extra
    };
    State { lead: next.lead, index: next.index, sum: next.sum + sum, extra: total }
}

/// The state of the elements of both.
#[cube]
pub fn merged(a: State, b: State, p: Num, #[comptime] op: Op) -> State {
    let lead = duel(
        Contender { value: a.lead, index: a.index },
        Contender { value: b.lead, index: b.index },
        comptime!(op.state().0),
        op.is_indexed(),
    );
    let left = rebased(a, lead, p, op);
    let right = rebased(b, lead, p, op);
    let extra = if op == Op::BothExtrema {
        let least = duel(
            Contender { value: a.extra, index: a.index },
            Contender { value: b.extra, index: b.index },
            comptime!(Lead::Exact(Side::Min)),
            false,
        );
        least.value
    } else {
        left.extra + right.extra
    };
    State { lead: lead.value, index: lead.index, sum: left.sum + right.sum, extra }
}
