//! The speed of memory, measured without our kernels.

use std::hint::black_box;
use std::mem::MaybeUninit;

use rayon::prelude::*;

const HUGE_PAGE: usize = 2 << 20;
const WORD: usize = size_of::<u64>();
/// Below this, one thread is done before another has woken.
const THREADED_BYTES: usize = 512 << 10;

/// Buffers whose pages are all mapped. Like a tensor that Burn made, they have ordinary pages.
#[derive(Default)]
pub struct Memory {
    source: Vec<u64>,
    used: Vec<MaybeUninit<u64>>,
}

impl Memory {
    /// Makes room to read `bytes`, and to copy half as many.
    pub fn reserve(&mut self, bytes: usize) {
        if self.source.len() < bytes / WORD {
            self.source = (0..(bytes / WORD) as u64).collect();
            self.used = vec![MaybeUninit::new(1); bytes / WORD / 2];
        }
    }

    /// Reads `bytes` on every thread.
    pub fn read(&self, bytes: usize) {
        let words = black_box(&self.source[..bytes / WORD]);
        black_box(if bytes < THREADED_BYTES {
            fold(words)
        } else {
            words.par_chunks(share(words.len())).map(fold).reduce(|| 0, |a, b| a ^ b)
        });
    }

    pub(crate) fn copy_into_used(&mut self, bytes: usize) {
        copy(&self.source[..bytes / WORD], &mut self.used[..bytes / WORD]);
    }

    /// Allocates, copies and frees.
    pub(crate) fn copy_into_fresh(&self, bytes: usize) {
        let words = bytes / WORD;
        let slack = if bytes < HUGE_PAGE { 0 } else { HUGE_PAGE / WORD };
        let mut buffer = Vec::<u64>::with_capacity(words + slack);
        let spare = buffer.spare_capacity_mut();
        let start = spare.as_ptr().align_offset(HUGE_PAGE).min(slack);
        let target = &mut spare[start..start + words];
        #[cfg(target_os = "linux")]
        if slack > 0 {
            // SAFETY: the range lies in a buffer that we own, and this advice changes no contents.
            unsafe { libc::madvise(target.as_mut_ptr().cast(), words * WORD, libc::MADV_HUGEPAGE) };
        }
        copy(&self.source[..words], target);
    }
}

/// The words in one task: at most a huge page, so that no two threads fault on the same one.
fn share(words: usize) -> usize {
    words.div_ceil(rayon::current_num_threads()).min(HUGE_PAGE / WORD)
}

fn copy(source: &[u64], target: &mut [MaybeUninit<u64>]) {
    let part = |(source, target): (&[u64], &mut [MaybeUninit<u64>])| {
        black_box(target.write_copy_of_slice(source));
    };
    if size_of_val(source) < THREADED_BYTES / 2 {
        part((source, target));
    } else {
        let share = share(source.len());
        source.par_chunks(share).zip(target.par_chunks_mut(share)).for_each(part);
    }
}

/// Reads every word, with the widest loads that the processor has.
fn fold(words: &[u64]) -> u64 {
    #[inline(always)]
    fn portable(words: &[u64]) -> u64 {
        words.iter().fold(0, |all, word| all ^ word)
    }

    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f")]
        fn avx512(words: &[u64]) -> u64 {
            portable(words)
        }

        #[target_feature(enable = "avx2")]
        fn avx2(words: &[u64]) -> u64 {
            portable(words)
        }

        if is_x86_feature_detected!("avx512f") {
            // SAFETY: the processor has AVX-512F.
            return unsafe { avx512(words) };
        }
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has AVX2.
            return unsafe { avx2(words) };
        }
    }
    portable(words)
}
