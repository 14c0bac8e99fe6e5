//! Borrowed tensors, with their element type erased.
//!
//! Neither kind can be shared with another thread, or captured by a kernel. So only one walk at a
//! time reaches a tensor, and the walk keeps its own threads apart.

use std::{cell::Cell, marker::PhantomData};

use ndarray::{ArrayRef, Dimension};
use num_complex::Complex;

use crate::{
    DType, Element, Float,
    shape::{DimSet, Layout, Span, Spec, View},
};

/// A tensor to read.
///
/// Invariant: for `'a`, every position of `layout`, counted from `base`, is an aligned element of
/// `dtype` that may be read. Views keep `base`, which is how a walk knows what shares memory.
#[derive(Clone, Debug)]
pub struct Input<'a> {
    base: *mut u8,
    dtype: DType,
    layout: Layout,
    borrow: PhantomData<&'a [u8]>,
}

impl<'a> Input<'a> {
    /// The elements of `bytes` that `layout` names.
    ///
    /// # Panics
    /// If one lies outside `bytes`, or is not aligned.
    pub fn new(bytes: &'a [u8], dtype: DType, layout: Layout) -> Self {
        assert_within(bytes, dtype, &layout);
        // SAFETY: the elements are in the slice, which is borrowed for `'a`.
        unsafe { Self::from_raw(bytes.as_ptr().cast_mut(), dtype, layout) }
    }

    /// The elements of an array.
    pub fn from_array<T: Element, D: Dimension>(array: &'a ArrayRef<T, D>) -> Self {
        let layout = Layout::new(array.shape(), array.strides(), 0);
        // SAFETY: these are the array's own elements, borrowed for `'a`.
        unsafe { Self::from_raw(array.as_ptr().cast_mut().cast(), T::DTYPE, layout) }
    }

    /// The real and the imaginary parts of an array.
    pub(crate) fn complex_parts<T: Float, D: Dimension>(
        array: &'a ArrayRef<Complex<T>, D>,
    ) -> [Self; 2] {
        [0, 1].map(|part| {
            let mut layout = Layout::new(array.shape(), array.strides(), part);
            layout.strides.iter_mut().for_each(|stride| *stride = stride.wrapping_mul(2));
            // SAFETY: `Complex<T>` is laid out as `[T; 2]`, and the array is borrowed for `'a`.
            unsafe { Self::from_raw(array.as_ptr().cast_mut().cast(), T::DTYPE, layout) }
        })
    }

    /// # Safety
    /// The caller upholds the type's invariant.
    pub(super) unsafe fn from_raw(base: *mut u8, dtype: DType, layout: Layout) -> Self {
        Self { base, dtype, layout, borrow: PhantomData }
    }

    pub(super) fn base(&self) -> *mut u8 {
        self.base
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Where the elements lie.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The size of each dim.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// The shape and the dtype.
    pub fn spec(&self) -> Spec {
        Spec::new(self.shape(), self.dtype)
    }

    /// The elements before position `at` of `dim`, and the rest.
    pub fn split_at(&self, dim: usize, at: usize) -> [Self; 2] {
        let rest = self.shape()[dim].checked_sub(at).expect("the cut is within the dim");
        [Span::run(0, at), Span::run(at, rest)]
            .map(|span| self.sliced(&View::along(self.shape(), dim, span)))
    }

    /// Only the first position of each of `dims`.
    pub fn first_of(&self, dims: DimSet) -> Self {
        let shape = dims.collapse(self.shape());
        self.sliced(&View::Slice(shape.iter().map(|&len| Span::run(0, len)).collect()))
    }

    /// The tensor with its broadcast dims among `dims` cut to size 1, and how many elements each
    /// remaining one stands for. An expansion costs no memory, so it may be far too large to walk.
    pub(crate) fn without_repeats(&self, dims: DimSet) -> (Self, f64) {
        match self.layout.broadcast_among(dims) {
            repeated if repeated == DimSet::default() => (self.clone(), 1.0),
            repeated => (self.first_of(repeated), repeated.extent(self.shape()) as f64),
        }
    }

    fn sliced(&self, slice: &View) -> Self {
        let fits = matches!(slice, View::Slice(_)) && slice.fits(self.shape());
        assert!(fits, "{slice:?} must be a slice of {:?}", self.layout);
        Self { layout: self.layout.viewed(slice).expect("a slice never copies"), ..*self }
    }
}

fn assert_within(bytes: &[u8], dtype: DType, layout: &Layout) {
    assert_eq!(layout.shape.len(), layout.strides.len(), "one stride per dim");
    if let Some(reach) = layout.reach() {
        let elements = (bytes.len() / dtype.size()) as i128;
        assert!(
            *reach.start() >= 0 && *reach.end() < elements,
            "{layout:?} must lie in its buffer"
        );
        let aligned = bytes.as_ptr().addr().is_multiple_of(dtype.size());
        assert!(aligned, "a buffer of {dtype} must be aligned");
    }
}

/// A tensor to write. It cannot be cloned, and its parts never overlap, so each element has one writer.
#[derive(Debug)]
pub struct Output<'a> {
    /// They may be written. Those of a new buffer may not be read before that.
    elements: Input<'a>,
    /// How many elements of the whole tensor are unwritten. The walk that writes this part takes
    /// the count from here to lower it, so no element is counted twice.
    unwritten: Option<&'a Cell<usize>>,
    /// Whether the elements are the caller's, and so have values already.
    is_readable: bool,
}

impl<'a> Output<'a> {
    /// As [`Input::new`].
    pub fn new(bytes: &'a mut [u8], dtype: DType, layout: Layout) -> Self {
        assert_within(bytes, dtype, &layout);
        // SAFETY: the elements are in the slice, which is borrowed mutably for `'a`.
        let elements = unsafe { Input::from_raw(bytes.as_mut_ptr(), dtype, layout) };
        Self { elements, unwritten: None, is_readable: true }
    }

    /// As [`Input::from_array`].
    pub fn from_array<T: Element, D: Dimension>(array: &'a mut ArrayRef<T, D>) -> Self {
        let layout = Layout::new(array.shape(), array.strides(), 0);
        // SAFETY: these are the array's own elements, borrowed mutably for `'a`.
        let elements = unsafe { Input::from_raw(array.as_mut_ptr().cast(), T::DTYPE, layout) };
        Self { elements, unwritten: None, is_readable: true }
    }

    /// An output that counts its elements in `unwritten`.
    ///
    /// # Safety
    /// The elements may be written for `'a`, and no other output writes them.
    pub(super) unsafe fn counted(elements: Input<'a>, unwritten: &'a Cell<usize>) -> Self {
        unwritten.set(elements.layout.len());
        Self { elements, unwritten: Some(unwritten), is_readable: false }
    }

    /// A second output for the same elements, which counts them in `unwritten`.
    ///
    /// # Safety
    /// `self` is not written through while the result lives.
    pub(super) unsafe fn alias<'b>(&'b self, unwritten: &'b Cell<usize>) -> Output<'b> {
        // SAFETY: the caller's promise.
        unsafe { Output::counted(self.elements.clone(), unwritten) }
    }

    /// The elements, for a walk to write, and the count that it must lower when it has.
    pub(super) fn claim(&mut self) -> (&Input<'a>, Option<&'a Cell<usize>>) {
        (&self.elements, self.unwritten.take())
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.elements.dtype
    }

    /// Where the elements lie.
    pub fn layout(&self) -> &Layout {
        &self.elements.layout
    }

    /// The same output for a shorter time, to be cut into parts. They must then all be written.
    pub(crate) fn reborrow(&mut self) -> Output<'_> {
        Output { elements: self.elements.clone(), unwritten: self.unwritten.take(), ..*self }
    }

    /// As [`Input::split_at`].
    pub fn split_at(self, dim: usize, at: usize) -> [Self; 2] {
        assert!(self.layout().is_disjoint(), "the parts of an output must not overlap");
        self.elements.split_at(dim, at).map(|elements| Self { elements, ..self })
    }

    /// Only the elements of a slice.
    pub fn sliced(self, slice: &View) -> Self {
        Self { elements: self.elements.sliced(slice), ..self }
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
    pub(crate) fn input(&self) -> &Input<'a> {
        match self {
            Self::Shared(input) => input,
            Self::Unique(output) => {
                assert!(output.is_readable, "a new output cannot be an input");
                &output.elements
            }
        }
    }
}
