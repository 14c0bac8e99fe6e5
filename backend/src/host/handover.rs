//! Moves tensors between a device and its decorated form without a copy.
//!
//! The tensor waits on a tray that the client and the server share, since they are one process.
//! Only its number there travels, in a custom operation.

use std::{
    collections::HashMap,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use burn::{
    backend::{DispatchAutodiffContext, DispatchDevice, DispatchTensor, Remote},
    tensor::{Device, Tensor, kind},
};
use burn_aten_ops::{Checked, ErrorKind};
use burn_backend::{DType, TensorData, TensorMetadata, ops::IntTensorOps, read_sync};
use burn_ir::{CustomOpIr, ScalarIr, TensorIr};
use burn_remote::CustomOpClient;

use super::graph::Graph;
use crate::{Kind, dispatch, dtype, extension::Primitive};

/// With no input, it gives the tensor on the tray. With one, it puts that on the tray, and gives a
/// receipt, which is read to wait for it.
pub const HANDOVER: &str = "burn_aten::handover";

#[derive(Debug, Default)]
pub struct Tray {
    tensors: Mutex<HashMap<u64, DispatchTensor>>,
    count: AtomicU64,
}

impl Tray {
    fn tensors(&self) -> MutexGuard<'_, HashMap<u64, DispatchTensor>> {
        self.tensors.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn move_in<const D: usize, K: Kind>(
        &self,
        x: Tensor<D, K>,
        inner: &Device,
        decorated: &Device,
    ) -> Checked<Tensor<D, K>> {
        let (x, number) = (leave(x, inner, "the inner device")?, self.count.fetch_add(1, Relaxed));
        let (shape, dtype) = (x.shape(), x.dtype());
        self.tensors().insert(number, x);
        let client = client(decorated);
        let output = TensorIr::uninit(client.create_empty_handle(), shape, dtype);
        let op = CustomOpIr::with_scalars(HANDOVER, &[], &[output], vec![ScalarIr::UInt(number)]);
        let y = Primitive::<Remote>::new(client.register(op).remove(0));
        Ok(enter(dispatch::from_primitive::<Remote>(y), decorated))
    }

    pub fn move_out<const D: usize, K: Kind>(
        &self,
        x: Tensor<D, K>,
        decorated: &Device,
        inner: &Device,
    ) -> Checked<Tensor<D, K>> {
        let x = dispatch::into_primitive::<Remote>(leave(x, decorated, "the decorated device")?)?;
        let (client, number) = (client(decorated), self.count.fetch_add(1, Relaxed));
        let receipt = TensorIr::uninit(client.create_empty_handle(), [1].into(), DType::I32);
        let (inputs, scalars) = ([x.into_inner().into_ir()], vec![ScalarIr::UInt(number)]);
        let op = CustomOpIr::with_scalars(HANDOVER, &inputs, &[receipt], scalars);
        read_sync(Remote::int_into_data(client.register(op).remove(0)))
            .map_err(|cause| ErrorKind::Device { reason: cause.reason().to_owned() })?;
        let y = self.tensors().remove(&number).expect("a receipt follows its tensor");
        Ok(enter(y, inner))
    }

    /// The server's half.
    pub fn answer(&self, op: &CustomOpIr, graph: &mut Graph) {
        let ([output], &[ScalarIr::UInt(number)]) = (&op.outputs[..], &op.scalars[..]) else {
            return;
        };
        match op.inputs.first() {
            None => {
                let x = self.tensors().remove(&number);
                graph.adopt(output.id, x.ok_or_else(|| "no tensor was handed over".into()));
            }
            Some(input) => {
                let receipt = graph.value(input).map(|x| {
                    self.tensors().insert(number, x);
                    TensorData::from([0i32])
                });
                graph.upload(output.id, receipt);
            }
        }
    }
}

fn client(decorated: &Device) -> CustomOpClient {
    match decorated.clone().without_autodiff().as_dispatch() {
        DispatchDevice::Remote(device) => CustomOpClient::new(device),
        _ => unreachable!("a decorated device is a remote one"),
    }
}

/// `x` without autodiff, if it is on `device`.
fn leave<const D: usize, K: Kind>(
    x: Tensor<D, K>,
    device: &Device,
    which: &str,
) -> Checked<DispatchTensor> {
    let found = x.device().without_autodiff();
    if found != device.clone().without_autodiff() {
        return Err(ErrorKind::invalid(
            "the tensor",
            format!("on {which}"),
            format!("on {found:?}"),
        ));
    }
    dtype::from_burn(x.dtype())?;
    let x = dispatch::without_autodiff(x.into_dispatch());
    if matches!(K::KIND, kind::Kind::Bool) { dispatch::labelled_bool(x) } else { Ok(x) }
}

/// `x` with the autodiff settings of `device`.
fn enter<const D: usize, K: Kind>(x: DispatchTensor, device: &Device) -> Tensor<D, K> {
    let context = match device.as_dispatch() {
        #[cfg(feature = "autodiff")]
        DispatchDevice::Autodiff(device) => {
            DispatchAutodiffContext::Enabled(device.gradient_checkpointing_strategy())
        }
        _ => DispatchAutodiffContext::Disabled,
    };
    Tensor::from_dispatch(dispatch::into_context(x, context))
}
