//! A plain sum.

use cubecl::prelude::*;

use crate::{
    engine::Team,
    formula::Fold,
    number::{Bits, Num, num},
};

#[derive(CubeType)]
pub struct Total {
    pub sum: Num,
}

#[cube]
impl Fold for Total {
    const WORDS: usize = 1;

    fn masked(state: &Self, counts: bool) -> Self {
        Total { sum: select(counts, state.sum, num(0.0)) }
    }

    fn merge(states: &Sequence<Self>, team: &mut Team) -> Self {
        let mut sum = num(0.0);
        #[unroll]
        for k in 0..states.len() {
            sum += states.index(k).sum;
        }
        Total { sum: team.sum(sum) }
    }

    fn save(state: &Self) -> Sequence<Bits> {
        seq![Bits::reinterpret(state.sum)]
    }

    fn load(words: &Sequence<Bits>, _like: &Self) -> Self {
        Total { sum: Num::reinterpret(words[0usize]) }
    }
}
