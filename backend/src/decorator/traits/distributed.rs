//! Collectives: all `B`'s.

use burn_backend::{
    DeviceId,
    distributed::{
        CollectiveTensor, DistributedConfig, DistributedOps, DistributedParams, ReduceOperation,
        TensorRef,
    },
    tensor::{Device, FloatTensor},
};

use crate::{decorator::Aten, extension::AtenBackend};

impl<B: AtenBackend> DistributedOps<Self> for Aten<B> {
    delegate! {
        start_communication_server(devices: &[Device<B>], config: DistributedConfig);
        close_communication_server(device: &Device<B>);
        register_sync_parameters(device: &Device<B>, parameters: Vec<DistributedParams>);
        submit_sync_collective(device: &Device<B>);
        sync_collective(device: &Device<B>);
    }

    fn submit_gradient_sync(x: TensorRef<Self>, parameters: DistributedParams) {
        B::submit_gradient_sync(TensorRef::<B>(x.0), parameters);
    }

    fn all_reduce(
        x: FloatTensor<B>,
        operation: ReduceOperation,
        devices: Vec<DeviceId>,
    ) -> CollectiveTensor<Self> {
        let pending = inner!(all_reduce(x, operation, devices));
        // SAFETY: the tensor is wrapped again unread, and resolving that wrapper waits for `B`.
        CollectiveTensor::new(unsafe { pending.assume_resolved() })
    }

    unsafe fn comm_device(x: &TensorRef<Self>) -> Device<B> {
        // SAFETY: the same pointer under the same contract.
        unsafe { B::comm_device(&TensorRef::<B>(x.0)) }
    }

    unsafe fn float_from_ref(x: &TensorRef<Self>) -> FloatTensor<B> {
        // SAFETY: the same pointer under the same contract.
        unsafe { B::float_from_ref(&TensorRef::<B>(x.0)) }
    }
}
