//! A sum of a small whole power of magnitudes, which needs no logarithm.

use cubecl::prelude::*;

use crate::{
    engine::Team,
    formula::Fold,
    math::whole_power,
    number::{Bits, Num, binade, inverse_binade, num},
};

/// The greatest power. In a lane of subnormals, a greater one could underflow even when scaled.
pub const MOST_POWER: usize = 4;

/// `Σ |x|^power = sum scale^power`, with `scale` and `counts` as in [`Squares`](super::squares::Squares).
#[derive(CubeType)]
pub struct WholePowers {
    pub scale: Num,
    pub sum: Num,
    pub counts: bool,
    #[cube(comptime)]
    pub power: usize,
}

#[cube]
impl Fold for WholePowers {
    const WORDS: usize = 2;

    fn masked(state: &Self, counts: bool) -> Self {
        WholePowers { scale: state.scale, sum: state.sum, counts, power: comptime!(state.power) }
    }

    fn merge(states: &Sequence<Self>, team: &mut Team) -> Self {
        let first = states.index(0usize);
        let power = comptime!(first.power);
        let mut own = first.scale;
        #[unroll]
        for k in 1..states.len() {
            own = max(own, states.index(k).scale);
        }
        let largest = team.max(own);
        let inverse = inverse_binade(largest);
        let mut sum = num(0.0);
        #[unroll]
        for k in 0..states.len() {
            let state = states.index(k);
            let ratio = state.scale * inverse;
            let term = state.sum * ratio * whole_power(ratio, comptime!(power - 1));
            sum = select(state.counts, sum + term, sum);
        }
        WholePowers { scale: binade(largest), sum: team.sum(sum), counts: true, power }
    }

    fn save(state: &Self) -> Sequence<Bits> {
        seq![
            Bits::reinterpret(select(state.counts, state.scale, num(0.0))),
            Bits::reinterpret(state.sum)
        ]
    }

    fn load(words: &Sequence<Bits>, like: &Self) -> Self {
        let scale = Num::reinterpret(words[0usize]);
        let sum = Num::reinterpret(words[1usize]);
        WholePowers { scale, sum, counts: true, power: comptime!(like.power) }
    }
}
