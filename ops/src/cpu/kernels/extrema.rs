//! Minima and maxima. Every dtype is compared as signed integers, so halves need no conversion.

use fearless_simd::prelude::*;

use super::without_repeats;
use crate::{
    DType,
    cpu::{
        simd::{
            combine::{Ends, Keys, Sum},
            math::Floats,
        },
        tensor::Operand,
        walk::{Cost, FloatKernel, Group, KeyKernel, Nest, lanewise},
    },
    plan::{DimSet, Side},
};

/// What the bits of a dtype mean.
#[derive(Clone, Copy)]
pub struct Encoding {
    /// The sign bit, extended.
    pub sign: i64,
    /// What to flip for the signed order to be the dtype's: the top bit of an unsigned type.
    pub bias: i64,
    /// The bits of infinity, for a float. A greater magnitude is a NaN.
    pub infinity: Option<i64>,
}

impl Encoding {
    pub fn of(dtype: DType) -> Self {
        let sign = -1 << (8 * dtype.size() - 1);
        let infinity = match dtype {
            DType::F64 => Some(f64::INFINITY.to_bits() as i64),
            DType::F32 => Some(f32::INFINITY.to_bits().into()),
            DType::F16 => Some(half::f16::INFINITY.to_bits().into()),
            DType::BF16 => Some(half::bf16::INFINITY.to_bits().into()),
            _ => None,
        };
        let signed = dtype.is_float() || dtype.is_signed_integer();
        Self { sign, bias: if signed { 0 } else { sign }, infinity }
    }
}

pub fn forward(dims: DimSet, side: Option<Side>, x: &Operand<'_>, outputs: &[Operand<'_>]) {
    let (x, _) = without_repeats(x, dims);
    let kernel = Forward { side, encoding: Encoding::of(x.dtype) };
    Nest::new([&x].into_iter().chain(outputs), Some(dims), x.dtype, Cost::Stream).run_keys(kernel);
}

struct Forward {
    side: Option<Side>,
    encoding: Encoding,
}

impl KeyKernel for Forward {
    fn run<S: Simd, V: Keys<S>>(&self, group: &mut Group<'_, S, V>) {
        let Encoding { sign, bias, infinity } = self.encoding;
        let ends = with!(group.fold(Ends, [0], []), move |[x], []| [x ^ x.full(bias); 3]);
        let [min, max] = with!(lanewise(ends.each_ref()), |[least, greatest, unsigned]| {
            let Some(infinity) = infinity else {
                return [least ^ least.full(bias), greatest ^ least.full(bias)];
            };
            // Among negative floats the order of the bits is reversed. NaNs lie beyond infinity.
            let (zero, size) = (least.full(0), least.full(!sign));
            let min = unsigned.simd_lt(zero).select(unsigned, least);
            let max = greatest.simd_lt(zero).select(least, greatest);
            let nan = (min & size).max(max & size).simd_gt(least.full(infinity));
            [nan.select(size, min), nan.select(size, max)]
        });
        group.write(1, if self.side == Some(Side::Max) { &max } else { &min });
        if self.side.is_none() {
            group.write(2, &max);
        }
    }
}

/// The operands are `x`, the gradient, the extrema and `dx`.
pub fn backward(dims: DimSet, nans_tie: bool, operands: [&Operand<'_>; 4]) {
    Nest::of_floats(operands, Some(dims), Cost::Light).run_floats(Backward { nans_tie });
}

struct Backward {
    nans_tie: bool,
}

impl FloatKernel for Backward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        #[inline(always)]
        fn ties<S: Simd, V: Floats<S>>(x: V, extremum: V) -> V::Mask {
            x.simd_eq(extremum) | (x.is_nan() & extremum.is_nan())
        }
        let (grad, extremum) = (group.read(1), group.read(2));
        let [count] = with!(group.fold(Sum, [0], [&extremum]), |[x], [extremum]| {
            [ties(x, extremum).select(x.full(1.0), x.full(0.0))]
        });
        // PyTorch fills by the mask in `max`, but multiplies by it in `amax`, where no NaN ties.
        let [share, others] =
            with!(lanewise([&grad, &count, &extremum]), |[grad, count, extremum]| {
                let (share, zero) = (grad / count, grad.full(0.0));
                if self.nans_tie {
                    return [share, zero];
                }
                let share = extremum.is_nan().select(extremum, share);
                [share, share * zero]
            });
        with!(
            group.map([0], [&extremum, &share, &others], [3]),
            |[x], [extremum, share, others]| { [ties(x, extremum).select(share, others)] }
        );
    }
}
