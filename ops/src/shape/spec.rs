//! A tensor without its data.

use smallvec::SmallVec;

use super::{DimSet, Dims};
use crate::DType;

/// The shape and the dtype of a tensor. An empty shape is 0-dim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spec {
    /// Its shape.
    pub shape: Dims,
    /// Its element type.
    pub dtype: DType,
}

/// The specs of a call's inputs, or of its outputs.
pub type Specs = SmallVec<[Spec; 2]>;

impl Spec {
    /// A spec from its parts.
    pub fn new(shape: &[usize], dtype: DType) -> Self {
        Self { shape: Dims::from_slice(shape), dtype }
    }

    /// One element of `dtype` for each lane along `dims`.
    pub fn reduced(&self, dims: DimSet, dtype: DType) -> Self {
        Self { shape: dims.collapse(&self.shape), dtype }
    }
}
