//! The memory of freed outputs, kept for later ones.
//!
//! An allocator hands large blocks back to the system, and faulting their pages in again takes
//! longer than most kernels do. A model asks for the same sizes again and again, so they are kept.

use std::{
    alloc,
    collections::VecDeque,
    hint::black_box,
    mem::MaybeUninit,
    ptr::NonNull,
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::simd::WIDEST;
use crate::{Checked, ErrorKind};

/// Allocators keep smaller blocks by themselves.
pub(super) const SMALLEST: usize = 64 << 10;

const DEFAULT_LIMIT: usize = 1 << 30;

/// Sizes are rounded up to one of this many in each octave, so that a growing tensor finds a block.
const SIZES_PER_OCTAVE: usize = 8;

static POOL: Mutex<Pool> = Mutex::new(Pool::new());

fn pool() -> MutexGuard<'static, Pool> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The bytes of freed outputs that the pool holds now.
pub fn held() -> usize {
    pool().held
}

/// The most bytes that the pool may hold. It is 1 GiB unless it has been set.
pub fn limit() -> usize {
    pool().limit
}

/// Sets the most bytes that the pool may hold, and frees what is beyond that. 0 turns it off.
pub fn set_limit(bytes: usize) {
    let mut pool = pool();
    pool.limit = bytes;
    pool.shrink_to(bytes);
}

/// Frees all that the pool holds. It fills again as tensors are dropped.
pub fn empty() {
    let mut pool = pool();
    pool.shrink_to(0);
    pool.most_used = pool.used;
}

/// Refuses if the process cannot allocate `bytes` more now, even with the pool emptied. No page is
/// touched. This goes ahead of work that would abort instead.
#[doc(hidden)]
pub fn check_room(bytes: u128) -> Checked<()> {
    let mut trial = Vec::<u8>::new();
    let len = usize::try_from(bytes).ok();
    let fits = len.and_then(|len| making_room(|| trial.try_reserve_exact(len).ok()));
    // The compiler may otherwise remove an allocation that nothing uses, and call it a success.
    black_box(&mut trial);
    fits.ok_or(ErrorKind::OutOfMemory { bytes })
}

/// Tries an allocation, and if that fails, tries once more with the pool emptied.
fn making_room<T>(mut allocate: impl FnMut() -> Option<T>) -> Option<T> {
    allocate().or_else(|| {
        empty();
        allocate()
    })
}

struct Pool {
    /// The oldest first.
    free: VecDeque<Allocation>,
    /// The bytes in `free`.
    held: usize,
    /// The bytes in the blocks that are out.
    used: usize,
    most_used: usize,
    limit: usize,
}

impl Pool {
    const fn new() -> Self {
        Self { free: VecDeque::new(), held: 0, used: 0, most_used: 0, limit: DEFAULT_LIMIT }
    }

    /// The allocation of this size that was freed last, and so is the likeliest to be in cache.
    /// Without one, room is made for a new one.
    fn take(&mut self, size: usize) -> Option<Allocation> {
        let Some(at) = self.free.iter().rposition(|free| free.memory.size() == size) else {
            // Sizes that have gone out of use may add only half to the memory that the work needs.
            let used = self.used.saturating_add(size);
            let most = self.most_used.max(used);
            self.shrink_to(most - used + most / 2);
            return None;
        };
        self.held -= size;
        self.free.remove(at)
    }

    fn give(&mut self, allocation: Allocation) {
        let size = allocation.memory.size();
        self.used -= size;
        if let Some(room) = self.limit.checked_sub(size) {
            self.shrink_to(room);
            self.held += size;
            self.free.push_back(allocation);
        }
    }

    fn shrink_to(&mut self, bytes: usize) {
        while self.held > bytes
            && let Some(oldest) = self.free.pop_front()
        {
            self.held -= oldest.memory.size();
        }
    }
}

/// Memory of the global allocator's, which it frees. It is not zeroed.
#[derive(Debug)]
pub(super) struct Allocation {
    pub start: NonNull<u8>,
    pub memory: alloc::Layout,
}

// SAFETY: it owns its memory, which holds plain data.
unsafe impl Send for Allocation {}
// SAFETY: a shared one gives only its address.
unsafe impl Sync for Allocation {}

impl Allocation {
    pub fn new(memory: alloc::Layout) -> Option<Self> {
        let start = match memory.size() {
            // What an empty `Vec` has. Burn asserts as much when it frees one.
            0 => memory.dangling_ptr(),
            // SAFETY: the size is not zero.
            _ => making_room(|| NonNull::new(unsafe { alloc::alloc(memory) }))?,
        };
        ask_for_huge_pages(start, memory.size());
        Some(Self { start, memory })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.memory.size() > 0 {
            // SAFETY: it was allocated with this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), self.memory) }
        }
    }
}

/// Bytes that start on a cache line, and go back to the pool when they are dropped.
#[doc(hidden)]
#[derive(Debug)]
pub struct Lease {
    /// It is taken only by `drop`.
    allocation: Option<Allocation>,
    len: usize,
}

impl Lease {
    pub(super) fn new(len: usize) -> Option<Self> {
        let step = (1usize << len.max(SIZES_PER_OCTAVE).ilog2()) / SIZES_PER_OCTAVE;
        let size = len.checked_next_multiple_of(step)?;
        let allocate = |size| Allocation::new(alloc::Layout::from_size_align(size, WIDEST).ok()?);
        let kept = pool().take(size);
        // What the rounding adds must not be the cause of a refusal.
        let allocation = kept.or_else(|| allocate(size)).or_else(|| allocate(len))?;
        let mut pool = pool();
        pool.used += allocation.memory.size();
        pool.most_used = pool.most_used.max(pool.used);
        Some(Self { allocation: Some(allocation), len })
    }

    pub(super) fn start(&self) -> NonNull<u8> {
        self.allocation.as_ref().expect("a lease has its memory until it is dropped").start
    }

    /// The bytes.
    pub fn memory(&self) -> &[MaybeUninit<u8>] {
        // SAFETY: the allocation has at least `len` bytes, and is this lease's alone.
        unsafe { std::slice::from_raw_parts(self.start().as_ptr().cast(), self.len) }
    }

    /// The bytes, to be written.
    pub fn memory_mut(&mut self) -> &mut [MaybeUninit<u8>] {
        // SAFETY: as in `memory`.
        unsafe { std::slice::from_raw_parts_mut(self.start().as_ptr().cast(), self.len) }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(allocation) = self.allocation.take() {
            pool().give(allocation);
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
