//! Fusion: the work joins the stream as a custom operation, and the inner backend runs it.
//!
//! Views do too. Burn's own would choose between new strides and a copy by Burn's rules and copy
//! with Burn's kernels, and the stream has no layout by which to tell when that comes to the same.

use std::marker::PhantomData;

use burn_aten_ops::plan::{Call, Checked, Layout, View};
use burn_backend::{ExecutionError, StreamId};
use burn_fusion::{Fusion, FusionBackend, FusionRuntime, FusionTensor, stream::Operation};
use burn_ir::{CustomOpIr, HandleContainer, OperationIr};

use super::work::Work;
use crate::extension::{AtenBackend, Primitive, Primitives};

impl<B: FusionBackend + AtenBackend> AtenBackend for Fusion<B> {
    /// `out` is dropped, which returns its buffer to the device's pool.
    fn call(
        call: &Call,
        inputs: Primitives<Self>,
        _out: Option<Primitive<Self>>,
    ) -> Checked<Primitives<Self>> {
        queue::<B>(Work::Call(call.clone()), inputs)
    }

    fn view(view: &View, x: Primitive<Self>) -> Checked<Primitive<Self>> {
        Ok(queue::<B>(Work::View(view.clone()), vec![x])?.remove(0))
    }

    fn layout(_: &Primitive<Self>) -> Option<Layout> {
        None
    }
}

fn queue<B: FusionBackend + AtenBackend>(
    work: Work,
    inputs: Primitives<Fusion<B>>,
) -> Checked<Primitives<Fusion<B>>> {
    let first: &FusionTensor<B::FusionRuntime> = inputs[0].inner();
    let client = first.client.clone();
    let op = work.describe::<Fusion<B>, FusionTensor<B::FusionRuntime>>(
        inputs,
        FusionTensor::into_ir,
        || client.create_empty_handle(),
    )?;
    let description = OperationIr::Custom(op.clone());
    let queued = Queued::<B> { work, op, backend: PhantomData };
    let outputs = client.register(StreamId::current(), description, queued);
    Ok(outputs.into_iter().map(Primitive::<Fusion<B>>::new).collect())
}

#[derive(Debug)]
struct Queued<B> {
    work: Work,
    op: CustomOpIr,
    backend: PhantomData<B>,
}

impl<B: FusionBackend + AtenBackend> Operation<B::FusionRuntime> for Queued<B> {
    fn execute(
        &self,
        handles: &mut HandleContainer<<B::FusionRuntime as FusionRuntime>::FusionHandle>,
    ) -> Result<(), ExecutionError> {
        self.work
            .execute::<B>(&self.op, handles)
            .map_err(|refusal| ExecutionError::with_context(format!("{:?}: {refusal}", self.work)))
    }
}
