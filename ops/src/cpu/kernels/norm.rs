//! The p-norms of real and complex tensors, safe from overflow and underflow.
//!
//! An element has `N` parts, in slots `0..N`: one if it is real, two if it is complex.

use std::f64::consts::LN_2;

use fearless_simd::prelude::*;
use smallvec::SmallVec;

use super::first_of;
use crate::{
    DType,
    cpu::{
        simd::{
            combine::{GreatestBits, Sum},
            math::{Floats, Real, power_of_two},
        },
        tensor::Operand,
        walk::{Cost, FloatKernel, Group, Lanes, Nest, lanewise},
    },
    plan::DimSet,
};

pub fn forward(dims: DimSet, p: f64, parts: &[&Operand<'_>], norm: &Operand<'_>) {
    let repeated = parts.iter().fold(dims, |dims, part| part.layout.broadcast_among(dims));
    let repeats = repeated.extent(&parts[0].layout.shape) as f64;
    let distinct: SmallVec<[Operand<'_>; 2]>;
    let mut operands = SmallVec::<[&Operand<'_>; 3]>::from_slice(parts);
    if repeats > 1.0 {
        distinct = parts.iter().map(|part| first_of(part, repeated)).collect();
        operands = distinct.iter().collect();
    }
    operands.push(norm);
    let nest = nest(&operands, dims, p, Cost::Stream);
    match parts.len() {
        1 => nest.run_floats(Forward::<1> { p, repeats }),
        _ => nest.run_floats(Forward::<2> { p, repeats }),
    }
}

pub fn backward(
    dims: DimSet,
    p: f64,
    grad: &Operand<'_>,
    parts: &[&Operand<'_>],
    outputs: &[Operand<'_>],
) {
    if p == 0.0 {
        return outputs.iter().for_each(|output| super::copy::fill(output, 0.0));
    }
    let operands: SmallVec<[&Operand<'_>; 5]> =
        parts.iter().copied().chain([grad]).chain(outputs).collect();
    let nest = nest(&operands, dims, p, Cost::Light);
    match parts.len() {
        1 => nest.run_floats(Backward::<1> { p }),
        _ => nest.run_floats(Backward::<2> { p }),
    }
}

/// `simple` is the cost of the orders that need no exponential.
fn nest<'a>(operands: &[&'a Operand<'a>], dims: DimSet, p: f64, simple: Cost) -> Nest<'a> {
    let cost = if p.is_infinite() || [0.0, 1.0, 2.0].contains(&p) { simple } else { Cost::Heavy };
    if p != 0.0 && p.abs() < 1.0 {
        // The last root multiplies the sum's rounding error by `1 / p`.
        return Nest::new(operands.iter().copied(), Some(dims), DType::F64, cost);
    }
    Nest::of_floats(operands.iter().copied(), Some(dims), cost)
}

fn slots<const N: usize>(first: usize) -> [usize; N] {
    std::array::from_fn(|part| first + part)
}

/// `|scale x|²`.
#[inline(always)]
fn square<S: Simd, V: Floats<S>, const N: usize>(x: [V; N], scale: V) -> V {
    let (re, im) = (x[0] * scale, x[N - 1] * scale);
    if N == 1 { re * re } else { re.mul_add(re, im * im) }
}

/// `|x|`, with its sign bit clear.
#[inline(always)]
fn magnitude<S: Simd, V: Floats<S>, const N: usize>(x: [V; N]) -> V {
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

/// `factor x / |x|`. The direction of zero is zero, and so is that of a real NaN, as in PyTorch.
#[inline(always)]
fn along<S: Simd, V: Floats<S>, const N: usize>(mut x: [V; N], magnitude: V, factor: V) -> [V; N] {
    let zero = factor.full(0.0);
    for part in &mut x {
        let direction = match N {
            1 => magnitude.simd_gt(zero).select(factor.full(1.0).copysign(*part), zero),
            _ => magnitude.simd_eq(zero).select(zero, *part / magnitude),
        };
        *part = direction * factor;
    }
    x
}

/// `[sum of (scale x)², scale]`. The scale is 1 unless the sum overflows, or underflows by more than
/// adding `floor` would hide. Only then is there a second pass.
pub fn squares<S: Simd, V: Floats<S>, const N: usize>(
    group: &mut Group<'_, S, V>,
    floor: f64,
) -> [Lanes<S, V>; 2] {
    let [sum] = with!(group.fold_simple(Sum, slots::<N>(0)), |x, []| [square(x, x[0].full(1.0))]);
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
    let [sum] = with!(group.fold(Sum, slots::<N>(0), [&scale]), |x, [scale]| [square(x, scale)]);
    [sum, scale]
}

/// The product of a scale from [`squares`] and `inverse`, as two factors of similar size. The scale
/// by itself would take a small element below the least float before `inverse` brought it back.
#[inline(always)]
pub fn balanced<S: Simd, V: Floats<S>>(scale: V, inverse: V) -> [V; 2] {
    // The scale is an even power of two, so its root is exact.
    let root = scale.sqrt();
    [root, root * inverse]
}

/// The largest magnitude if `p` is positive, and else the smallest; NaN if there is one.
fn pivot<S: Simd, V: Floats<S>, const N: usize>(
    group: &mut Group<'_, S, V>,
    p: f64,
) -> Lanes<S, V> {
    /// Reverses the order of the magnitudes' bits, and wraps those of NaNs round to the top.
    #[inline(always)]
    fn reversed<S: Simd, V: Floats<S>>(x: V) -> V {
        V::from_bits(x.full(f64::INFINITY).to_bits() - x.to_bits())
    }
    let [pivot] = if p > 0.0 {
        with!(group.fold_simple(GreatestBits, slots::<N>(0)), |x, []| [magnitude(x)])
    } else {
        let [least] =
            with!(group.fold(GreatestBits, slots::<N>(0), []), |x, []| [reversed(magnitude(x))]);
        with!(lanewise([&least]), |[least]| [reversed(least)])
    };
    pivot
}

/// `ln(magnitude / pivot)`, from the parts of the pivot's logarithm.
#[inline(always)]
fn ln_ratio<S: Simd, V: Floats<S>>(magnitude: V, pivot_k: V, pivot_f: V) -> V {
    let [k, f] = magnitude.ln_parts();
    (k - pivot_k).mul_add(k.full(LN_2), f - pivot_f)
}

/// `p`, but short of where it would round to infinity. The norm is the pivot long before that.
fn finite(p: f64) -> f64 {
    p.clamp(-1e30, 1e30)
}

/// For any `p`: the pivot, the parts of its logarithm, and the logarithm of the sum of
/// `(|x| / pivot)^p`. That is 0 for a pivot of 0, inf or NaN, which is then the norm.
fn powers<S: Simd, V: Floats<S>, const N: usize>(
    group: &mut Group<'_, S, V>,
    p: f64,
    repeats: f64,
) -> [Lanes<S, V>; 4] {
    let pivot = pivot::<S, V, N>(group, p);
    let [k, f] = with!(lanewise([&pivot]), |[pivot]| pivot.ln_parts());
    let p = finite(p);
    let [sum] = with!(group.fold(Sum, slots::<N>(0), [&k, &f]), |x, [k, f]| {
        [(ln_ratio(magnitude(x), k, f) * k.full(p)).exp_bounded()]
    });
    let [ln_sum] = with!(lanewise([&sum, &k]), |[sum, k]| [k
        .is_finite()
        .select((sum * k.full(repeats)).ln(), k.full(0.0))]);
    [pivot, k, f, ln_sum]
}

/// Writes the norms to slot `N`. Each element stands for `repeats` equal ones.
struct Forward<const N: usize> {
    p: f64,
    repeats: f64,
}

impl<const N: usize> FloatKernel for Forward<N> {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let Self { p, repeats } = *self;
        let [norm] = if p == 2.0 {
            let [sum, scale] = squares::<S, V, N>(group, 0.0);
            with!(lanewise([&sum, &scale]), |[sum, scale]| [
                sum.sqrt() * sum.full(repeats.sqrt()) / scale
            ])
        } else if p.is_infinite() {
            [pivot::<S, V, N>(group, p)]
        } else if p == 0.0 || p == 1.0 {
            let [sum] = if p == 0.0 {
                with!(group.fold(Sum, slots::<N>(0), []), |x, []| {
                    let zero = x[0].full(0.0);
                    [(x[0].simd_eq(zero) & x[N - 1].simd_eq(zero)).select(zero, zero.full(1.0))]
                })
            } else {
                with!(group.fold_simple(Sum, slots::<N>(0)), |x, []| [magnitude(x)])
            };
            with!(lanewise([&sum]), |[sum]| [sum * sum.full(repeats)])
        } else {
            let [pivot, _, _, ln_sum] = powers::<S, V, N>(group, p, repeats);
            with!(lanewise([&pivot, &ln_sum]), |[pivot, ln_sum]| {
                // In two factors, since the whole root can be out of range when the norm is not.
                let root = (ln_sum / pivot.full(p)).exp_half();
                [pivot * root * root]
            })
        };
        group.write(N, &norm);
    }
}

/// Reads the norms' gradient from slot `N`, and writes the parts' to the slots after it.
struct Backward<const N: usize> {
    p: f64,
}

impl<const N: usize> FloatKernel for Backward<N> {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let (p, x, dx) = (self.p, slots::<N>(0), slots::<N>(N + 1));
        let grad = group.read(N);
        if p == 1.0 {
            with!(group.map(x, [&grad], dx), |x, [grad]| along(x, magnitude(x), grad));
        } else if p == 2.0 {
            let [sum, scale] = squares::<S, V, N>(group, 0.0);
            let [a, b] = with!(lanewise([&sum, &scale]), |[sum, scale]| {
                balanced(scale, sum.simd_eq(sum.full(0.0)).select(sum, sum.sqrt().recip()))
            });
            with!(group.map(x, [&a, &b, &grad], dx), |mut x, [a, b, grad]| {
                for part in &mut x {
                    *part = *part * a * b * grad;
                }
                x
            });
        } else if p.is_infinite() {
            #[inline(always)]
            fn ties<S: Simd, V: Floats<S>>(magnitude: V, norm: V) -> V {
                (magnitude.simd_eq(norm) | magnitude.is_nan())
                    .select(norm.full(1.0), norm.full(0.0))
            }
            let norm = pivot::<S, V, N>(group, p);
            let [count] =
                with!(group.fold(Sum, x, [&norm]), |x, [norm]| [ties(magnitude(x), norm)]);
            let [share] = with!(lanewise([&grad, &count]), |[grad, count]| [grad / count]);
            with!(group.map(x, [&norm, &share], dx), |x, [norm, share]| {
                let magnitude = magnitude(x);
                along(x, magnitude, ties(magnitude, norm) * share)
            });
        } else {
            let [pivot, k, f, ln_sum] = powers::<S, V, N>(group, p, 1.0);
            let p = finite(p);
            // Above 1, PyTorch gives a lane of zeros no gradient, even from an infinite one.
            let [grad] = with!(lanewise([&pivot, &grad]), |[pivot, grad]| {
                [if p > 1.0 { pivot.simd_eq(pivot.full(0.0)).select(pivot, grad) } else { grad }]
            });
            // `(|x| / norm)^(p - 1)`, where the norm is `pivot sum^(1 / p)`.
            with!(group.map(x, [&k, &f, &ln_sum, &grad], dx), |x, [k, f, ln_sum, grad]| {
                let magnitude = magnitude(x);
                let shift = ln_sum * k.full((1.0 - p) / p);
                let root = ln_ratio(magnitude, k, f).mul_add(k.full(p - 1.0), shift).exp_half();
                // A zero has no gradient, unless PyTorch's other factor `norm^(1 - p)` is not finite.
                let finite = (k * k.full((1.0 - p).signum())).simd_lt(k.full(f64::INFINITY))
                    | k.simd_lt(k.full(0.0));
                let at_zero = magnitude.simd_eq(k.full(0.0)) & finite;
                along(x, magnitude, at_zero.select(magnitude * grad, root * grad * root))
            });
        }
    }
}
