//! Both ends of a remote device. A call or a view travels in the scalars of a custom operation.

pub(super) mod wire;

use std::{
    collections::{HashMap, HashSet},
    sync::{LazyLock, Mutex, PoisonError},
};

use burn::backend::{Dispatch, DispatchDevice};
use burn_aten_ops::{
    Checked, DType, ErrorKind,
    operator::{Call, Operation},
    operators::copy::RowMajorCopy,
    shape::{Layout, View},
};
use burn_backend::{Backend, DeviceId, DeviceOps, IntDType, Shape, ops::IntTensorOps, read_sync};
use burn_ir::{BackendIr, CustomOpIr, HandleContainer, OperationIr, TensorIr, TensorStatus};
use burn_router::{BackendRouter, RouterChannel, RouterClient, RouterTensor};

use self::wire::Message;
use super::custom_op;
pub(crate) use super::custom_op::CUSTOM_OP;
use crate::{
    dispatch, dtype,
    extension::{AtenBackend, Primitive, Primitives},
};

impl<R: RouterChannel> AtenBackend for BackendRouter<R> {
    /// `out` is dropped, which frees it on the server.
    fn call(
        call: &Call,
        inputs: Primitives<Self>,
        _out: Option<Primitive<Self>>,
    ) -> Checked<Primitives<Self>> {
        if !wire::FIRST_RELEASE.contains(&call.variant()) {
            require_call::<R>(&inputs[0].device(), call)?;
        }
        send::<R>(&Operation::Call(call.clone()), inputs, None)
    }

    fn view(view: &View, x: Primitive<Self>) -> Checked<Primitive<Self>> {
        Ok(send::<R>(&Operation::View(view.clone()), vec![x], None)?.remove(0))
    }

    fn layout(_: &Primitive<Self>) -> Option<Layout> {
        None
    }
}

/// A `question` about a call goes along with the operation: see [`wire`].
fn send<R: RouterChannel>(
    operation: &Operation,
    inputs: Primitives<BackendRouter<R>>,
    question: Option<&Call>,
) -> Checked<Primitives<BackendRouter<R>>> {
    let first: &RouterTensor<R::Client> = inputs[0].inner();
    let client = first.client.clone();
    let outputs = custom_op::outputs(operation, &inputs)?;
    let mut op = custom_op::describe::<BackendRouter<R>, RouterTensor<R::Client>>(
        operation,
        inputs,
        outputs,
        RouterTensor::into_ir,
        || client.create_empty_handle(),
    );
    if let Some(call) = question {
        op.scalars = wire::question(call.variant());
    }
    let outputs = client.register(OperationIr::Custom(op));
    Ok(outputs.into_iter().map(Primitive::<BackendRouter<R>>::new).collect())
}

/// Refuses a call that the server lacks. Sent all the same, it would end the connection to a server
/// of the first release, and the client would not learn why. A server that has the call is asked once.
fn require_call<R: RouterChannel>(device: &R::Device, call: &Call) -> Checked<()> {
    static KNOWN: LazyLock<Mutex<HashSet<(DeviceId, &str)>>> = LazyLock::new(Mutex::default);
    let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (device.id(), call.variant());
    if known().contains(&key) {
        return Ok(());
    }
    let answer = dispatch::guarded(|| {
        let zero = BackendRouter::<R>::int_zeros(Shape::new([1]), device, IntDType::I32);
        let copy = Operation::Call(RowMajorCopy.into());
        let answer = send::<R>(&copy, vec![Primitive::Int(zero)], Some(call))?.remove(0);
        let data = read_sync(BackendRouter::<R>::int_into_data(answer.into_inner()));
        data.map_err(|cause| ErrorKind::Device { reason: cause.to_string() })
    })?;
    if answer.iter::<i32>().eq([0]) {
        let reason = format!(
            "the server does not know the call {}: upgrade its burn-aten to this client's",
            call.name()
        );
        return Err(ErrorKind::Device { reason });
    }
    known().insert(key);
    Ok(())
}

/// The server's handler for [`CUSTOM_OP`].
///
/// # Panics
/// If the operation is malformed or the backend refuses it. A handler has no other way to fail.
/// Our server gives the message to whoever reads the results.
pub(crate) fn execute<B: AtenBackend + BackendIr>(
    handles: &mut HandleContainer<B::Handle>,
    op: &CustomOpIr,
    _device: &B::Device,
) {
    if let Err(refusal) = answer::<B>(handles, op) {
        panic!("{CUSTOM_OP}: {refusal}");
    }
}

/// Whether `op` is one of our views.
pub(crate) fn is_view(op: &CustomOpIr) -> bool {
    op.id == CUSTOM_OP && matches!(wire::decode(&op.scalars), Ok(Message::Run(Operation::View(_))))
}

fn answer<B: AtenBackend + BackendIr>(
    handles: &mut HandleContainer<B::Handle>,
    op: &CustomOpIr,
) -> Checked<()> {
    let variant = match wire::decode(&op.scalars)? {
        Message::Run(operation) => return custom_op::execute::<B>(&operation, op, handles),
        Message::Question(variant) => variant,
    };
    custom_op::execute::<B>(&Operation::Call(RowMajorCopy.into()), op, handles)?;
    let copy = &op.outputs[0];
    if Call::VARIANTS.contains(&variant.as_str()) && copy.dtype.is_int() {
        let copy = TensorIr { status: TensorStatus::ReadWrite, ..copy.clone() };
        let one = B::int_add_scalar(handles.get_int_tensor::<B>(&copy), 1.into());
        handles.register_int_tensor::<B>(&copy.id, one);
    }
    Ok(())
}

/// Whether a remote device has `dtype`. The server is asked once.
pub(crate) fn supports_dtype(device: &DispatchDevice, dtype: DType) -> Checked<bool> {
    static ANSWERS: LazyLock<Mutex<HashMap<(DeviceId, DType), bool>>> =
        LazyLock::new(Mutex::default);
    let answers = || ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (device.id(), dtype);
    if let Some(&known) = answers().get(&key) {
        return Ok(known);
    }
    // The lock is not held here, so that a slow server delays only its own clients.
    let answer = dispatch::guarded(|| Ok(Dispatch::supports_dtype(device, dtype::to_burn(dtype))))?;
    answers().insert(key, answer);
    Ok(answer)
}
