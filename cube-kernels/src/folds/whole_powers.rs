//! A sum of squares, or of another small whole power, that neither overflows nor underflows.

use cubecl::prelude::*;

use crate::{
    engine::Team,
    formula::Fold,
    math::whole_power,
    number::{Bits, Num, binade, inverse_binade, num},
};

/// The greatest power. In a lane of subnormals, a greater one could underflow even when scaled.
pub const MOST_POWER: usize = 4;

/// `Σ x^power = sum scale^power`, and `Σ x y = dot scale`.
///
/// The scale of one element is `x` itself. After a merge it is the power of two below the largest
/// `|x|`, so that rescaling is exact. An infinity or a NaN shows in the sum.
#[derive(CubeType, Clone)]
#[expand(derive(Clone))]
pub struct WholePowers {
    pub scale: Num,
    pub sum: Num,
    pub dot: Num,
    /// Whether it adds to a merge. Masking its scale instead would take a second register for each
    /// element.
    counts: bool,
    #[cube(comptime)]
    pub power: usize,
    /// Whether `dot` is wanted.
    #[cube(comptime)]
    pub has_dot: bool,
}

/// A state of squares.
#[cube]
pub fn squares(scale: Num, sum: Num, dot: Num, #[comptime] has_dot: bool) -> WholePowers {
    WholePowers { scale, sum, dot, counts: true, power: 2usize, has_dot }
}

/// The state of `x` alone, with no dot product.
#[cube]
pub fn power_of(x: Num, #[comptime] power: usize) -> WholePowers {
    WholePowers { scale: x, sum: num(1.0), dot: num(0.0), counts: true, power, has_dot: false }
}

#[cube]
impl Fold for WholePowers {
    const WORDS: usize = 3;

    fn masked(state: &Self, counts: bool) -> Self {
        WholePowers {
            scale: state.scale,
            sum: state.sum,
            dot: state.dot,
            counts,
            power: comptime!(state.power),
            has_dot: comptime!(state.has_dot),
        }
    }

    fn merge(states: &Sequence<Self>, team: &mut Team) -> Self {
        let first = states.index(0usize);
        let power = comptime!(first.power);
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
            let term = state.sum * ratio * whole_power(ratio, comptime!(power - 1));
            sum = select(state.counts, sum + term, sum);
            dot = select(state.counts, dot + state.dot * ratio, dot);
        }
        let whole_dot = if has_dot { team.sum(dot) } else { num(0.0) };
        WholePowers {
            scale: binade(largest),
            sum: team.sum(sum),
            dot: whole_dot,
            counts: true,
            power,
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
        WholePowers {
            scale: Num::reinterpret(words[0usize]),
            sum: Num::reinterpret(words[1usize]),
            dot: Num::reinterpret(words[2usize]),
            counts: true,
            power: comptime!(like.power),
            has_dot: comptime!(like.has_dot),
        }
    }
}
