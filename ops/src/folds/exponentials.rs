//! Sums of exponentials that do not overflow.

use fearless_simd::prelude::*;

use crate::cpu::{
    Add, Floats,
    simd::combine::Max,
    walk::{Group, In, Lanes, Tile, lanewise, with},
};

/// The greatest element of each lane's part of a tile. It is never -inf, so masked elements have
/// exponentials of zero.
pub fn max_of<S: Simd, V: Floats<S>>(tile: &mut Tile<'_, S, V>, x: In) -> [Lanes<S, V>; 1] {
    with!(tile.fold(Max, [x], []), |x, []| x)
}

/// `[max, Σ e^(x - max)]`. The sum is 0 in a lane of only -inf, and NaN in one with NaN or +inf.
///
/// This is online softmax: each tile has its own maximum, and its sum is rescaled when two merge.
pub fn max_and_sum<S: Simd, V: Floats<S>>(group: &mut Group<'_, S, V>, x: In) -> [Lanes<S, V>; 2] {
    group.reduce(
        |tile| {
            let [max] = max_of(tile, x);
            let [sum] = with!(tile.fold(Add, [x], [&max]), |[x], [max]| [(x - max).exp_bounded()]);
            [max, sum]
        },
        |[max_a, sum_a], [max_b, sum_b]| {
            with!(lanewise([&max_a, &sum_a, &max_b, &sum_b]), |[max_a, a, max_b, b]| {
                let shrink = (-(max_a - max_b).abs()).exp_bounded();
                let sum = max_a.simd_lt(max_b).select(a.mul_add(shrink, b), b.mul_add(shrink, a));
                [max_a.max(max_b), sum]
            })
        },
    )
}
