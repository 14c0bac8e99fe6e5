//! The p-norms on the CPU. The orders 0, 1, 2 and ±∞ have loops of their own.

use super::{Norm, NormBackward};
use crate::{
    folds::{
        powers::{finite, ln_ratio, magnitude, pivot, powers, square},
        squares::{balanced, in_range},
    },
    operators::prelude::*,
};

pub fn forward<const N: usize>(
    &Norm { dims, p, .. }: &Norm,
    parts: [&Input<'_>; N],
    norm: &mut Output<'_>,
) {
    let repeated = parts.iter().fold(dims, |dims, part| part.layout().broadcast_among(dims));
    let repeats = repeated.extent(parts[0].shape()) as f64;
    let distinct = (repeats > 1.0).then(|| parts.map(|part| part.first_of(repeated)));
    let (mut nest, cost) = nest_for(dims, p, Cost::Stream);
    let x = distinct.as_ref().map_or(parts, <[_; N]>::each_ref).map(|part| nest.input(part));
    let kernel = Forward { p, repeats, x, norm: nest.lane_output(norm) };
    nest.run_floats(cost, kernel);
}

pub fn backward<const N: usize>(
    &NormBackward { dims, p }: &NormBackward,
    grad: &Input<'_>,
    parts: [&Input<'_>; N],
    outputs: [&mut Output<'_>; N],
) {
    let (mut nest, cost) = nest_for(dims, p, Cost::Light);
    let (x, grad) = (parts.map(|part| nest.input(part)), nest.input(grad));
    let dx = outputs.map(|dx| nest.output(dx));
    nest.run_floats(cost, Backward { p, x, grad, dx });
}

/// `simple` is the cost of the orders that need no exponential.
fn nest_for<'a>(dims: DimSet, p: f64, simple: Cost) -> (Nest<'a>, Cost) {
    let mut nest = Nest::along(dims);
    if p != 0.0 && p.abs() < 1.0 {
        // The last root multiplies the sum's rounding error by `1 / p`.
        nest.compute_in_f64();
    }
    (nest, if p.is_infinite() || [0.0, 1.0, 2.0].contains(&p) { simple } else { Cost::Heavy })
}

/// `[sum of |scale x|², scale]`.
fn squares<S: Simd, V: Floats<S>, const N: usize>(
    group: &mut Group<'_, S, V>,
    x: [In; N],
) -> [Lanes<S, V>; 2] {
    let [sum] = with!(group.fold_simple(Add, x), |x, []| [square(x, x[0].full(1.0))]);
    in_range(group, sum, 0.0, |group, scale| {
        with!(group.fold(Add, x, [scale]), |x, [scale]| [square(x, scale)])
    })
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

/// An element has `N` parts: one if it is real, two if it is complex.
struct Forward<const N: usize> {
    p: f64,
    /// How many equal elements each one stands for.
    repeats: f64,
    x: [In; N],
    norm: LaneOut,
}

impl<const N: usize> FloatKernel for Forward<N> {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let Self { p, repeats, x, .. } = *self;
        let [norm] = if p == 2.0 {
            let [sum, scale] = squares(group, x);
            with!(lanewise([&sum, &scale]), |[sum, scale]| [
                sum.sqrt() * sum.full(repeats.sqrt()) / scale
            ])
        } else if p.is_infinite() {
            [pivot(group, x, p)]
        } else if p == 0.0 || p == 1.0 {
            let [sum] = if p == 0.0 {
                with!(group.fold(Add, x, []), |x, []| {
                    let zero = x[0].full(0.0);
                    [(x[0].simd_eq(zero) & x[N - 1].simd_eq(zero)).select(zero, zero.full(1.0))]
                })
            } else {
                with!(group.fold_simple(Add, x), |x, []| [magnitude(x)])
            };
            with!(lanewise([&sum]), |[sum]| [sum * sum.full(repeats)])
        } else {
            let [pivot, _, _, ln_sum] = powers(group, x, p, repeats);
            with!(lanewise([&pivot, &ln_sum]), |[pivot, ln_sum]| {
                // In two factors, since the whole root can be out of range when the norm is not.
                let root = (ln_sum / pivot.full(p)).exp_half();
                [pivot * root * root]
            })
        };
        group.write(self.norm, &norm);
    }
}

struct Backward<const N: usize> {
    p: f64,
    x: [In; N],
    grad: In,
    dx: [Out; N],
}

impl<const N: usize> FloatKernel for Backward<N> {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let Self { p, x, dx, .. } = *self;
        let grad = group.read(self.grad);
        if p == 1.0 {
            with!(group.map(x, [&grad], dx), |x, [grad]| along(x, magnitude(x), grad));
        } else if p == 2.0 {
            let [sum, scale] = squares(group, x);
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
            let norm = pivot(group, x, p);
            let [count] =
                with!(group.fold(Add, x, [&norm]), |x, [norm]| [ties(magnitude(x), norm)]);
            let [share] = with!(lanewise([&grad, &count]), |[grad, count]| [grad / count]);
            with!(group.map(x, [&norm, &share], dx), |x, [norm, share]| {
                let magnitude = magnitude(x);
                along(x, magnitude, ties(magnitude, norm) * share)
            });
        } else {
            let [pivot, k, f, ln_sum] = powers(group, x, p, 1.0);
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
