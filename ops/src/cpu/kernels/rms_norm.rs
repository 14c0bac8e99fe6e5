//! Root-mean-square normalisation.

use fearless_simd::prelude::*;

use super::norm::{balanced, squares};
use crate::{
    DType,
    cpu::{
        buffer::Unwritten,
        simd::{combine::Sum, math::Floats},
        tensor::Operand,
        walk::{Cost, FloatKernel, Group, Lanes, Nest, lanewise},
    },
    plan::{Checked, DimSet, Layout},
};

#[derive(Clone, Copy)]
struct Settings {
    eps: f64,
    len: f64,
    weighted: bool,
}

impl Settings {
    fn new(dims: DimSet, eps: f64, x: &Operand<'_>, weight: Option<&Operand<'_>>) -> Self {
        Self { eps, len: dims.extent(&x.layout.shape) as f64, weighted: weight.is_some() }
    }

    /// `1 / rms` of slot 0 as two factors, since it can be out of range when `x / rms` is not.
    fn factors<S: Simd, V: Floats<S>>(self, group: &mut Group<'_, S, V>) -> [Lanes<S, V>; 2] {
        let [sum, scale] = squares::<S, V, 1>(group, self.eps * self.len);
        with!(lanewise([&sum, &scale]), |[sum, scale]| {
            let mean = sum / sum.full(self.len) + sum.full(self.eps) * scale * scale;
            balanced(scale, mean.sqrt().recip())
        })
    }
}

pub fn forward(
    dims: DimSet,
    eps: f64,
    x: &Operand<'_>,
    weight: Option<&Operand<'_>>,
    y: &Operand<'_>,
) {
    let kernel = Forward(Settings::new(dims, eps, x, weight));
    Nest::of_floats([x, y].into_iter().chain(weight), Some(dims), Cost::Light).run_floats(kernel);
}

struct Forward(Settings);

impl FloatKernel for Forward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let (x, y, weight) = (0, 1, 2);
        let factors = self.0.factors(group);
        let factors = factors.each_ref();
        if self.0.weighted {
            with!(group.map([x, weight], factors, [y]), |[x, weight], [a, b]| [x * a * b * weight]);
        } else {
            with!(group.map([x], factors, [y]), |[x], [a, b]| [x * a * b]);
        }
    }
}

pub fn backward(
    dims: DimSet,
    eps: f64,
    [grad, x]: [&Operand<'_>; 2],
    weight: Option<&Operand<'_>>,
    dx: &Operand<'_>,
    dweight: Option<&Operand<'_>>,
) -> Checked<()> {
    let settings = Settings::new(dims, eps, x, weight);
    let operands = [x, grad, dx].into_iter().chain(weight);
    let Some(dweight) = dweight else {
        Nest::of_floats(operands, Some(dims), Cost::Heavy)
            .run_floats(Backward { settings, keeps_factors: false });
        return Ok(());
    };

    // The weight's gradient sums over the lanes, in a second walk that needs each lane's factors.
    let double = operands.clone().any(|operand| operand.dtype == DType::F64);
    let dtype = if double { DType::F64 } else { DType::F32 };
    let buffer = || Unwritten::new(dtype, Layout::contiguous(&dims.collapse(&x.layout.shape)));
    let mut buffers = [buffer()?, buffer()?];
    // SAFETY: the buffers live to the end, and the first walk writes them before the second reads.
    let [a, b] = &buffers.each_mut().map(|buffer| unsafe { buffer.operand() });
    let kernel = Backward { settings, keeps_factors: true };
    Nest::of_floats(operands.chain([a, b]), Some(dims), Cost::Heavy).run_floats(kernel);
    let lanes = dims.complement(x.layout.shape.len());
    Nest::of_floats([x, grad, a, b, dweight], Some(lanes), Cost::Stream).run_floats(WeightBackward);
    Ok(())
}

struct Backward {
    settings: Settings,
    keeps_factors: bool,
}

impl FloatKernel for Backward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let (x, grad, dx, weight) = (0, 1, 2, 3);
        let [a, b] = &self.settings.factors(group);
        if self.keeps_factors {
            group.write(4, a);
            group.write(5, b);
        }
        let shrink = -1.0 / self.settings.len;
        macro_rules! passes {
            ($inputs:expr, [$x:ident, $($rest:ident),*] => $pull:expr) => {{
                let [dot] = with!(group.fold(Sum, $inputs, [a, b]), |[$x, $($rest),*], [a, b]| [$x * a * b * $pull]);
                with!(group.map($inputs, [a, b, &dot], [dx]), |[$x, $($rest),*], [a, b, dot]| {
                    [($x * a * b).mul_add(dot * dot.full(shrink), $pull) * b * a]
                });
            }};
        }
        if self.settings.weighted {
            passes!([x, grad, weight], [x, grad, weight] => grad * weight);
        } else {
            passes!([x, grad], [x, grad] => grad);
        }
    }
}

struct WeightBackward;

impl FloatKernel for WeightBackward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let [sum] =
            with!(group.fold(Sum, [0, 1, 2, 3], []), |[x, grad, a, b], []| [x * a * b * grad]);
        group.write(4, &sum);
    }
}
