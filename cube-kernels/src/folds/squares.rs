//! A sum of squares that neither overflows nor underflows.

use cubecl::prelude::*;

use crate::{
    engine::Team,
    formula::Fold,
    number::{Bits, Num, binade, inverse_binade, num},
};

/// `Σ x² = sum scale²`, and `Σ x y = dot scale`.
///
/// The scale of one element is `x` itself. After a merge it is the power of two below the largest
/// `|x|`, so that rescaling is exact. An infinity or a NaN shows in the sum.
#[derive(CubeType, Clone)]
#[expand(derive(Clone))]
pub struct Squares {
    pub scale: Num,
    pub sum: Num,
    pub dot: Num,
    /// If not, it adds nothing. Masking its scale instead would take a second register for each element.
    pub counts: bool,
    /// Whether `dot` is wanted.
    #[cube(comptime)]
    pub has_dot: bool,
}

#[cube]
impl Fold for Squares {
    const WORDS: usize = 3;

    fn masked(state: &Self, counts: bool) -> Self {
        Squares {
            scale: state.scale,
            sum: state.sum,
            dot: state.dot,
            counts,
            has_dot: comptime!(state.has_dot),
        }
    }

    fn merge(states: &Sequence<Self>, team: &mut Team) -> Self {
        let first = states.index(0usize);
        let has_dot = comptime!(first.has_dot);
        let mut own = first.scale.abs();
        #[unroll]
        for k in 1..states.len() {
            own = max(own, states.index(k).scale.abs());
        }
        let largest = team.max(own);
        let inverse = inverse_binade(largest);
        let mut sum = num(0.0);
        let mut dot = num(0.0);
        #[unroll]
        for k in 0..states.len() {
            let state = states.index(k);
            let ratio = state.scale * inverse;
            sum = select(state.counts, sum + state.sum * ratio * ratio, sum);
            dot = select(state.counts, dot + state.dot * ratio, dot);
        }
        let whole_dot = if has_dot { team.sum(dot) } else { num(0.0) };
        Squares {
            scale: binade(largest),
            sum: team.sum(sum),
            dot: whole_dot,
            counts: true,
            has_dot,
        }
    }

    fn save(state: &Self) -> Sequence<Bits> {
        seq![
            Bits::reinterpret(select(state.counts, state.scale, num(0.0))),
            Bits::reinterpret(state.sum),
            Bits::reinterpret(select(state.counts, state.dot, num(0.0)))
        ]
    }

    fn load(words: &Sequence<Bits>, like: &Self) -> Self {
        Squares {
            scale: Num::reinterpret(words[0usize]),
            sum: Num::reinterpret(words[1usize]),
            dot: Num::reinterpret(words[2usize]),
            counts: true,
            has_dot: comptime!(like.has_dot),
        }
    }
}
