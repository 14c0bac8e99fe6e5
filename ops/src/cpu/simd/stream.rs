//! Stores that go past the caches, for outputs too large to stay in them.
//!
//! An ordinary store first reads its cache line from memory. These do not, which saves a third of
//! the traffic of a copy. Only x86 has them here.

use fearless_simd::prelude::*;

use super::WIDEST;

/// The bytes of the smallest output that is streamed. A smaller one may still be in cache when the
/// next operator reads it.
pub const SMALLEST: usize = 32 << 20;

/// Writes `value`, past the caches if it is whole cache lines.
///
/// # Safety
/// `T` is plain data that may be written at `to`. This thread calls [`fence`] before anything
/// reads it.
#[inline(always)]
pub unsafe fn store<S: Simd, T: Copy>(_simd: S, value: T, to: *mut T) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    if size_of::<T>() == WIDEST && to.addr().is_multiple_of(WIDEST) {
        use std::{arch::x86_64 as x86, mem::transmute_copy};
        // SAFETY: the caller's promise. The line is aligned, and the level has these instructions.
        unsafe {
            if _simd.level().as_avx512().is_some() {
                return x86::_mm512_stream_si512(to.cast(), transmute_copy(&value));
            }
            if _simd.level().as_avx2().is_some() {
                let [low, high]: [x86::__m256i; 2] = transmute_copy(&value);
                x86::_mm256_stream_si256(to.cast(), low);
                return x86::_mm256_stream_si256(to.cast::<x86::__m256i>().add(1), high);
            }
        }
    }
    // SAFETY: the caller's promise.
    unsafe { to.write_unaligned(value) }
}

/// Orders this thread's streamed stores before its later ones.
#[inline(always)]
pub fn fence() {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: x86-64 includes SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence()
    };
}
