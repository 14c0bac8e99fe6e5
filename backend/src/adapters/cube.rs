//! The adapter for CubeCL's devices, without fusion.

use burn_aten_kernels::{limits, plan::Tensor, run};
use burn_aten_ops::{
    DType,
    plan::{Call, Checked, Layout, Spec, Strides, View},
};
use burn_backend::{BoolStore, DType as BurnDType, Shape, TensorMetadata};
use burn_cubecl::{CubeBackend, cubecl::server::Handle, kernel::untile, tensor::CubeTensor};
use burn_std::Metadata;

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
        let wrap = |((handle, result), spec): ((Handle, Tensor), Spec)| {
            let dtype = dtype::like(spec.dtype, inputs.iter().map(|x| x.dtype));
            Primitive::new(tensor(first, handle, &result.layout, dtype))
        };
        Ok(results.into_iter().zip(specs).map(wrap).collect())
    }

    fn view(view: &View, x: Primitive<Self>) -> Checked<Primitive<Self>> {
        let x = untile(x.into_inner());
        let source = layout_of(&x);
        let viewed = source.viewed(view);
        // Burn's own permute and expand only change strides, whatever those are.
        let native = matches!(view, View::Permute(_) | View::Expand(_));
        if let Some(layout) = viewed.as_ref().filter(|&layout| native || is_ordinary(layout))
            && let Some(handle) = window(&x, layout)
        {
            return Ok(Primitive::new(tensor(&x, handle, layout, x.dtype)));
        }
        let input = operand(&x, viewed.unwrap_or(source));
        let (handle, _) = run(&x.client, &limits(&x.client), &Call::Copy, vec![input])?.remove(0);
        let layout = Layout::contiguous(&view.shape(x.meta.shape()));
        Ok(Primitive::new(tensor(&x, handle, &layout, x.dtype)))
    }

    fn layout(_: &Primitive<Self>) -> Option<Layout> {
        None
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
    // Burn chooses vector widths from the strides of size-1 dims too. Each gets the stride of the
    // next long dim outwards, or else one that spans the tensor: both keep any alignment.
    let dims = || layout.shape.iter().zip(layout.strides.iter().map(|s| s.unsigned_abs()));
    let long_spans = dims().filter(|&(&size, _)| size > 1).map(|(size, stride)| size * stride);
    let mut outer = long_spans.fold(1, usize::max);
    let strides: Vec<_> = dims()
        .map(|(&size, stride)| {
            outer = if size == 1 { outer } else { stride };
            outer
        })
        .collect();
    let meta = Metadata::new(layout.shape.to_vec(), strides);
    CubeTensor::new(like.client.clone(), handle, meta, like.device.clone(), dtype)
}

/// Whether Burn's kernels can be trusted with `layout`. They test only the smallest stride for
/// alignment, so each must divide the next, as in any slice without a step of a dense tensor.
fn is_ordinary(layout: &Layout) -> bool {
    let dims = layout.shape.iter().zip(&layout.strides);
    let mut strides: Strides = dims
        .filter(|&(&size, &stride)| size > 1 && stride != 0)
        .map(|(_, &stride)| stride)
        .collect();
    strides.sort_unstable();
    strides.first().is_none_or(|&least| least == 1)
        && strides.windows(2).all(|pair| pair[1] % pair[0] == 0)
}

/// The part of the buffer of `x` that `layout` spans, if the device can bind it by itself.
fn window(x: &CubeTensor, layout: &Layout) -> Option<Handle> {
    let Some(reach) = layout.reach() else { return Some(x.client.empty(0)) };
    let bytes = |elements: i128| elements as u64 * x.dtype.size() as u64;
    let (start, end) = (bytes(*reach.start()), bytes(reach.end() + 1));
    let aligned = start.is_multiple_of(x.client.properties().memory.alignment);
    aligned.then(|| x.handle.clone().offset_start(start).offset_end(x.handle.size_in_used() - end))
}
