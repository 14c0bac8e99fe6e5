//! The adapter for CubeCL's devices, without fusion.

mod attention;
mod flash;
mod layout;
mod matmul;
mod split;
mod tensor;
mod view;

use burn_aten_kernels::{buffer_size, is_ours, may_refuse};
use burn_aten_ops::{
    Checked,
    operator::Call,
    shape::{Layout, Spec, Split, View},
};
use burn_backend::{Shape, TensorMetadata};
use burn_cubecl::{CubeBackend, CubeDevice, kernel::untile, tensor::CubeTensor};

use self::{
    layout::is_readable,
    tensor::{copied, launch, layout_of, weighted_sum, widest_vector},
};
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
        let dtypes: Vec<_> = inputs.iter().map(|x| x.dtype).collect();
        let results =
            if is_ours(call) { launch(call, inputs)? } else { compose(call, &inputs, &specs)? };
        let wrap = |(mut result, spec): (CubeTensor, Spec)| {
            result.dtype = dtype::like(spec.dtype, dtypes.iter().copied());
            // An element-wise result has its input's order of dims, which may be any.
            let layout = layout_of(&result);
            if is_readable(&layout, widest_vector(&result)) {
                return Ok(Primitive::new(result));
            }
            copied(&result, layout, &spec.shape).map(Primitive::new)
        };
        results.into_iter().zip(specs).map(wrap).collect()
    }

    fn view(view: &View, x: Primitive<Self>) -> Checked<Primitive<Self>> {
        view::viewed(view, &untile(x.into_inner())).map(Primitive::new)
    }

    fn split(split: &Split, x: Primitive<Self>) -> Checked<Primitives<Self>> {
        let pieces = split::pieces(split, &untile(x.into_inner()))?;
        Ok(pieces.into_iter().map(Primitive::new).collect())
    }

    fn splits_at_once(split: &Split) -> bool {
        split.spans().len() >= split::MANY_PIECES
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

/// The results of a call that is made of Burn's matrix products.
fn compose(call: &Call, inputs: &[CubeTensor], outputs: &[Spec]) -> Checked<Vec<CubeTensor>> {
    let first = &inputs[0];
    for output in outputs {
        buffer_size(&first.client, output)?;
    }
    if inputs.iter().any(|x| layout_of(x).is_empty()) {
        return outputs.iter().map(|output| weighted_sum(first, &[], output)).collect();
    }
    match call {
        Call::Matmul(call) => Ok(vec![matmul::multiply(call, first, &inputs[1], inputs.get(2))?]),
        Call::Attention(call) => Ok(vec![attention::forward(call, inputs)?]),
        Call::AttentionBackward(call) => attention::backward(call, inputs),
        _ => unreachable!("{} has a kernel of ours", call.name()),
    }
}
