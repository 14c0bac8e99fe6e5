//! Flex, whose tensors take any layout: a view is new strides on the same buffer.

use std::mem::MaybeUninit;

use burn_aten_ops::{
    Checked,
    cpu::{Buffer, Input, Memory, Output, Source, pool::Lease},
    operator::Call,
    operators::copy::RowMajorCopy,
    shape::{Layout, View},
};
use burn_backend::{BoolStore, Bytes, DType, Shape, bf16, f16};
use burn_flex::{Flex, FlexTensor};
use burn_std::{AccessError, AccessPolicy, AllocationController, AllocationProperty};
use bytemuck::cast_slice_mut;

use super::cpu::{self, CpuTensor};
use crate::{
    dtype,
    extension::{AtenBackend, Primitive, Primitives},
};

impl AtenBackend for Flex {
    const IS_CPU: bool = true;

    fn call(
        call: &Call,
        inputs: Primitives<Self>,
        out: Option<Primitive<Self>>,
    ) -> Checked<Primitives<Self>> {
        cpu::call::<Self, FlexTensor>(call, inputs, out)
    }

    fn view(view: &View, x: Primitive<Self>) -> Checked<Primitive<Self>> {
        let before = x.inner().strided();
        let (x, after) = match before.viewed(view) {
            Some(after) => (x, after),
            None => {
                let copy = Self::call(&RowMajorCopy.into(), vec![x], None)?.remove(0);
                (copy, Layout::contiguous(&view.shape(&before.shape)))
            }
        };
        Ok(Primitive::<Self>::new(x.into_inner().with_layout(to_flex(&after))))
    }

    fn layout(x: &Primitive<Self>) -> Option<Layout> {
        Some(x.inner().strided())
    }

    /// Its `select`, `gather` and masks give `U8`. The bytes are right, so nothing is copied.
    fn labelled_bool(x: FlexTensor) -> FlexTensor {
        match x.dtype() {
            DType::U8 => {
                let dtype = DType::Bool(BoolStore::Native);
                FlexTensor::from_arc(x.data_arc(), x.layout().clone(), dtype)
            }
            _ => x,
        }
    }
}

impl CpuTensor for FlexTensor {
    const MEMORY: Memory = Memory::Pool;

    fn strided(&self) -> Layout {
        let layout = self.layout();
        Layout::new(layout.shape(), layout.strides(), layout.start_offset())
    }

    fn lend(&mut self, wanted: bool) -> Source<'_> {
        let (layout, stored) = (self.strided(), self.dtype());
        let (dtype, writable) = (dtype::of(stored), wanted && self.is_unique());
        // Flex lends a buffer for writing only by its element type, and only floats are written.
        let bytes: &mut [u8] = match stored {
            DType::F64 if writable => cast_slice_mut(self.storage_mut::<f64>()),
            DType::F32 if writable => cast_slice_mut(self.storage_mut::<f32>()),
            DType::F16 if writable => cast_slice_mut(self.storage_mut::<f16>()),
            DType::BF16 if writable => cast_slice_mut(self.storage_mut::<bf16>()),
            _ => return Source::Shared(Input::new(self.bytes(), dtype, layout)),
        };
        Source::Unique(Output::new(bytes, dtype, layout))
    }

    fn adopt(buffer: Buffer, dtype: DType) -> Checked<Self> {
        let layout = to_flex(buffer.layout());
        let bytes = match buffer.dtype().size() {
            _ if buffer.is_leased() => leased(buffer),
            1 => Bytes::from_elems(buffer.into_vec::<u8>()),
            2 => Bytes::from_elems(buffer.into_vec::<u16>()),
            4 => Bytes::from_elems(buffer.into_vec::<u32>()),
            _ => Bytes::from_elems(buffer.into_vec::<u64>()),
        };
        Ok(Self::new(bytes, layout, dtype))
    }
}

/// Bytes that go back to the pool when Burn drops them.
fn leased(buffer: Buffer) -> Bytes {
    let lease = buffer.into_lease();
    let len = lease.memory().len();
    // SAFETY: every byte of a buffer's lease is written.
    unsafe { Bytes::from_controller(Box::new(Leased(lease)), len) }
}

struct Leased(Lease);

impl AllocationController for Leased {
    /// Burn gives a copy this alignment. The lease's own is greater.
    fn alloc_align(&self) -> usize {
        align_of::<u128>()
    }

    fn property(&self) -> AllocationProperty {
        AllocationProperty::Native
    }

    unsafe fn memory_mut(
        &mut self,
        _: AccessPolicy,
    ) -> Result<&mut [MaybeUninit<u8>], AccessError> {
        Ok(self.0.memory_mut())
    }

    fn memory(&self, _: AccessPolicy) -> Result<&[MaybeUninit<u8>], AccessError> {
        Ok(self.0.memory())
    }
}

fn to_flex(layout: &Layout) -> burn_flex::Layout {
    let shape = Shape::from(&layout.shape[..]);
    burn_flex::Layout::new(shape, layout.strides.to_vec(), layout.offset)
}
