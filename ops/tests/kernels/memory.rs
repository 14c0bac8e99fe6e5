//! What a call allocates, and how far it can count.

use std::{
    alloc::{self, GlobalAlloc, System},
    cell::Cell,
    sync::{
        Barrier, Mutex,
        atomic::{AtomicIsize, Ordering::SeqCst},
    },
};

use burn_aten_ops::{
    DType,
    cpu::{self, Input, Source},
    operator::Call,
    operators::{
        arg_extremum::ArgExtremum,
        attention::{Attention, AttentionBackward},
        extrema::{Extrema, Side},
        norm::Norm,
        sum::Sum,
    },
    shape::{DimSet, Layout},
};
use burn_aten_samples::{
    generate::{Arrangement, Fill, Rng},
    host::Host,
};
use rayon::ThreadPoolBuilder;

use crate::harness::ordinary;

thread_local! {
    /// Set on the counting test's pool alone, so that the tests which run meanwhile do not count.
    static COUNTED: Cell<bool> = const { Cell::new(false) };
}
static LIVE: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(bytes: isize) {
    if COUNTED.get() {
        PEAK.fetch_max(LIVE.fetch_add(bytes, SeqCst) + bytes, SeqCst);
    }
}

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: alloc::Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's guarantees are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: alloc::Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's guarantees are the same.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: alloc::Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the pointer came from `System` with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Held by a test while it counts.
static COUNTER: Mutex<()> = Mutex::new(());

#[test]
fn calls_leave_little_behind_in_a_pool_that_is_busy() {
    let _turn = COUNTER.lock();
    let pool = ThreadPoolBuilder::new().num_threads(2).start_handler(|_| COUNTED.set(true));
    let bytes = vec![0u8; 1 << 19];
    let call = Call::from(Extrema { dims: DimSet::one(0), side: None, nans_tie: false });
    let live_after = |calls: usize| {
        for _ in 0..calls {
            let x = Input::new(&bytes, DType::U8, Layout::contiguous(&[bytes.len()]));
            cpu::run(&call, &[Source::Shared(x)], None).unwrap();
        }
        LIVE.load(SeqCst)
    };
    // One thread makes the calls while the other waits, so neither starts a helper.
    let both = Barrier::new(2);
    let growth = pool.build().unwrap().broadcast(|thread| {
        both.wait();
        let growth = (thread.index() == 0).then(|| [200, 2000].map(live_after));
        both.wait();
        growth
    });
    let [before, after] = growth[0].unwrap();
    assert!(after - before < 2000 * 16, "2000 calls left {} bytes", after - before);
}

#[test]
fn a_reduction_of_any_layout_allocates_a_small_fraction_of_its_input() {
    let _turn = COUNTER.lock();
    let pool = ThreadPoolBuilder::new().num_threads(2).start_handler(|_| COUNTED.set(true));
    let (pool, rng) = (pool.build().unwrap(), &mut Rng(0));
    let shape = [2048, 2048];
    let values = Fill::Ordinary.values(DType::F32, 2048 * 2048, rng);
    let (dtype, bytes) = (DType::F32, 4 * values.len() as isize);
    for arrangement in Arrangement::ALL {
        let x = Host::new(dtype, arrangement.layout(&shape, rng), values.iter().copied());
        for dims in [DimSet::one(0), DimSet::one(1), (0..2).collect()] {
            for call in [
                Call::from(Extrema { dims, side: None, nans_tie: false }),
                Call::from(ArgExtremum { dims, side: Side::Max, index: DType::I64 }),
                Call::from(Norm { dims, p: 2.0, dtype }),
                Call::from(Norm { dims, p: 3.0, dtype }),
                Call::from(Sum { dims }),
            ] {
                let peak = pool.install(|| {
                    let before = LIVE.load(SeqCst);
                    PEAK.store(before, SeqCst);
                    cpu::run(&call, &[Source::Shared(x.input())], None).unwrap();
                    PEAK.load(SeqCst) - before
                });
                assert!(
                    (1..bytes / 16).contains(&peak),
                    "{call:?} of {:?}: {peak} bytes",
                    x.layout
                );
            }
        }
    }
}

#[test]
fn attention_allocates_in_proportion_to_the_length() {
    let _turn = COUNTER.lock();
    // A buffer from the pool would not be counted.
    let limit = cpu::pool::limit();
    cpu::pool::set_limit(0);
    cpu::pool::empty();
    let forward = Call::from(Attention { scale: 0.1, causal: false });
    let backward = Call::from(AttentionBackward { scale: 0.1, causal: false, mask_grad: false });
    for (call, operands) in [(forward, 3), (backward, 4)] {
        let peak = |len: usize| {
            let rng = &mut Rng(0);
            let x = ordinary(&[1, 1, len, 8], DType::F32, Arrangement::Contiguous, rng);
            let padding = ordinary(&[1, 1, 1, len], DType::Bool, Arrangement::Contiguous, rng);
            // A new thread has no scratch memory left from an earlier call.
            let thread = ThreadPoolBuilder::new().num_threads(1).build().unwrap();
            thread.install(|| {
                COUNTED.set(true);
                let inputs = std::iter::repeat_n(&x, operands).chain([&padding]);
                let sources: Vec<_> = inputs.map(|x| Source::Shared(x.input())).collect();
                let before = LIVE.load(SeqCst);
                PEAK.store(before, SeqCst);
                cpu::run(&call, &sources, None).unwrap();
                COUNTED.set(false);
                PEAK.load(SeqCst) - before
            })
        };
        // All the scores would grow 16 times.
        let [short, long] = [1024, 4096].map(peak);
        assert!(short > 0 && long <= 5 * short, "{call:?}: {short} bytes, then {long}");
    }
    cpu::pool::set_limit(limit);
}

#[test]
#[ignore = "needs 4 GiB of address space"]
fn max_finds_an_index_past_two_to_the_32() {
    let (len, at) = ((1 << 32) + 1000, (1 << 32) + 777);
    let mut bytes = vec![0u8; len];
    (bytes[5], bytes[at], bytes[at + 100]) = (8, 9, 9);
    let x = Input::new(&bytes, DType::U8, Layout::contiguous(&[len]));
    let call = Call::from(ArgExtremum { dims: DimSet::one(0), side: Side::Max, index: DType::I64 });
    let outputs = cpu::run(&call, &[Source::Shared(x)], None).unwrap();
    let found: Vec<u64> =
        outputs.into_iter().flat_map(|output| Host::from_fresh(output).bits()).collect();
    assert_eq!(found, [9, at as u64]);
}
