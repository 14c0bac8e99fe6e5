//! What the CPU backends share: lending their buffers to the kernels, and taking the results.

use burn::backend::BackendTensor;
use burn_aten_ops::{
    cpu::{self, Fresh, Produced, Source},
    plan::{Call, Checked, Layout},
};
use burn_backend::{Backend, DType, TensorMetadata};
use smallvec::SmallVec;

use crate::{
    dtype,
    extension::{Primitive, Primitives},
};

/// A tensor in host memory.
pub(crate) trait CpuTensor: TensorMetadata {
    fn strided(&self) -> Layout;

    /// Its elements, which are writable if that is `wanted` and no other tensor can see them.
    fn lend(&mut self, wanted: bool) -> Source<'_>;

    /// Takes over a kernel's buffer.
    fn adopt(fresh: Fresh, dtype: DType) -> Checked<Self>;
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
        let wanted = call.can_overwrite();
        let sources: Vec<Source<'_>> =
            inputs.iter_mut().map(|input| T::lend(input.inner_mut(), wanted)).collect();
        let target = match out.as_mut().map(|out| T::lend(out.inner_mut(), true)) {
            Some(Source::Unique(target)) => Some(target),
            _ => None,
        };
        cpu::run(call, &sources, target)?
    };
    // Only the first output is ever written over a tensor, so no index is used after a removal.
    let mut take = |produced: Produced| match produced {
        Produced::Fresh(fresh) => {
            let dtype = dtype::like(fresh.dtype(), dtypes.iter().copied());
            T::adopt(fresh, dtype).map(Primitive::<B>::new)
        }
        Produced::Input(index) => Ok(inputs.swap_remove(index)),
        Produced::Out => Ok(out.take().expect("a kernel writes only to an `out` that it was lent")),
    };
    let mut outputs = Vec::with_capacity(produced.len());
    for produced in produced {
        outputs.push(take(produced)?);
    }
    Ok(outputs)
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
