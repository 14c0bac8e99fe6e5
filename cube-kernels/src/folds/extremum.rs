//! Minima and maxima, by PyTorch's rules for NaN, zeros and ties. Meeting an element twice changes
//! nothing, so no type needs a least value to start from.

use burn_aten_ops::operators::extrema::Side;
use cubecl::prelude::*;

use crate::{
    engine::Team,
    formula::Fold,
    number::{Bits, Num, bits, is_float, is_nan, magnitude_of_rank, nan, precision, rank_of},
};

/// A tag is saved as two words of this many bits, which any `Bits` holds.
const TAG_BITS: usize = 31;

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
    rank: Bits,
    /// Twice the index, plus a float's sign bit, which the rank of a zero has lost.
    tag: usize,
    #[cube(comptime)]
    side: Side,
}

#[cube]
impl FirstExtremum {
    pub fn of(x: Num, index: usize, #[comptime] side: Side) -> FirstExtremum {
        let floating = is_float().comptime();
        let sign = if floating {
            usize::cast_from(Bits::reinterpret(x) < bits(0))
        } else {
            0usize.runtime()
        };
        FirstExtremum { rank: rank_of(x, side), tag: index * 2usize + sign, side }
    }

    pub fn value(&self) -> Num {
        let floating = is_float().comptime();
        if floating {
            let magnitude = Bits::reinterpret(magnitude_of_rank(self.rank));
            Num::reinterpret(select(self.tag % 2usize == 1usize, negation(magnitude), magnitude))
        } else {
            Num::reinterpret(self.rank)
        }
    }

    pub fn index(&self) -> usize {
        self.tag / 2usize
    }
}

#[cube]
impl Fold for FirstExtremum {
    const WORDS: usize = 3;

    fn masked(state: &Self, _counts: bool) -> Self {
        FirstExtremum { rank: state.rank, tag: state.tag, side: comptime!(state.side) }
    }

    /// Finds the extreme rank first, and then the least tag that has it.
    fn merge(states: &Sequence<Self>, team: &mut Team) -> Self {
        let first = states.index(0usize);
        let side = comptime!(first.side);
        let mut own = first.rank;
        #[unroll]
        for k in 1..states.len() {
            own = further(own, states.index(k).rank, side);
        }
        let rank = team.extremum(own, side);
        let mut tag = (team.extent - 1usize) * 2usize + 1usize;
        #[unroll]
        for k in 0..states.len() {
            let state = states.index(k);
            tag = select(state.rank == rank, min(tag, state.tag), tag);
        }
        FirstExtremum { rank, tag: team.least_index(tag), side }
    }

    fn save(state: &Self) -> Sequence<Bits> {
        let high = state.tag >> TAG_BITS;
        let low = state.tag - (high << TAG_BITS);
        seq![state.rank, Bits::cast_from(high), Bits::cast_from(low)]
    }

    fn load(words: &Sequence<Bits>, like: &Self) -> Self {
        let tag = (usize::cast_from(words[1usize]) << TAG_BITS) + usize::cast_from(words[2usize]);
        FirstExtremum { rank: words[0usize], tag, side: comptime!(like.side) }
    }
}
