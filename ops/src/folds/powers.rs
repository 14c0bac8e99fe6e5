//! Sums of the powers of magnitudes, for any exponent.
//!
//! An element has `N` parts: one if it is real, two if it is complex. Each power is taken relative to
//! the lane's *pivot*, the magnitude that dominates the sum, so none overflows.

use std::f64::consts::LN_2;

use fearless_simd::prelude::*;

use crate::cpu::{
    Add, Floats,
    simd::{
        combine::GreatestBits,
        math::{Real, power_of_two},
    },
    walk::{Group, In, Lanes, lanewise, with},
};

/// `|scale x|²`.
#[inline(always)]
pub fn square<S: Simd, V: Floats<S>, const N: usize>(x: [V; N], scale: V) -> V {
    let (re, im) = (x[0] * scale, x[N - 1] * scale);
    if N == 1 { re * re } else { re.mul_add(re, im * im) }
}

/// `|x|`, with its sign bit clear.
#[inline(always)]
pub fn magnitude<S: Simd, V: Floats<S>, const N: usize>(x: [V; N]) -> V {
    let (re, im) = (x[0].abs(), x[N - 1].abs());
    if N == 1 {
        return re;
    }
    // A power of two brings the squares into range without rounding, so equal magnitudes stay equal.
    let (edge, far) = V::Element::pick((50, 100), (400, 600));
    let large = re.max(im);
    let huge = large.simd_gt(re.full(power_of_two(edge)));
    let tiny = large.simd_lt(re.full(power_of_two(-edge)));
    let (up, down, one) = (re.full(power_of_two(far)), re.full(power_of_two(-far)), re.full(1.0));
    let scale = huge.select(down, tiny.select(up, one));
    let length = (square(x, scale).sqrt() * huge.select(up, tiny.select(down, one))).abs();
    // An infinite part outranks a NaN.
    let infinity = re.full(f64::INFINITY);
    (re.simd_eq(infinity) | im.simd_eq(infinity)).select(infinity, length)
}

/// The largest magnitude if `p` is positive, and else the smallest; NaN if there is one.
pub fn pivot<S: Simd, V: Floats<S>, const N: usize>(
    group: &mut Group<'_, S, V>,
    x: [In; N],
    p: f64,
) -> Lanes<S, V> {
    /// Reverses the order of the magnitudes' bits, and wraps those of NaNs round to the top.
    #[inline(always)]
    fn reversed<S: Simd, V: Floats<S>>(x: V) -> V {
        V::from_bits(x.full(f64::INFINITY).to_bits() - x.to_bits())
    }
    let [pivot] = if p > 0.0 {
        with!(group.fold_simple(GreatestBits, x), |x, []| [magnitude(x)])
    } else {
        let [least] = with!(group.fold(GreatestBits, x, []), |x, []| [reversed(magnitude(x))]);
        with!(lanewise([&least]), |[least]| [reversed(least)])
    };
    pivot
}

/// `ln(magnitude / pivot)`, from the parts of the pivot's logarithm.
#[inline(always)]
pub fn ln_ratio<S: Simd, V: Floats<S>>(magnitude: V, pivot_k: V, pivot_f: V) -> V {
    let [k, f] = magnitude.ln_parts();
    (k - pivot_k).mul_add(k.full(LN_2), f - pivot_f)
}

/// `p`, but short of where it would round to infinity. The norm is the pivot long before that.
pub fn finite(p: f64) -> f64 {
    p.clamp(-1e30, 1e30)
}

/// For any `p`: the pivot, the parts of its logarithm, and the logarithm of the sum of
/// `(|x| / pivot)^p`. That is 0 for a pivot of 0, inf or NaN, which is then the norm.
pub fn powers<S: Simd, V: Floats<S>, const N: usize>(
    group: &mut Group<'_, S, V>,
    x: [In; N],
    p: f64,
    repeats: f64,
) -> [Lanes<S, V>; 4] {
    let pivot = pivot(group, x, p);
    let [k, f] = with!(lanewise([&pivot]), |[pivot]| pivot.ln_parts());
    let p = finite(p);
    let [sum] = with!(group.fold(Add, x, [&k, &f]), |x, [k, f]| {
        [(ln_ratio(magnitude(x), k, f) * k.full(p)).exp_bounded()]
    });
    let [ln_sum] = with!(lanewise([&sum, &k]), |[sum, k]| [k
        .is_finite()
        .select((sum * k.full(repeats)).ln(), k.full(0.0))]);
    [pivot, k, f, ln_sum]
}
