//! Vector arithmetic and data movement, at the SIMD level that is chosen at run time.
//!
//! Code gets a level's instructions only where it is inlined into [`Simd::vectorize`]. So whatever
//! touches a vector is `#[inline(always)]`, closures included, and loops over arrays of vectors are
//! written out rather than left to `map`.
//!
//! [`Simd::vectorize`]: fearless_simd::Simd::vectorize

pub mod block;
pub mod combine;
pub mod convert;
pub mod level;
pub mod math;

use fearless_simd::prelude::*;

/// The bytes in the widest vector.
pub const WIDEST: usize = 64;

/// # Safety
/// A vector's worth of elements at `from` may be read.
#[inline(always)]
pub unsafe fn load<S: Simd, V: SimdBase<S>>(simd: S, from: *const V::Element) -> V {
    // SAFETY: the caller's promise.
    V::load_array(simd, unsafe { from.cast::<V::Array>().read_unaligned() })
}

/// # Safety
/// A vector's worth of elements at `to` may be written.
#[inline(always)]
pub unsafe fn store<S: Simd, V: SimdBase<S>>(vector: V, to: *mut V::Element) {
    // SAFETY: the caller's promise.
    unsafe { to.cast::<V::Array>().write_unaligned(vector.to_array()) }
}

/// The mask of a vector's elements `start..end`, which must not be empty.
#[inline(always)]
pub fn mask<S: Simd, V: SimdBase<S>>(simd: S, start: usize, end: usize) -> V::Mask {
    V::Mask::from_bitmask(simd, u64::MAX << start & u64::MAX >> (64 - end))
}
