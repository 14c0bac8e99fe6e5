//! What the CPU backends share: lending their buffers to the kernels, and taking the results.

use burn::backend::BackendTensor;
use burn_aten_ops::{
    Checked,
    cpu::{self, Buffer, Memory, Produced, Source},
    operator::Call,
    shape::Layout,
};
use burn_backend::{Backend, DType, TensorMetadata};
use smallvec::SmallVec;

use crate::{
    dtype,
    extension::{Primitive, Primitives},
};

/// A tensor in host memory.
pub(crate) trait CpuTensor: TensorMetadata {
    /// Where its buffers may come from.
    const MEMORY: Memory;

    fn strided(&self) -> Layout;

    /// Its elements, which are writable if that is `wanted` and no other tensor can see them.
    fn lend(&mut self, wanted: bool) -> Source<'_>;

    /// Takes over a kernel's buffer.
    fn adopt(buffer: Buffer, dtype: DType) -> Checked<Self>;
}

pub(super) fn call<B, T>(
    call: &Call,
    mut inputs: Primitives<B>,
    mut out: Option<Primitive<B>>,
) -> Checked<Primitives<B>>
where
    B: Backend<FloatTensorPrimitive = T, IntTensorPrimitive = T, BoolTensorPrimitive = T>,
    T: CpuTensor,
{
    let dtypes: SmallVec<[DType; 3]> = inputs.iter().map(|input| input.dtype()).collect();
    let produced = {
        let wanted = call.placement().in_place;
        let sources: Vec<Source<'_>> =
            inputs.iter_mut().map(|input| T::lend(input.inner_mut(), wanted)).collect();
        let target = match out.as_mut().map(|out| T::lend(out.inner_mut(), true)) {
            Some(Source::Unique(target)) => Some(target),
            _ => None,
        };
        cpu::run_in(T::MEMORY, call, &sources, target)?
    };
    // The outputs take the inputs' place in the list. Only the first is ever written over a tensor.
    let mut tensors = inputs;
    match produced.first() {
        Some(&Produced::Input(index)) => {
            tensors.drain(..index);
            tensors.truncate(1);
        }
        _ => tensors.clear(),
    }
    for produced in produced {
        match produced {
            Produced::Fresh(buffer) => {
                let dtype = dtype::like(buffer.dtype(), dtypes.iter().copied());
                tensors.push(Primitive::<B>::new(T::adopt(buffer, dtype)?));
            }
            Produced::Out => tensors.extend(out.take()),
            Produced::Input(_) => {}
        }
    }
    Ok(tensors)
}

/// The layout of a tensor that Burn still wraps, read without taking another handle to it.
pub(crate) fn layout<B, T>(tensor: &BackendTensor<B>) -> Option<Layout>
where
    B: Backend<FloatTensorPrimitive = T, IntTensorPrimitive = T, BoolTensorPrimitive = T>,
    T: CpuTensor,
{
    match tensor {
        BackendTensor::Float(x) | BackendTensor::Int(x) | BackendTensor::Bool(x) => {
            Some(T::strided(x))
        }
        #[cfg(feature = "autodiff")]
        BackendTensor::Autodiff(x) => Some(T::strided(x.primitive())),
        _ => None,
    }
}
