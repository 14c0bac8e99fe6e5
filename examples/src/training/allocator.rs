//! Counts the memory that a piece of work takes.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

/// The system's allocator, with a count of the bytes in use. A program makes it the global one.
#[derive(Default)]
pub struct CountingAllocator {
    live: AtomicUsize,
    peak: AtomicUsize,
}

impl CountingAllocator {
    /// With nothing counted yet.
    pub const fn new() -> Self {
        Self { live: AtomicUsize::new(0), peak: AtomicUsize::new(0) }
    }

    /// The most bytes that were in use during `work`, beyond those in use before it.
    pub(super) fn peak_of<R>(&self, work: impl FnOnce() -> R) -> (R, usize) {
        let before = self.live.load(Relaxed);
        self.peak.store(before, Relaxed);
        let result = work();
        (result, self.peak.load(Relaxed).saturating_sub(before))
    }

    /// Counts `block` as `new` bytes in place of `old`, unless its allocation failed.
    fn count(&self, block: *mut u8, old: usize, new: usize) -> *mut u8 {
        if !block.is_null() {
            let change = new.wrapping_sub(old);
            let live = self.live.fetch_add(change, Relaxed).wrapping_add(change);
            self.peak.fetch_max(live, Relaxed);
        }
        block
    }
}

// SAFETY: each call goes to `System` unchanged, and counting neither allocates nor panics.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the contract, which is `System`'s too.
        let block = unsafe { System.alloc(layout) };
        self.count(block, 0, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        let block = unsafe { System.alloc_zeroed(layout) };
        self.count(block, 0, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`; and `block` came from `System`, as all of ours do.
        let block = unsafe { System.realloc(block, layout, size) };
        self.count(block, layout.size(), size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.live.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as in `realloc`.
        unsafe { System.dealloc(block, layout) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_peak_is_the_most_held_at_once_beyond_the_start() {
        let memory = CountingAllocator::new();
        let bytes = |size| Layout::from_size_align(size, 8).unwrap();
        // SAFETY: no size is zero, and each block is given back once, with its latest layout.
        unsafe {
            let earlier = memory.alloc(bytes(1000));
            let ((), peak) = memory.peak_of(|| {
                let grown = memory.realloc(memory.alloc_zeroed(bytes(100)), bytes(100), 300);
                let other = memory.alloc(bytes(50));
                memory.dealloc(memory.realloc(grown, bytes(300), 10), bytes(10));
                memory.dealloc(other, bytes(50));
            });
            memory.dealloc(earlier, bytes(1000));
            assert_eq!((peak, memory.live.load(Relaxed)), (350, 0));
        }
    }
}
