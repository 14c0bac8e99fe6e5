//! Buffers for outputs: never zeroed, and on huge pages when they are large.

use std::{alloc, cell::Cell, mem::ManuallyDrop, ptr::NonNull};

use ndarray::{ArrayD, IxDyn, ShapeBuilder};

use super::{Input, Output};
use crate::{
    Checked, DType, Element, ErrorKind,
    shape::{Layout, check_shape},
};

/// A new tensor: dense, with positive strides and no offset. Reading it before every element is
/// written is a panic.
#[derive(Debug)]
pub struct Buffer {
    /// From the global allocator, with `memory`, unless that is empty.
    start: NonNull<u8>,
    memory: alloc::Layout,
    dtype: DType,
    layout: Layout,
    /// How many elements are yet to be written.
    unwritten: Cell<usize>,
}

// SAFETY: it owns its memory, which holds plain data.
unsafe impl Send for Buffer {}

impl Buffer {
    /// Room for a dense `layout`.
    pub(super) fn new(dtype: DType, layout: Layout) -> Checked<Self> {
        let refusal =
            || ErrorKind::OutOfMemory { bytes: layout.len() as u128 * dtype.size() as u128 };
        let element = match dtype.size() {
            1 => alloc::Layout::new::<u8>(),
            2 => alloc::Layout::new::<u16>(),
            4 => alloc::Layout::new::<u32>(),
            _ => alloc::Layout::new::<u64>(),
        };
        let bytes = layout.len().checked_mul(dtype.size()).ok_or_else(refusal)?;
        let memory =
            alloc::Layout::from_size_align(bytes, element.align()).map_err(|_| refusal())?;
        let start = match bytes {
            // What an empty `Vec` has. Burn asserts as much when it frees one.
            0 => memory.dangling_ptr(),
            // SAFETY: the size is not zero.
            _ => NonNull::new(unsafe { alloc::alloc(memory) }).ok_or_else(refusal)?,
        };
        ask_for_huge_pages(start, bytes);
        Ok(Self { start, memory, dtype, unwritten: Cell::new(layout.len()), layout })
    }

    /// Room for a row-major tensor, for a kernel's own use.
    pub fn scratch(dtype: DType, shape: &[usize]) -> Checked<Self> {
        check_shape(shape)?;
        Self::new(dtype, Layout::contiguous(shape))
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
        // SAFETY: a dense layout covers exactly the memory that was allocated for it.
        unsafe { Input::from_raw(self.start.as_ptr(), self.dtype, self.layout.clone()) }
    }

    /// The elements in memory order, or their bits, without a copy.
    ///
    /// # Panics
    /// If `T` is not of the dtype's size.
    pub fn into_vec<T: Element>(self) -> Vec<T> {
        assert!(self.is_written(), "a buffer must be written before it is read");
        let mut buffer = ManuallyDrop::new(self);
        let len = std::mem::replace(&mut buffer.layout, Layout::contiguous(&[])).len();
        assert_eq!(
            alloc::Layout::array::<T>(len),
            Ok(buffer.memory),
            "{} is not {}",
            T::DTYPE,
            buffer.dtype
        );
        if T::DTYPE == DType::Bool {
            // SAFETY: the buffer holds `len` written bytes.
            let bytes = unsafe { std::slice::from_raw_parts(buffer.start.as_ptr(), len) };
            assert!(bytes.iter().fold(0, |bits, byte| bits | byte) < 2, "a bool is 0 or 1");
        }
        // SAFETY: the memory was allocated as `[T; len]`, and is written. Only bool has bit
        // patterns that are no value.
        unsafe { Vec::from_raw_parts(buffer.start.as_ptr().cast(), len, len) }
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

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.memory.size() > 0 {
            // SAFETY: it was allocated with this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), self.memory) }
        }
    }
}

/// Faulting in a large output page by page takes several times as long as computing it.
#[cfg(all(target_os = "linux", not(miri)))]
fn ask_for_huge_pages(start: NonNull<u8>, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    if bytes >= 2 * HUGE_PAGE {
        let skipped = start.align_offset(HUGE_PAGE);
        let len = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range lies within the allocation, and this advice changes no contents.
        // If it is refused, the pages stay small.
        unsafe { libc::madvise(start.as_ptr().add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(all(target_os = "linux", not(miri))))]
fn ask_for_huge_pages(_: NonNull<u8>, _: usize) {}
