//! The adapter for CubeCL's devices, without fusion.

use burn_aten_kernels::{limits, may_refuse, plan::Tensor, run};
use burn_aten_ops::{
    Checked, DType,
    operator::Call,
    operators::copy::RowMajorCopy,
    shape::{Layout, Spec, Strides, View},
};
use burn_backend::{BoolStore, DType as BurnDType, Shape, TensorMetadata};
use burn_cubecl::{
    CubeBackend, CubeDevice, cubecl::server::Handle, kernel::untile, tensor::CubeTensor,
};
use burn_std::Metadata;

use super::cube_layout::{burn_strides, is_readable};
use crate::{
    dtype,
    extension::{AtenBackend, Primitive, Primitives},
};

impl AtenBackend for CubeBackend {
    /// `out` goes back to the device's pool, which makes a new buffer as cheap as that one.
    fn call(
        call: &Call,
        inputs: Primitives<Self>,
        _out: Option<Primitive<Self>>,
    ) -> Checked<Primitives<Self>> {
        let specs = call.outputs(&inputs.iter().map(Primitive::spec).collect::<Vec<Spec>>())?;
        let inputs: Vec<_> = inputs.into_iter().map(|x| untile(x.into_inner())).collect();
        let first = &inputs[0];
        let operands = inputs.iter().map(|x| operand(x, layout_of(x))).collect();
        let results = run(&first.client, &limits(&first.client), call, operands)?;
        let wrap = |((handle, Tensor { layout, .. }), spec): ((Handle, Tensor), Spec)| {
            let dtype = dtype::like(spec.dtype, inputs.iter().map(|x| x.dtype));
            let result = tensor(first, handle, &layout, dtype);
            // An element-wise result has its input's order of dims, which may be any.
            if is_readable(&layout, widest_vector(first)) {
                return Ok(Primitive::new(result));
            }
            copied(&result, layout, &spec.shape).map(Primitive::new)
        };
        results.into_iter().zip(specs).map(wrap).collect()
    }

    fn view(view: &View, x: Primitive<Self>) -> Checked<Primitive<Self>> {
        let x = untile(x.into_inner());
        let source = layout_of(&x);
        let viewed = source.viewed(view);
        if let Some(layout) = &viewed
            && is_readable(layout, widest_vector(&x))
            && let Some(handle) = window(&x, layout)
        {
            return Ok(Primitive::new(tensor(&x, handle, layout, x.dtype)));
        }
        let result = if let View::Expand(_) = view {
            // Burn reads any broadcast of a row-major tensor, so the repeats need no copy.
            let copy = copied(&x, source, x.meta.shape())?;
            let layout = layout_of(&copy).viewed(view).expect("only a reshape can need a copy");
            tensor(&x, copy.handle, &layout, x.dtype)
        } else {
            copied(&x, viewed.unwrap_or(source), &view.shape(x.meta.shape()))?
        };
        Ok(Primitive::new(result))
    }

    fn layout(_: &Primitive<Self>) -> Option<Layout> {
        None
    }

    fn may_refuse(device: &CubeDevice, tensors: &[Spec]) -> bool {
        may_refuse(&device.client(), tensors)
    }

    /// CubeCL's own answer allows for tiles, and panics beyond rank 8.
    fn shape(x: &Primitive<Self>) -> Shape {
        let x = x.inner();
        if x.meta.is_tiled() { x.shape() } else { x.meta.shape().clone() }
    }
}

fn layout_of(x: &CubeTensor) -> Layout {
    let strides: Strides = x.meta.strides().iter().map(|&stride| stride as isize).collect();
    Layout::new(x.meta.shape(), &strides, 0)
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
fn tensor(like: &CubeTensor, handle: Handle, layout: &Layout, dtype: BurnDType) -> CubeTensor {
    let meta = Metadata::new(layout.shape.to_vec(), burn_strides(layout).to_vec());
    CubeTensor::new(like.client.clone(), handle, meta, like.device.clone(), dtype)
}

/// The most elements in one of Burn's vectors, whatever dtypes share the kernel.
fn widest_vector(x: &CubeTensor) -> usize {
    x.client.io_optimized_vector_sizes(1).max().unwrap_or(1)
}

/// The elements at `layout` in the buffer of `x`, in a new row-major tensor of `shape`.
fn copied(x: &CubeTensor, layout: Layout, shape: &[usize]) -> Checked<CubeTensor> {
    let input = operand(x, layout);
    let (handle, _) =
        run(&x.client, &limits(&x.client), &RowMajorCopy.into(), vec![input])?.remove(0);
    Ok(tensor(x, handle, &Layout::contiguous(shape), x.dtype))
}

/// The part of the buffer of `x` that `layout` spans, if the device can bind it by itself.
fn window(x: &CubeTensor, layout: &Layout) -> Option<Handle> {
    let Some(reach) = layout.reach() else { return Some(x.client.empty(0)) };
    let bytes = |elements: i128| elements as u64 * x.dtype.size() as u64;
    let (start, end) = (bytes(*reach.start()), bytes(reach.end() + 1));
    let aligned = start.is_multiple_of(x.client.properties().memory.alignment);
    aligned.then(|| x.handle.clone().offset_start(start).offset_end(x.handle.size_in_used() - end))
}
