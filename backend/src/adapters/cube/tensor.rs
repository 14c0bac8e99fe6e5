//! Between Burn's GPU tensors and our kernels.
//!
//! Our kernels read any layout. So the views here check nothing, and their results must not reach
//! Burn's kernels until `layout.rs` has passed them.

use burn_aten_kernels::{limits, plan::Tensor, run};
use burn_aten_ops::{
    Checked, DType,
    operator::Call,
    operators::copy::RowMajorCopy,
    shape::{Dims, Layout, Spec, Strides, View},
};
use burn_backend::{BoolStore, DType as BurnDType};
use burn_cubecl::{cubecl::server::Handle, tensor::CubeTensor};
use burn_std::Metadata;

use super::layout::burn_strides;
use crate::dtype;

pub(super) fn layout_of(x: &CubeTensor) -> Layout {
    let strides: Strides = x.meta.strides().iter().map(|&stride| stride as isize).collect();
    Layout::new(x.meta.shape(), &strides, 0)
}

pub(super) fn spec_of(x: &CubeTensor) -> Spec {
    Spec::new(x.meta.shape(), dtype::of(x.dtype))
}

/// The buffer of `x` as the kernels take it.
fn operand(x: &CubeTensor, layout: Layout) -> (Handle, Tensor) {
    let dtype = match x.dtype {
        BurnDType::Bool(BoolStore::U32) => DType::U32,
        BurnDType::Bool(_) => DType::U8,
        other => dtype::of(other),
    };
    (x.handle.clone(), Tensor { layout, dtype })
}

/// A tensor on the device of `like`. `layout` has no negative stride, and starts at `handle`.
pub(super) fn tensor(
    like: &CubeTensor,
    handle: Handle,
    layout: &Layout,
    dtype: BurnDType,
) -> CubeTensor {
    CubeTensor::new(like.client.clone(), handle, metadata(layout), like.device.clone(), dtype)
}

fn metadata(layout: &Layout) -> Metadata {
    Metadata::new(layout.shape.to_vec(), burn_strides(layout).to_vec())
}

/// The most elements in one of Burn's vectors, whatever dtypes share the kernel.
pub(super) fn widest_vector(x: &CubeTensor) -> usize {
    x.client.io_optimized_vector_sizes(1).max().unwrap_or(1)
}

/// The results of a call that our kernels run. Each is labelled with the dtype that stores it.
///
/// A result may overwrite an input that has no other owner.
pub(super) fn launch(call: &Call, inputs: Vec<CubeTensor>) -> Checked<Vec<CubeTensor>> {
    let (client, device) = (inputs[0].client.clone(), inputs[0].device.clone());
    let operands = inputs.into_iter().map(|x| operand(&x, layout_of(&x))).collect();
    let wrap = |(handle, Tensor { layout, dtype })| {
        CubeTensor::new(
            client.clone(),
            handle,
            metadata(&layout),
            device.clone(),
            dtype::to_burn(dtype),
        )
    };
    Ok(run(&client, &limits(&client), call, operands)?.into_iter().map(wrap).collect())
}

/// The elements at `layout` in the buffer of `x`, in a new row-major tensor of `shape`.
pub(super) fn copied(x: &CubeTensor, layout: Layout, shape: &[usize]) -> Checked<CubeTensor> {
    let input = operand(x, layout);
    let (handle, _) =
        run(&x.client, &limits(&x.client), &RowMajorCopy.into(), vec![input])?.remove(0);
    Ok(tensor(x, handle, &Layout::contiguous(shape), x.dtype))
}

/// The sum of up to two `terms`, each times its factor: a row-major tensor on the device of `like`.
pub(super) fn weighted_sum(
    like: &CubeTensor,
    terms: &[(f64, &CubeTensor)],
    spec: &Spec,
) -> Checked<CubeTensor> {
    let (factors, terms): (Vec<f64>, Vec<_>) =
        terms.iter().map(|&(factor, x)| (factor, operand(x, layout_of(x)))).unzip();
    let (client, layout) = (&like.client, Layout::contiguous(&spec.shape));
    let output = Tensor { layout: layout.clone(), dtype: spec.dtype };
    let handle = burn_aten_kernels::weighted_sum(client, &limits(client), &factors, terms, output)?;
    Ok(tensor(like, handle, &layout, dtype::to_burn(spec.dtype)))
}

/// The floats of `x`, row-major and in `dtype`. They are copied unless they are so already.
pub(super) fn row_major(x: &CubeTensor, dtype: DType) -> Checked<CubeTensor> {
    let (layout, shape) = (layout_of(x), x.meta.shape());
    if dtype::of(x.dtype) != dtype {
        weighted_sum(x, &[(1.0, x)], &Spec::new(shape, dtype))
    } else if layout.is_contiguous() {
        Ok(with_layout(x, &layout))
    } else {
        copied(x, layout, shape)
    }
}

/// The buffer of `x` in another layout.
pub(super) fn with_layout(x: &CubeTensor, layout: &Layout) -> CubeTensor {
    tensor(x, x.handle.clone(), layout, x.dtype)
}

/// `x` with its last two dims swapped.
pub(super) fn transposed(x: &CubeTensor) -> CubeTensor {
    let mut layout = layout_of(x);
    let rank = layout.shape.len();
    layout.shape.swap(rank - 2, rank - 1);
    layout.strides.swap(rank - 2, rank - 1);
    with_layout(x, &layout)
}

/// `x` in another shape, copied only if no strides express that.
pub(super) fn reshaped(x: &CubeTensor, shape: &[usize]) -> Checked<CubeTensor> {
    let layout = layout_of(x);
    match layout.viewed(&View::Reshape(Dims::from_slice(shape))) {
        Some(viewed) => Ok(with_layout(x, &viewed)),
        None => copied(x, layout, shape),
    }
}
