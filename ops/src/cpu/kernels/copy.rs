//! The copy that a view needs when its layout cannot be expressed, and the views' gradients.

use fearless_simd::prelude::*;

use super::without_repeats;
use crate::{
    DType,
    cpu::{
        Input,
        simd::{block, combine::Sum, math::Floats},
        tensor::Operand,
        walk::{Cost, FloatKernel, Group, Nest, lanewise},
    },
    plan::{DimSet, Layout, Span, Spans, View},
};

/// `x` broadcasts to `y`, and has its dtype.
pub fn copy(x: &Operand<'_>, y: &Operand<'_>) {
    if y.layout.is_empty() {
        return;
    }
    assert_eq!(x.dtype, y.dtype, "a copy keeps its dtype");
    let nest = Nest::new([y, x], None, y.dtype, Cost::Stream);
    nest.each_group(&|region| {
        let (from, to) = (nest.block(1, &region), nest.block_mut(0, &region));
        // SAFETY: both blocks are the region's elements, and no call copies over its input.
        unsafe { block::copy(nest.level, y.dtype.size(), from, to, region.shape()) };
    });
}

/// Sets every element of `y`. Only floats take a `value` other than zero.
pub fn fill(y: &Operand<'_>, value: f64) {
    let mut element = 0u64;
    let bytes = bytemuck::bytes_of_mut(&mut element);
    match y.dtype {
        DType::F64 => bytes.copy_from_slice(&value.to_ne_bytes()),
        DType::F32 => bytes[..4].copy_from_slice(&(value as f32).to_ne_bytes()),
        DType::F16 => bytes[..2].copy_from_slice(&half::f16::from_f64(value).to_ne_bytes()),
        DType::BF16 => bytes[..2].copy_from_slice(&half::bf16::from_f64(value).to_ne_bytes()),
        _ => {}
    }
    copy(&Input::new(bytes, y.dtype, Layout::contiguous(&[1])).0, y);
}

/// Writes `grad` to the `spans` of `dx`, and zero around them.
pub fn pad(spans: &Spans, grad: &Operand<'_>, dx: &Operand<'_>) {
    // Clear the margins of one dim after another, so that little is written twice.
    let mut rest = dx.clone();
    for (dim, span) in spans.iter().enumerate() {
        let shape = rest.layout.shape.clone();
        let part = |span| rest.viewed(&View::along(&shape, dim, span));
        if span.step > 1 {
            fill(&rest, 0.0);
            break;
        }
        fill(&part(Span::run(0, span.start)), 0.0);
        fill(&part(Span::run(span.end(), shape[dim] - span.end())), 0.0);
        rest = part(*span);
    }
    copy(grad, &dx.viewed(&View::Slice(spans.clone())));
}

pub fn sum(dims: DimSet, x: &Operand<'_>, sums: &Operand<'_>) {
    let (x, repeats) = without_repeats(x, dims);
    Nest::of_floats([&x, sums], Some(dims), Cost::Stream).run_floats(Sums { repeats });
}

struct Sums {
    repeats: f64,
}

impl FloatKernel for Sums {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let [sum] = with!(group.fold(Sum, [0], []), |x, []| x);
        let [sum] = with!(lanewise([&sum]), |[sum]| [sum * sum.full(self.repeats)]);
        group.write(1, &sum);
    }
}
