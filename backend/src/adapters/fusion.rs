//! Fusion: a call joins the stream as a custom operation, and the inner backend runs it.
//!
//! Views do too. Burn's own would choose between new strides and a copy by Burn's rules and copy
//! with Burn's kernels, and the stream has no layout by which to tell when that comes to the same.

use std::marker::PhantomData;

use burn_aten_ops::{
    Checked, DType,
    operator::{Call, Operation},
    operators::attention::scores_shape,
    shape::{Layout, Spec, Split, View},
};
use burn_backend::{ExecutionError, StreamId};
use burn_fusion::{Client, Fusion, FusionBackend, FusionRuntime, FusionTensor, NoOp, stream};
use burn_ir::{CustomOpIr, HandleContainer, InitOperationIr, OperationIr};

use super::custom_op;
use crate::{
    dispatch,
    extension::{AtenBackend, Primitive, Primitives, run},
};

impl<B: FusionBackend + AtenBackend> AtenBackend for Fusion<B> {
    /// `out` is dropped, which returns its buffer to the device's pool.
    fn call(
        call: &Call,
        inputs: Primitives<Self>,
        _out: Option<Primitive<Self>>,
    ) -> Checked<Primitives<Self>> {
        queue::<B>(Operation::Call(call.clone()), inputs)
    }

    fn view(view: &View, x: Primitive<Self>) -> Checked<Primitive<Self>> {
        Ok(queue::<B>(Operation::View(view.clone()), vec![x])?.remove(0))
    }

    fn split(split: &Split, x: Primitive<Self>) -> Checked<Primitives<Self>> {
        if !B::splits_at_once(split) {
            return split.views(&x.shape()).map(|view| Self::view(&view, x.clone())).collect();
        }
        let whole: &FusionTensor<B::FusionRuntime> = x.inner();
        let client = whole.client.clone();
        run_now::<B>(vec![x], &client, |mut inputs| B::split(split, inputs.remove(0)))
    }

    fn layout(_: &Primitive<Self>) -> Option<Layout> {
        None
    }
}

fn queue<B: FusionBackend + AtenBackend>(
    operation: Operation,
    inputs: Primitives<Fusion<B>>,
) -> Checked<Primitives<Fusion<B>>> {
    let first: &FusionTensor<B::FusionRuntime> = inputs[0].inner();
    let client = first.client.clone();
    let outputs = custom_op::outputs(&operation, &inputs)?;
    let mut specs: Vec<Spec> = inputs.iter().map(Primitive::spec).chain(outputs.clone()).collect();
    specs.extend(scores(&operation, &specs));
    if B::may_refuse(client.device(), &specs) {
        return run_now::<B>(inputs, &client, |inputs| run::<B>(&operation, inputs, None));
    }
    let op = custom_op::describe::<Fusion<B>, FusionTensor<B::FusionRuntime>>(
        &operation,
        inputs,
        outputs,
        FusionTensor::into_ir,
        || client.create_empty_handle(),
    );
    let description = OperationIr::Custom(op.clone());
    let queued = Queued::<B> { operation, op, backend: PhantomData };
    let outputs = client.register(StreamId::current(), description, queued);
    Ok(outputs.into_iter().map(Primitive::<Fusion<B>>::new).collect())
}

/// The scores of attention, which a GPU holds whole. `specs` start with the accepted inputs.
fn scores(operation: &Operation, specs: &[Spec]) -> Option<Spec> {
    let (query, key) = match operation {
        Operation::Call(Call::Attention(_)) => (&specs[0], &specs[1]),
        Operation::Call(Call::AttentionBackward(_)) => (&specs[1], &specs[2]),
        _ => return None,
    };
    Some(Spec::new(&scores_shape(query, key), DType::F32))
}

/// Launches what the stream holds, and then `work`, whose refusal therefore reaches the caller.
fn run_now<B: FusionBackend + AtenBackend>(
    inputs: Primitives<Fusion<B>>,
    client: &Client<B::FusionRuntime>,
    work: impl FnOnce(Primitives<B>) -> Checked<Primitives<B>>,
) -> Checked<Primitives<Fusion<B>>> {
    let resolve = |input: Primitive<Fusion<B>>| match input {
        Primitive::Float(x) => Primitive::<B>::Float(client.resolve_tensor_float::<B>(x)),
        Primitive::Int(x) => Primitive::Int(client.resolve_tensor_int::<B>(x)),
        Primitive::Bool(x) => Primitive::Bool(client.resolve_tensor_bool::<B>(x)),
    };
    let register = |output: Primitive<B>| {
        let (shape, dtype) = (output.shape(), output.dtype());
        let handle = match output {
            Primitive::Float(x) => B::float_tensor_handle(x),
            Primitive::Int(x) => B::int_tensor_handle(x),
            Primitive::Bool(x) => B::bool_tensor_handle(x),
        };
        let init = InitOperationIr::create(shape, dtype, || client.register_tensor_handle(handle));
        client.register(StreamId::current(), OperationIr::Init(init), NoOp::<B>::new())
    };
    dispatch::guarded(|| {
        let outputs = work(inputs.into_iter().map(resolve).collect())?;
        Ok(outputs.into_iter().flat_map(register).map(Primitive::<Fusion<B>>::new).collect())
    })
}

#[derive(Debug)]
struct Queued<B> {
    operation: Operation,
    op: CustomOpIr,
    backend: PhantomData<B>,
}

impl<B: FusionBackend + AtenBackend> stream::Operation<B::FusionRuntime> for Queued<B> {
    fn execute(
        &self,
        handles: &mut HandleContainer<<B::FusionRuntime as FusionRuntime>::FusionHandle>,
    ) -> Result<(), ExecutionError> {
        custom_op::execute::<B>(&self.operation, &self.op, handles).map_err(|refusal| {
            ExecutionError::with_context(format!("{:?}: {refusal}", self.operation))
        })
    }
}
