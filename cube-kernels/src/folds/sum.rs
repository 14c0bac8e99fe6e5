//! Plain sums.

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

/// Two plain sums over the same lane.
#[derive(CubeType)]
pub struct Totals {
    pub first: Num,
    pub second: Num,
}

#[cube]
impl Fold for Totals {
    const WORDS: usize = 2;

    fn masked(state: &Self, counts: bool) -> Self {
        Totals {
            first: select(counts, state.first, num(0.0)),
            second: select(counts, state.second, num(0.0)),
        }
    }

    fn merge(states: &Sequence<Self>, team: &mut Team) -> Self {
        let mut first = num(0.0);
        let mut second = num(0.0);
        #[unroll]
        for k in 0..states.len() {
            first += states.index(k).first;
            second += states.index(k).second;
        }
        Totals { first: team.sum(first), second: team.sum(second) }
    }

    fn save(state: &Self) -> Sequence<Bits> {
        seq![Bits::reinterpret(state.first), Bits::reinterpret(state.second)]
    }

    fn load(words: &Sequence<Bits>, _like: &Self) -> Self {
        Totals { first: Num::reinterpret(words[0usize]), second: Num::reinterpret(words[1usize]) }
    }
}
