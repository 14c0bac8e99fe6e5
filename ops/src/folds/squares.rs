//! Sums of squares that neither overflow nor underflow.
//!
//! The first pass takes the elements as they are. Only if a sum is out of range is there a second,
//! on elements that are scaled by a power of two.

use fearless_simd::prelude::*;

use crate::cpu::{
    Floats,
    simd::math::{Real, power_of_two},
    walk::{Group, Lanes, lanewise, with},
};

/// `[sum of (scale x)², scale]`, from the `sum` of `x²`. The scale is 1 unless that overflowed, or
/// underflowed by more than adding `floor` would hide. Only then is `sum_scaled` called.
pub fn in_range<'a, S: Simd, V: Floats<S>>(
    group: &mut Group<'a, S, V>,
    sum: Lanes<S, V>,
    floor: f64,
    sum_scaled: impl FnOnce(&mut Group<'a, S, V>, &Lanes<S, V>) -> [Lanes<S, V>; 1],
) -> [Lanes<S, V>; 2] {
    // Scaling by `far` brings any sum below `tiny`, or any that overflows, well into range.
    let (tiny, far) = V::Element::pick((-90, 100), (-900, 600));
    let (tiny, far) = (power_of_two(tiny) - floor, power_of_two(far));
    let [scale] = with!(lanewise([&sum]), |[sum]| {
        let unless_small =
            sum.simd_eq(sum.full(f64::INFINITY)).select(sum.full(1.0 / far), sum.full(1.0));
        [sum.simd_lt(sum.full(tiny)).select(sum.full(far), unless_small)]
    });
    let one = V::Element::of(1.0);
    if scale[..group.lanes()].iter().fold(true, |all, &scale| all & (scale == one)) {
        return [sum, scale];
    }
    let [sum] = sum_scaled(group, &scale);
    [sum, scale]
}

/// The product of a scale from [`in_range`] and `inverse`, as two factors of similar size. The scale
/// by itself would take a small element below the least float before `inverse` brought it back.
#[inline(always)]
pub fn balanced<S: Simd, V: Floats<S>>(scale: V, inverse: V) -> [V; 2] {
    // The scale is an even power of two, so its root is exact.
    let root = scale.sqrt();
    [root, root * inverse]
}
