//! Matrices, for the kernels that multiply.
//!
//! A [`Stack`] is an input as a batch of [`Matrix`] views, and [`Tiles`] is an output cut into
//! blocks that threads write one by one. A [`Panel`] is a thread's scratch matrix. A block of either
//! is written through a [`MatrixMut`], by a copy or by a product. The `gemm` crate does most products,
//! one block on one thread at a time, so the cuts, and with them the bits, are ours to decide.

mod direct;
mod panel;
mod product;
mod streamed;
mod thin;
mod tiles;
mod view;

use std::ops::Range;

use fearless_simd::{Level, f32x8, f32x16, prelude::*};

pub use panel::{PADDING, Panel};
pub use streamed::can_stream;
pub use thin::{FEW_ROWS, is_by_columns};
pub use tiles::Tiles;
pub use view::{Matrix, MatrixMut, Stack};

use super::simd::{
    level::{self, dispatch},
    math::Floats,
};
use crate::DType;

/// The multiply-adds that take about ten microseconds. Fewer do not pay for waking a thread.
pub const WORTH_SHARING: usize = 1 << 19;

/// Work on vectors of the type computed in. Its `run` must be `#[inline(always)]`.
pub trait VectorKernel {
    /// Does the work. A vector has at most [`PADDING`] elements.
    fn run<S: Simd, V: Floats<S>>(self, simd: S);
}

/// What a call computes in, and with which instructions.
#[derive(Clone, Copy)]
pub struct Arithmetic {
    level: Level,
    dtype: DType,
}

impl Arithmetic {
    /// `f64` if any of the call's tensors is, and else `f32`.
    pub fn of(dtypes: impl IntoIterator<Item = DType>) -> Self {
        let is_double = dtypes.into_iter().any(|dtype| dtype == DType::F64);
        Self { level: level::current(), dtype: if is_double { DType::F64 } else { DType::F32 } }
    }

    /// The type computed in.
    pub fn dtype(self) -> DType {
        self.dtype
    }

    /// Runs `kernel` on this thread.
    pub fn run(self, kernel: impl VectorKernel) {
        fn run<S: Simd, V: Floats<S>>(simd: S, kernel: impl VectorKernel) {
            simd.vectorize(
                #[inline(always)]
                || kernel.run::<S, V>(simd),
            );
        }
        fn choose<S: Simd>(simd: S, dtype: DType, kernel: impl VectorKernel) {
            match dtype {
                DType::F64 => run::<S, S::f64s>(simd, kernel),
                _ if const { S::f32s::LEN > 4 } => run::<S, f32x16<S>>(simd, kernel),
                _ => run::<S, f32x8<S>>(simd, kernel),
            }
        }
        dispatch!(self.level, simd => choose(simd, self.dtype, kernel));
    }
}

/// The size of the fewest equal parts of `len` that have at most `most`, rounded up to `multiple`.
pub fn even_part(len: usize, most: usize, multiple: usize) -> usize {
    len.div_ceil(len.div_ceil(most)).next_multiple_of(multiple).min(len)
}

/// `0..len` in parts of `size`.
pub fn parts(len: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}
