//! Both ends of a remote device. The work travels in the scalars of a custom operation.

use std::{
    collections::HashMap,
    sync::{LazyLock, Mutex, PoisonError},
};

use burn::backend::{Dispatch, DispatchDevice};
use burn_aten_ops::{
    DType, ErrorKind,
    plan::{Call, Checked, Layout, View},
};
use burn_backend::{Backend, DeviceId, DeviceOps};
use burn_ir::{BackendIr, CustomOpIr, HandleContainer, OperationIr, ScalarIr};
use burn_router::{BackendRouter, RouterChannel, RouterClient, RouterTensor};

pub(crate) use super::custom_op::CUSTOM_OP;
use super::work::Work;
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
        send::<R>(&Work::Call(call.clone()), inputs)
    }

    fn view(view: &View, x: Primitive<Self>) -> Checked<Primitive<Self>> {
        Ok(send::<R>(&Work::View(view.clone()), vec![x])?.remove(0))
    }

    fn layout(_: &Primitive<Self>) -> Option<Layout> {
        None
    }
}

fn send<R: RouterChannel>(
    work: &Work,
    inputs: Primitives<BackendRouter<R>>,
) -> Checked<Primitives<BackendRouter<R>>> {
    let first: &RouterTensor<R::Client> = inputs[0].inner();
    let client = first.client.clone();
    let outputs = work.outputs(&inputs)?;
    let op = work.describe::<BackendRouter<R>, RouterTensor<R::Client>>(
        inputs,
        outputs,
        RouterTensor::into_ir,
        || client.create_empty_handle(),
    );
    let outputs = client.register(OperationIr::Custom(op));
    Ok(outputs.into_iter().map(Primitive::<BackendRouter<R>>::new).collect())
}

/// The server's handler for [`CUSTOM_OP`].
///
/// # Panics
/// If the operation is malformed or the backend refuses it. A handler has no other way to fail,
/// and the server then ends the connection of that client alone.
pub(crate) fn execute<B: AtenBackend + BackendIr>(
    handles: &mut HandleContainer<B::Handle>,
    op: &CustomOpIr,
    _device: &B::Device,
) {
    if let Err(refusal) = decode(&op.scalars).and_then(|work| work.execute::<B>(op, handles)) {
        panic!("{CUSTOM_OP}: {refusal}");
    }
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

/// MessagePack, eight bytes to a scalar. A message knows its own end, so padding does no harm.
pub(super) fn encode(work: &Work) -> Vec<ScalarIr> {
    let mut bytes = rmp_serde::to_vec(work).expect("plain data always has an encoding");
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes.as_chunks::<8>().0.iter().map(|&word| ScalarIr::UInt(u64::from_le_bytes(word))).collect()
}

fn decode(scalars: &[ScalarIr]) -> Checked<Work> {
    let refuse = |found: String| ErrorKind::invalid("scalars", "an encoded call or view", found);
    let word = |scalar: &ScalarIr| match scalar {
        ScalarIr::UInt(word) => Ok(word.to_le_bytes()),
        other => Err(refuse(format!("{other:?}"))),
    };
    let words = scalars.iter().map(word).collect::<Checked<Vec<_>>>()?;
    rmp_serde::from_slice(words.as_flattened())
        .map_err(|error| refuse(format!("malformed ({error})")))
}

#[cfg(test)]
mod released;

#[cfg(test)]
mod tests {
    use burn_aten_ops::plan::{DimSet, Span};

    use smallvec::smallvec;

    use super::*;

    #[test]
    fn work_survives_the_wire() {
        let norm = |p| Work::Call(Call::Norm { dims: DimSet::one(15), p, dtype: DType::BF16 });
        let span = Span { start: usize::MAX, len: 2, step: 1 << 40 };
        let slice = Work::View(View::Slice(smallvec![span; 16]));
        for work in [norm(f64::NEG_INFINITY), norm(0.1), Work::Call(Call::Copy), slice] {
            let received = decode(&encode(&work)).unwrap();
            assert_eq!(format!("{received:?}"), format!("{work:?}"));
        }
    }

    #[test]
    fn malformed_scalars_are_refused() {
        let whole = encode(&Work::View(View::Reshape(smallvec![1 << 40; 4])));
        for end in 0..whole.len() {
            assert!(decode(&whole[..end]).is_err(), "cut to {end} scalars");
        }
        assert!(decode(&[ScalarIr::Float(1.0)]).is_err());
        assert!(decode(&[ScalarIr::UInt(u64::MAX); 4]).is_err());
    }
}
