//! Minima and maxima, by PyTorch's rules for NaN, zeros and ties. Meeting an element twice changes
//! nothing, so no type needs a least value to start from.

use burn_aten_ops::operators::extrema::Side;
use cubecl::prelude::*;

use crate::{
    engine::Team,
    formula::Fold,
    number::{Bits, Num, bits, is_float, is_nan, nan, precision, rank_of},
};

/// An index is saved as two words of this many bits, which any `Bits` holds.
const INDEX_BITS: usize = 31;

/// Whichever of two is further to `side`.
#[cube]
pub fn further(a: Bits, b: Bits, #[comptime] side: Side) -> Bits {
    if side == Side::Max { max(a, b) } else { min(a, b) }
}

/// The extrema of the elements' bits, compared as integers.
///
/// The bits of non-negative floats are ordered as the floats are, and those of negative floats the
/// other way. So the greatest float is `greatest` unless all are negative, and then it is `least`.
/// The least float is the negative one with the largest magnitude, or else `least`.
#[derive(CubeType)]
pub struct BitExtrema {
    least: Bits,
    greatest: Bits,
    /// The greatest of the floats' negations, which is non-negative if any float is negative.
    negated: Bits,
}

/// The bits of a float with the other sign.
#[cube]
fn negation(x: Bits) -> Bits {
    let float = precision().comptime();
    x ^ !bits(float.unsigned)
}

#[cube]
impl BitExtrema {
    pub fn of(x: Num) -> BitExtrema {
        let raw = Bits::reinterpret(x);
        let floating = is_float().comptime();
        BitExtrema {
            least: raw,
            greatest: raw,
            negated: if floating { negation(raw) } else { raw },
        }
    }

    /// The extremum, which is NaN if any element is.
    pub fn get(&self, #[comptime] side: Side) -> Num {
        let floating = is_float().comptime();
        if floating {
            let low = Num::reinterpret(select(
                self.negated < bits(0),
                self.least,
                negation(self.negated),
            ));
            let high = Num::reinterpret(select(self.greatest < bits(0), self.least, self.greatest));
            let wanted = if side == Side::Max { high } else { low };
            select(is_nan(low), nan(), select(is_nan(high), nan(), wanted))
        } else {
            Num::reinterpret(if side == Side::Max { self.greatest } else { self.least })
        }
    }
}

#[cube]
impl Fold for BitExtrema {
    const WORDS: usize = 3;

    fn masked(state: &Self, _counts: bool) -> Self {
        BitExtrema { least: state.least, greatest: state.greatest, negated: state.negated }
    }

    fn merge(states: &Sequence<Self>, team: &mut Team) -> Self {
        let first = states.index(0usize);
        let mut least = first.least;
        let mut greatest = first.greatest;
        let mut negated = first.negated;
        #[unroll]
        for k in 1..states.len() {
            let state = states.index(k);
            least = min(least, state.least);
            greatest = max(greatest, state.greatest);
            negated = max(negated, state.negated);
        }
        let floating = is_float().comptime();
        BitExtrema {
            least: team.extremum(least, Side::Min),
            greatest: team.extremum(greatest, Side::Max),
            negated: if floating { team.extremum(negated, Side::Max) } else { bits(0) },
        }
    }

    fn save(state: &Self) -> Sequence<Bits> {
        seq![state.least, state.greatest, state.negated]
    }

    fn load(words: &Sequence<Bits>, _like: &Self) -> Self {
        BitExtrema { least: words[0usize], greatest: words[1usize], negated: words[2usize] }
    }
}

/// The extremum with the lowest index. The two zeros tie, and NaN is the extremum of both sides.
#[derive(CubeType)]
pub struct FirstExtremum {
    pub value: Num,
    pub index: usize,
    #[cube(comptime)]
    pub side: Side,
}

#[cube]
impl Fold for FirstExtremum {
    const WORDS: usize = 3;

    fn masked(state: &Self, _counts: bool) -> Self {
        FirstExtremum { value: state.value, index: state.index, side: comptime!(state.side) }
    }

    fn merge(states: &Sequence<Self>, team: &mut Team) -> Self {
        let first = states.index(0usize);
        let side = comptime!(first.side);
        let mut value = first.value;
        let mut index = first.index;
        let mut rank = rank_of(value, side);
        #[unroll]
        for k in 1..states.len() {
            let rival = states.index(k);
            let rival_rank = rank_of(rival.value, side);
            let ahead = if side == Side::Max { rival_rank > rank } else { rival_rank < rank };
            let earlier = rival.index < index;
            let wins = ahead || (rival_rank == rank && earlier);
            value = select(wins, rival.value, value);
            index = select(wins, rival.index, index);
            rank = select(wins, rival_rank, rank);
        }
        let best = team.extremum(rank, side);
        let winner = team.least_index(index, rank == best);
        // An integer is its own rank. A float's has lost the sign of a zero, which the winner tells.
        let floating = is_float().comptime();
        let float = precision().comptime();
        let raw = if floating {
            let offered = select(index == winner, Bits::reinterpret(value), bits(float.unsigned));
            team.extremum(offered, Side::Min)
        } else {
            best
        };
        FirstExtremum { value: Num::reinterpret(raw), index: winner, side }
    }

    fn save(state: &Self) -> Sequence<Bits> {
        let high = state.index >> INDEX_BITS;
        let low = state.index - (high << INDEX_BITS);
        seq![Bits::reinterpret(state.value), Bits::cast_from(high), Bits::cast_from(low)]
    }

    fn load(words: &Sequence<Bits>, like: &Self) -> Self {
        let index =
            (usize::cast_from(words[1usize]) << INDEX_BITS) + usize::cast_from(words[2usize]);
        FirstExtremum { value: Num::reinterpret(words[0usize]), index, side: comptime!(like.side) }
    }
}
