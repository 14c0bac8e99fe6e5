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
pub mod stream;

use fearless_simd::prelude::*;

/// The bytes in the widest vector.
pub const WIDEST: usize = 64;

/// How many bytes ahead of its loads a loop asks for memory.
pub const AHEAD: usize = 2048;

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

/// Asks for the memory a little beyond `len` elements at `address`, which may be any address. By
/// itself, a processor falls behind when there are several instructions for each load.
#[inline(always)]
pub fn prefetch<T>(address: *const T, len: usize) {
    for line in 0..(len * size_of::<T>()).div_ceil(WIDEST) {
        prefetch_at(address.wrapping_byte_add(AHEAD + line * WIDEST));
    }
}

/// Asks for the cache line at `_address`, which may be any address. It goes to the second-level
/// cache, which can wait for more lines at once than the first.
#[inline(always)]
pub fn prefetch_at<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and x86-64 includes SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}
