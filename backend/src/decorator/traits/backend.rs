//! Devices, memory, profiling, graphs and handles: all `B`'s.

use std::any::Any;

use burn_backend::{
    Backend, BackendGraph, BackendTypes, DType, DTypeUsageSet, DeviceOps, ExecutionError, IntDType,
    MemoryPoolUsage, ProfileDuration, ProfileOptions, ProfileToken, SlicedPoolReport, TensorData,
    TensorMetadata,
    ops::{TransactionOps, TransactionPrimitive, TransactionPrimitiveData},
    tensor::{BoolTensor, Device, FloatTensor, IntTensor, QuantizedTensor},
};
use burn_ir::{BackendIr, HandleKind, TensorHandle};

use crate::{decorator::Aten, extension::AtenBackend};

type Outcome<T> = Result<T, ExecutionError>;

impl<B: AtenBackend> BackendTypes for Aten<B> {
    type Device = Device<B>;
    type FloatTensorPrimitive = FloatTensor<B>;
    type IntTensorPrimitive = IntTensor<B>;
    type BoolTensorPrimitive = BoolTensor<B>;
    type QuantizedTensorPrimitive = QuantizedTensor<B>;
    type GraphPrimitive = BackendGraph<B>;
}

impl<B: AtenBackend> Backend for Aten<B> {
    delegate! {
        ad_enabled(device: &Device<B>) -> bool;
        device_count(type_id: u16) -> usize;
        dtype_usage(device: &Device<B>, dtype: DType) -> DTypeUsageSet;
        supports_dtype(device: &Device<B>, dtype: DType) -> bool;
        seed(device: &Device<B>, seed: u64);
        flush(device: &Device<B>) -> Outcome<()>;
        sync(device: &Device<B>) -> Outcome<()>;
        memory_cleanup(device: &Device<B>);
        memory_pool_report(device: &Device<B>) -> Option<Vec<SlicedPoolReport>>;
        memory_pool_usage(device: &Device<B>) -> Option<MemoryPoolUsage>;
        profile_start(device: &Device<B>) -> Outcome<Option<ProfileToken>>;
        profile_end(device: &Device<B>, token: ProfileToken, options: ProfileOptions)
            -> Outcome<ProfileDuration>;
        profile_abandon(device: &Device<B>, token: ProfileToken);
        graph_prepare(device: &Device<B>) -> Outcome<()>;
        graph_start_capture(device: &Device<B>) -> Outcome<()>;
        graph_stop_capture(device: &Device<B>) -> Outcome<BackendGraph<B>>;
    }

    fn name(device: &Device<B>) -> String {
        format!("aten<{}>", B::name(device))
    }

    fn memory_persistent_allocations<O: Send, I: Send, F: Fn(I) -> O + Send>(
        device: &Device<B>,
        input: I,
        func: F,
    ) -> O {
        B::memory_persistent_allocations(device, input, func)
    }

    fn profile<O: Send + 'static>(
        device: &Device<B>,
        options: ProfileOptions,
        func: impl FnOnce() -> O + Send,
    ) -> Outcome<(O, ProfileDuration)> {
        B::profile(device, options, func)
    }

    unsafe fn graph_replay(device: &Device<B>, graph: &BackendGraph<B>) -> Outcome<()> {
        // SAFETY: the graph is `B`'s own, and our caller upholds the same contract.
        unsafe { B::graph_replay(device, graph) }
    }

    fn staging<'a, I>(data: I, device: &Device<B>)
    where
        I: Iterator<Item = &'a mut TensorData>,
    {
        B::staging(data, device);
    }
}

impl<B: AtenBackend + BackendIr> BackendIr for Aten<B> {
    type Handle = B::Handle;

    delegate! {
        float_tensor(handle: TensorHandle<B::Handle>) -> FloatTensor<B>;
        quantized_tensor(handle: TensorHandle<B::Handle>) -> QuantizedTensor<B>;
        float_tensor_handle(x: FloatTensor<B>) -> B::Handle;
        int_tensor_handle(x: IntTensor<B>) -> B::Handle;
        bool_tensor_handle(x: BoolTensor<B>) -> B::Handle;
        quantized_tensor_handle(x: QuantizedTensor<B>) -> B::Handle;
    }

    // Burn's server tells a tensor's kind from its dtype when it takes one in or gives one out. So
    // bools that a client has labelled `U8` are stored, or asked for, as the other kind.

    fn int_tensor(handle: TensorHandle<B::Handle>) -> IntTensor<B> {
        match kind::<B>(&handle.handle) {
            Some(HandleKind::Bool(x)) => B::bool_into_int(x.clone(), IntDType::U8),
            _ => B::int_tensor(handle),
        }
    }

    fn bool_tensor(handle: TensorHandle<B::Handle>) -> BoolTensor<B> {
        match kind::<B>(&handle.handle) {
            Some(HandleKind::Int(x)) => {
                B::int_not_equal_elem(x.clone(), 0.into(), x.device().defaults().bool_dtype)
            }
            _ => B::bool_tensor(handle),
        }
    }
}

/// The handle, if it is one that knows its kind, as those of the CPU backends are.
fn kind<B: BackendIr>(handle: &B::Handle) -> Option<&HandleKind<B>> {
    (handle as &dyn Any).downcast_ref()
}

impl<B: AtenBackend> TransactionOps<Self> for Aten<B> {
    fn tr_execute(
        reads: TransactionPrimitive<Self>,
    ) -> impl Future<Output = Outcome<TransactionPrimitiveData>> + Send {
        let TransactionPrimitive { read_floats, read_qfloats, read_ints, read_bools, .. } = reads;
        let reads =
            TransactionPrimitive::<B>::new(read_floats, read_qfloats, read_ints, read_bools);
        inner!(tr_execute(reads))
    }
}
