//! What cross entropy needs of one lane's classes, in either direction.

use cubecl::prelude::*;

use super::softmax::{Exponentials, shift_of};
use crate::{
    engine::Team,
    formula::Fold,
    number::{Bits, Num, is_zero, num},
};

/// Logits `x` with weights `w`, one of which may be the target's.
#[derive(CubeType)]
pub struct Classes {
    pub exponentials: Exponentials,
    /// The target's `x`, or 0 if it is not among them.
    pub target_logit: Num,
    /// The target's `w`, likewise.
    pub target_weight: Num,
    /// `Σ w`.
    pub weights: Num,
    /// `Σ w (max - x)`. As two sums it would cancel where the logits are large.
    pub gaps: Num,
}

#[cube]
impl Fold for Classes {
    const WORDS: usize = 4 + Exponentials::WORDS;

    fn masked(state: &Self, counts: bool) -> Self {
        Classes {
            exponentials: Exponentials::masked(&state.exponentials, counts),
            target_logit: select(counts, state.target_logit, num(0.0)),
            target_weight: select(counts, state.target_weight, num(0.0)),
            weights: select(counts, state.weights, num(0.0)),
            gaps: select(counts, state.gaps, num(0.0)),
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

        let mut own_logit = num(0.0);
        let mut own_weight = num(0.0);
        let mut own_weights = num(0.0);
        let mut own_gaps = num(0.0);
        #[unroll]
        for k in 0..states.len() {
            let state = states.index(k);
            // A state of no elements is infinitely far below the maximum.
            let rise = select(is_zero(state.weights), num(0.0), shift - state.exponentials.max);
            own_logit += state.target_logit;
            own_weight += state.target_weight;
            own_weights += state.weights;
            own_gaps += state.gaps + state.weights * rise;
        }
        let target_logit = team.sum(own_logit);
        let target_weight = team.sum(own_weight);
        let weights = team.sum(own_weights);
        let gaps = team.sum(own_gaps);
        Classes { exponentials, target_logit, target_weight, weights, gaps }
    }

    fn save(state: &Self) -> Sequence<Bits> {
        let mut words = Exponentials::save(&state.exponentials);
        words.push(Bits::reinterpret(state.target_logit));
        words.push(Bits::reinterpret(state.target_weight));
        words.push(Bits::reinterpret(state.weights));
        words.push(Bits::reinterpret(state.gaps));
        words
    }

    fn load(words: &Sequence<Bits>, like: &Self) -> Self {
        let after = comptime!(Exponentials::WORDS);
        Classes {
            exponentials: Exponentials::load(words, &like.exponentials),
            target_logit: Num::reinterpret(words[after]),
            target_weight: Num::reinterpret(words[after + 1]),
            weights: Num::reinterpret(words[after + 2]),
            gaps: Num::reinterpret(words[after + 3]),
        }
    }
}
