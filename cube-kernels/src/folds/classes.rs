//! What cross entropy needs of all the classes of a lane, in either direction.

use cubecl::prelude::*;

use super::softmax::{Exponentials, shift_of};
use crate::{
    engine::Team,
    formula::Fold,
    number::{Bits, Num, is_zero, num},
};

/// Logits `x` with weights `w`.
#[derive(CubeType)]
pub struct Classes {
    pub exponentials: Exponentials,
    /// `Σ w`.
    pub weights: Num,
    /// `Σ w (max - x)`. As two sums it would cancel where the logits are large.
    pub gaps: Num,
    /// Whether labels are smoothed. If not, a merge leaves `weights` and `gaps` at 0.
    #[cube(comptime)]
    pub smoothed: bool,
}

#[cube]
impl Fold for Classes {
    const WORDS: usize = 2 + Exponentials::WORDS;

    fn masked(state: &Self, counts: bool) -> Self {
        Classes {
            exponentials: Exponentials::masked(&state.exponentials, counts),
            weights: select(counts, state.weights, num(0.0)),
            gaps: select(counts, state.gaps, num(0.0)),
            smoothed: comptime!(state.smoothed),
        }
    }

    fn merge(states: &Sequence<Self>, team: &mut Team) -> Self {
        let mut parts = Sequence::<Exponentials>::new();
        #[unroll]
        for k in 0..states.len() {
            let state = states.index(k);
            parts.push(state.exponentials.clone());
        }
        let exponentials = Exponentials::merge(&parts, team);
        let shift = shift_of(exponentials.max);

        let first = states.index(0usize);
        let smoothed = comptime!(first.smoothed);
        let mut weights = num(0.0);
        let mut gaps = num(0.0);
        if smoothed {
            #[unroll]
            for k in 0..states.len() {
                let state = states.index(k);
                // A state without weight may be infinitely far below the maximum.
                let rise = select(is_zero(state.weights), num(0.0), shift - state.exponentials.max);
                weights += state.weights;
                gaps += state.gaps + state.weights * rise;
            }
            weights = team.sum(weights);
            gaps = team.sum(gaps);
        }
        Classes { exponentials, weights, gaps, smoothed }
    }

    fn save(state: &Self) -> Sequence<Bits> {
        let mut words = Exponentials::save(&state.exponentials);
        words.push(Bits::reinterpret(state.weights));
        words.push(Bits::reinterpret(state.gaps));
        words
    }

    fn load(words: &Sequence<Bits>, like: &Self) -> Self {
        let after = comptime!(Exponentials::WORDS);
        Classes {
            exponentials: Exponentials::load(words, &like.exponentials),
            weights: Num::reinterpret(words[after]),
            gaps: Num::reinterpret(words[after + 1]),
            smoothed: comptime!(like.smoothed),
        }
    }
}
