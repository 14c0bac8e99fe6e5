//! The softmaxes. A lane is read once for its sum and once to be written.

use fearless_simd::prelude::*;

use crate::{
    cpu::{
        simd::{
            combine::{Ceiling, Sum},
            math::Floats,
        },
        tensor::Operand,
        walk::{Cost, FloatKernel, Group, Lanes, Nest, Tile, lanewise},
    },
    plan::{DimSet, SoftmaxForm},
};

pub fn forward(form: SoftmaxForm, dim: usize, x: &Operand<'_>, y: &Operand<'_>) {
    Nest::of_floats([x, y], Some(DimSet::one(dim)), Cost::Heavy).run_floats(Forward(form));
}

struct Forward(SoftmaxForm);

impl FloatKernel for Forward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let (x, y) = ([0], [1]);
        let if_masked = if self.0 == SoftmaxForm::Safe { 0.0 } else { f64::NAN };
        let inverse = |sum: &Lanes<S, V>| {
            with!(lanewise([sum]), |[sum]| [sum
                .simd_eq(sum.full(0.0))
                .select(sum.full(if_masked), sum.recip())])
        };
        let peak_of = |tile: &mut Tile<'_, S, V>| with!(tile.fold(Ceiling, x, []), |x, []| x);
        if self.0 != SoftmaxForm::Log
            && let Some(tile) = group.only_tile()
        {
            // The exponentials stay in cache, so each is computed once.
            let [peak] = peak_of(tile);
            with!(tile.draft(x, [&peak], y), |[x], [peak]| [(x - peak).exp_bounded()]);
            let [sum] = with!(tile.fold(Sum, y, []), |y, []| y);
            return with!(tile.map(y, inverse(&sum).each_ref(), y), |[y], [scale]| [y * scale]);
        }
        // The peak is never -inf, so a masked stretch sums to zero. A NaN reaches the sum.
        let [peak, sum] = group.reduce(
            |tile| {
                let [peak] = peak_of(tile);
                let [sum] =
                    with!(tile.fold(Sum, x, [&peak]), |[x], [peak]| [(x - peak).exp_bounded()]);
                [peak, sum]
            },
            |[peak_a, sum_a], [peak_b, sum_b]| {
                with!(lanewise([&peak_a, &sum_a, &peak_b, &sum_b]), |[peak_a, a, peak_b, b]| {
                    let shrink = (-(peak_a - peak_b).abs()).exp_bounded();
                    let sum =
                        peak_a.simd_lt(peak_b).select(a.mul_add(shrink, b), b.mul_add(shrink, a));
                    [peak_a.max(peak_b), sum]
                })
            },
        );
        if self.0 == SoftmaxForm::Log {
            let [shift] = with!(lanewise([&sum]), |[sum]| [sum.ln()]);
            return with!(group.map(x, [&peak, &shift], y), |[x], [peak, shift]| {
                [x - peak - shift]
            });
        }
        let [scale] = inverse(&sum);
        with!(group.map(x, [&peak, &scale], y), |[x], [peak, scale]| [
            (x - peak).exp_bounded() * scale
        ]);
    }
}

pub fn backward(
    form: SoftmaxForm,
    dim: usize,
    grad: &Operand<'_>,
    y: &Operand<'_>,
    dx: &Operand<'_>,
) {
    Nest::of_floats([y, grad, dx], Some(DimSet::one(dim)), Cost::Heavy).run_floats(Backward(form));
}

struct Backward(SoftmaxForm);

impl FloatKernel for Backward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let (y, grad, dx) = (0, 1, 2);
        if self.0 == SoftmaxForm::Log {
            let [sum] = with!(group.fold(Sum, [grad], []), |grad, []| grad);
            with!(group.map([y, grad], [&sum], [dx]), |[y, grad], [sum]| [y
                .exp_bounded()
                .mul_add(-sum, grad)]);
        } else {
            let [dot] = with!(group.fold(Sum, [y, grad], []), |[y, grad], []| [y * grad]);
            with!(group.map([y, grad], [&dot], [dx]), |[y, grad], [dot]| [y * (grad - dot)]);
        }
    }
}
