//! Buffers for outputs, which are never zeroed.

use std::{alloc, cell::Cell, mem::ManuallyDrop};

use ndarray::{ArrayD, IxDyn, ShapeBuilder};

use super::{
    Input, Output,
    pool::{self, Allocation, Lease},
};
use crate::{
    Checked, DType, Element, ErrorKind,
    shape::{Layout, check_shape},
};

/// Where new buffers come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// The allocator, so that each can become a `Vec`.
    Heap,
    /// The [`pool`], for those that are large. See [`Buffer::into_lease`].
    Pool,
}

#[derive(Debug)]
enum Storage {
    Owned(Allocation),
    Leased(Lease),
}

/// A new tensor: dense, with positive strides and no offset. Reading it before every element is
/// written is a panic.
#[derive(Debug)]
pub struct Buffer {
    storage: Storage,
    dtype: DType,
    layout: Layout,
    /// How many elements are yet to be written.
    unwritten: Cell<usize>,
}

impl Buffer {
    /// Room for a dense `layout`.
    pub(super) fn new(dtype: DType, layout: Layout, memory: Memory) -> Checked<Self> {
        let align = match dtype.size() {
            1 => align_of::<u8>(),
            2 => align_of::<u16>(),
            4 => align_of::<u32>(),
            _ => align_of::<u64>(),
        };
        let storage = layout.len().checked_mul(dtype.size()).and_then(|bytes| {
            if memory == Memory::Pool && bytes >= pool::SMALLEST {
                return Lease::new(bytes).map(Storage::Leased);
            }
            Allocation::new(alloc::Layout::from_size_align(bytes, align).ok()?).map(Storage::Owned)
        });
        let storage = storage.ok_or_else(|| ErrorKind::OutOfMemory {
            bytes: layout.len() as u128 * dtype.size() as u128,
        })?;
        Ok(Self { storage, dtype, unwritten: Cell::new(layout.len()), layout })
    }

    /// Room for a row-major tensor, for a kernel's own use.
    pub fn scratch(dtype: DType, shape: &[usize]) -> Checked<Self> {
        check_shape(shape)?;
        Self::new(dtype, Layout::contiguous(shape), Memory::Pool)
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The shape, and the order of the dims in memory.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// All of it, to be written.
    pub fn output(&mut self) -> Output<'_> {
        // SAFETY: `self` is borrowed mutably, and only a kernel can read an output.
        unsafe { Output::counted(self.elements(), &self.unwritten) }
    }

    /// All of it, to be read.
    pub fn input(&self) -> Input<'_> {
        assert!(self.is_written(), "a buffer must be written before it is read");
        // SAFETY: every element is written.
        unsafe { self.elements() }
    }

    pub(super) fn is_written(&self) -> bool {
        self.unwritten.get() == 0
    }

    /// # Safety
    /// No element may be read before it is written.
    unsafe fn elements(&self) -> Input<'_> {
        let start = match &self.storage {
            Storage::Owned(allocation) => allocation.start,
            Storage::Leased(lease) => lease.start(),
        };
        // SAFETY: a dense layout covers exactly the memory that was asked for it.
        unsafe { Input::from_raw(start.as_ptr(), self.dtype, self.layout.clone()) }
    }

    /// Whether its memory is the pool's.
    pub fn is_leased(&self) -> bool {
        matches!(self.storage, Storage::Leased(_))
    }

    /// The bytes of a buffer that [`is_leased`](Self::is_leased), all of them written.
    pub fn into_lease(self) -> Lease {
        assert!(self.is_written(), "a buffer must be written before it is read");
        let Storage::Leased(lease) = self.storage else { panic!("the buffer is not the pool's") };
        lease
    }

    /// The elements in memory order, or their bits, without a copy.
    ///
    /// # Panics
    /// If `T` is not of the dtype's size, or the buffer [`is_leased`](Self::is_leased).
    pub fn into_vec<T: Element>(self) -> Vec<T> {
        assert!(self.is_written(), "a buffer must be written before it is read");
        let Storage::Owned(allocation) = self.storage else { panic!("the buffer is the pool's") };
        let (len, dtype) = (self.layout.len(), self.dtype);
        let memory = alloc::Layout::array::<T>(len);
        assert_eq!(memory, Ok(allocation.memory), "{} is not {dtype}", T::DTYPE);
        let start = ManuallyDrop::new(allocation).start.as_ptr();
        if T::DTYPE == DType::Bool {
            // SAFETY: the buffer holds `len` written bytes.
            let bytes = unsafe { std::slice::from_raw_parts(start, len) };
            assert!(bytes.iter().fold(0, |bits, byte| bits | byte) < 2, "a bool is 0 or 1");
        }
        // SAFETY: the memory was allocated as `[T; len]`, and is written. Only bool has bit
        // patterns that are no value.
        unsafe { Vec::from_raw_parts(start.cast(), len, len) }
    }

    /// The elements as an array, without a copy.
    pub fn into_array<T: Element>(self) -> ArrayD<T> {
        let Layout { shape, strides, .. } = self.layout();
        let (shape, empty) = (IxDyn(shape), shape.contains(&0));
        let mut steps = shape.clone();
        for (dim, &stride) in strides.iter().enumerate() {
            steps[dim] = if empty { 0 } else { stride as usize };
        }
        ArrayD::from_shape_vec(shape.strides(steps), self.into_vec()).expect("the layout is dense")
    }
}
