//! Borrowed tensors, with their element type erased.

use std::{cell::Cell, marker::PhantomData};

use ndarray::{ArrayRef, Dimension};
use num_complex::Complex;

use crate::{
    DType, Element, Float,
    plan::{Layout, Span, Spec, View},
};

/// A tensor that a kernel reads, or writes.
///
/// Invariant: for `'a`, every position of `layout`, counted from `base`, is an aligned element of
/// `dtype` that may be read, and written if `writable`. A new output may not be read before that.
#[derive(Clone, Debug)]
pub(super) struct Operand<'a> {
    base: *mut u8,
    writable: bool,
    pub dtype: DType,
    pub layout: Layout,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: the elements are plain data, and threads write to tiles that do not overlap (see `Nest`).
unsafe impl Sync for Operand<'_> {}

impl Operand<'_> {
    /// # Safety
    /// The caller upholds the type's invariant.
    pub unsafe fn new(base: *mut u8, dtype: DType, layout: Layout, writable: bool) -> Self {
        let layout =
            if layout.shape.is_empty() { Layout::new(&[1], &[1], layout.offset) } else { layout };
        Self { base, writable, dtype, layout, borrow: PhantomData }
    }

    /// # Safety
    /// `len` bytes at `base` may be read, and written if `writable`.
    unsafe fn within(
        base: *mut u8,
        len: usize,
        dtype: DType,
        layout: Layout,
        writable: bool,
    ) -> Self {
        if let Some(reach) = layout.reach() {
            let elements = (len / dtype.size()) as i128;
            assert!(
                *reach.start() >= 0 && *reach.end() < elements,
                "{layout:?} must lie in its buffer"
            );
            assert!(
                base.addr().is_multiple_of(dtype.size()),
                "a buffer of {dtype} must be aligned"
            );
        }
        // SAFETY: every position is within the bytes, and aligned.
        unsafe { Self::new(base, dtype, layout, writable) }
    }

    pub fn spec(&self) -> Spec {
        Spec { shape: self.layout.shape.clone(), dtype: self.dtype }
    }

    /// The address of the element that lies `at` elements from the first.
    pub fn address(&self, at: isize) -> *const u8 {
        assert!(!self.base.is_null(), "a counter has no elements");
        // An array's base is its first element, so a view of a reversed one has a wrapped offset.
        self.base.wrapping_offset((self.layout.offset as isize + at) * self.dtype.size() as isize)
    }

    /// The same, to write to.
    pub fn address_mut(&self, at: isize) -> *mut u8 {
        assert!(self.writable, "kernels write only to outputs");
        self.address(at).cast_mut()
    }

    /// Some of the elements: a slice or an expansion.
    pub fn viewed(&self, view: &View) -> Self {
        assert!(view.fits(&self.layout.shape), "{view:?} must fit {:?}", self.layout);
        let layout = self.layout.viewed(view).expect("only a reshape can need a copy");
        Self { layout, writable: self.writable && matches!(view, View::Slice(_)), ..*self }
    }

    /// The two halves of `dim`.
    pub fn halves(&self, dim: usize) -> [Self; 2] {
        let shape = &self.layout.shape;
        let half = shape[dim] / 2;
        [0, half].map(|start| self.viewed(&View::along(shape, dim, Span::run(start, half))))
    }

    /// A stand-in with no memory, whose position in a walk is wanted for itself.
    pub fn counter(layout: Layout) -> Self {
        Self {
            base: std::ptr::null_mut(),
            writable: false,
            dtype: DType::U8,
            layout,
            borrow: PhantomData,
        }
    }
}

/// A tensor to read.
#[derive(Clone, Debug)]
pub struct Input<'a>(pub(super) Operand<'a>);

impl<'a> Input<'a> {
    /// The elements of `bytes` that `layout` names.
    ///
    /// # Panics
    /// If one lies outside `bytes`, or is not aligned.
    pub fn new(bytes: &'a [u8], dtype: DType, layout: Layout) -> Self {
        // SAFETY: the slice is borrowed for `'a`.
        Self(unsafe {
            Operand::within(bytes.as_ptr().cast_mut(), bytes.len(), dtype, layout, false)
        })
    }

    /// The elements of an array. A 0-dim array gets shape `[1]`.
    pub fn from_array<T: Element, D: Dimension>(array: &'a ArrayRef<T, D>) -> Self {
        let layout = Layout::new(array.shape(), array.strides(), 0);
        // SAFETY: these are the array's own elements, borrowed for `'a`.
        Self(unsafe { Operand::new(array.as_ptr().cast_mut().cast(), T::DTYPE, layout, false) })
    }

    /// The real and the imaginary parts of an array.
    pub fn complex_parts<T: Float, D: Dimension>(array: &'a ArrayRef<Complex<T>, D>) -> [Self; 2] {
        [0, 1].map(|part| {
            let mut layout = Layout::new(array.shape(), array.strides(), part);
            layout.strides.iter_mut().for_each(|stride| *stride = stride.wrapping_mul(2));
            // SAFETY: `Complex<T>` is laid out as `[T; 2]`, and the array is borrowed for `'a`.
            Self(unsafe { Operand::new(array.as_ptr().cast_mut().cast(), T::DTYPE, layout, false) })
        })
    }
}

/// A tensor that may be written.
#[derive(Debug)]
pub struct Output<'a> {
    pub(super) operand: Operand<'a>,
    /// It is written through a shared reference, so two threads must not share one.
    unshared: PhantomData<Cell<u8>>,
}

impl<'a> Output<'a> {
    /// As [`Input::new`].
    pub fn new(bytes: &'a mut [u8], dtype: DType, layout: Layout) -> Self {
        // SAFETY: the slice is borrowed mutably for `'a`.
        let operand =
            unsafe { Operand::within(bytes.as_mut_ptr(), bytes.len(), dtype, layout, true) };
        Self { operand, unshared: PhantomData }
    }

    /// As [`Input::from_array`].
    pub fn from_array<T: Element, D: Dimension>(array: &'a mut ArrayRef<T, D>) -> Self {
        let layout = Layout::new(array.shape(), array.strides(), 0);
        // SAFETY: these are the array's own elements, borrowed mutably for `'a`.
        let operand = unsafe { Operand::new(array.as_mut_ptr().cast(), T::DTYPE, layout, true) };
        Self { operand, unshared: PhantomData }
    }
}

/// An input of a call.
#[derive(Debug)]
pub enum Source<'a> {
    /// It stays as it is.
    Shared(Input<'a>),
    /// The caller has no more use for it, so the first output may be written over it.
    Unique(Output<'a>),
}

impl<'a> Source<'a> {
    pub(super) fn operand(&self) -> &Operand<'a> {
        let (Self::Shared(Input(operand)) | Self::Unique(Output { operand, .. })) = self;
        operand
    }
}
