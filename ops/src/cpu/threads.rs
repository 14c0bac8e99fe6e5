//! Shares numbered tasks between the calling thread and rayon's.
//!
//! Rayon's own scopes put the caller to sleep until every helper has woken up and finished, which
//! takes longer than a kernel on a tensor in cache. Here the caller works too, and waits only for
//! tasks that have begun. A helper that comes late finds nothing left.

mod crew;

use std::{
    any::Any,
    ops::Range,
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc, LazyLock, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};

use self::crew::Crew;

type Task<'a> = &'a (dyn Fn(usize) + Sync + 'a);

/// Each thread's share is claimed in about this many pieces, so that the others can take some over.
const CLAIMS_PER_SHARE: usize = 64;

/// How often the caller looks for the last tasks' end before it starts to give up its core.
const SPINS: usize = 1 << 10;

/// How many helpers for each of its threads may wait in a pool's queue. A helper holds its job's
/// memory until it starts, and a pool that is this far behind is busy with other work.
const MOST_WAITING: usize = 64;

/// One thread's run of tasks, on a cache line of its own. Long runs keep memory streaming, and keep
/// threads from faulting in the same huge page.
#[repr(align(128))]
struct Share {
    next: AtomicUsize,
    end: usize,
}

struct Job {
    /// Alive while `unfinished` is above zero, and so while any task is claimed.
    task: *const (dyn Fn(usize) + Sync),
    shares: Vec<Share>,
    claim: usize,
    unfinished: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: the task is `Sync`, and is only used while it is alive.
unsafe impl Send for Job {}
// SAFETY: as for `Send`.
unsafe impl Sync for Job {}

impl Job {
    fn work(&self, own: usize) {
        // A helper that stayed from a larger job has no share in this one.
        let Some((earlier, later @ [_, ..])) = self.shares.split_at_checked(own) else { return };
        for share in later.iter().chain(earlier) {
            let mut finished = 0;
            while let start = share.next.fetch_add(self.claim, Ordering::Relaxed)
                && start < share.end
            {
                let tasks = start..share.end.min(start + self.claim);
                finished += tasks.len();
                self.run(tasks);
            }
            self.unfinished.fetch_sub(finished, Ordering::Release);
        }
    }

    fn run(&self, tasks: Range<usize>) {
        // SAFETY: these tasks are still counted in `unfinished`, so `for_each` has not returned.
        let task = unsafe { &*self.task };
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| tasks.for_each(task))) {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
        }
    }
}

/// A ticket for a helper to hold until it starts, or `None` if too many are waiting.
///
/// A ticket is a clone of an `Arc`, whose reference count is thus the number that wait. Each worker
/// of a pool has an `Arc` of its own, and all threads outside any pool share one.
fn ticket() -> Option<Arc<()>> {
    static OF_OUTSIDERS: LazyLock<Arc<()>> = LazyLock::new(Arc::default);
    thread_local!(static OF_WORKER: Arc<()> = Arc::default());
    let ticket = match rayon::current_thread_index() {
        Some(_) => OF_WORKER.with(Arc::clone),
        None => Arc::clone(&OF_OUTSIDERS),
    };
    (Arc::strong_count(&ticket) <= MOST_WAITING * rayon::current_num_threads()).then_some(ticket)
}

/// Runs `task` once for each number below `count`; on this thread alone unless `parallel`.
pub fn for_each(count: usize, parallel: bool, task: Task<'_>) {
    let threads = if parallel { rayon::current_num_threads().min(count) } else { 1 };
    let Some(ticket) = (threads > 1).then(ticket).flatten() else {
        return (0..count).for_each(task);
    };
    let each = count.div_ceil(threads);
    let share = |thread| Share {
        next: AtomicUsize::new(thread * each),
        end: count.min((thread + 1) * each),
    };
    let job = Arc::new(Job {
        // SAFETY: only the lifetime changes; the wait below keeps the field's promise.
        task: unsafe { std::mem::transmute::<Task<'_>, Task<'static>>(task) },
        shares: (0..threads).map(share).collect(),
        claim: each.div_ceil(CLAIMS_PER_SHARE),
        unfinished: AtomicUsize::new(count),
        panic: Mutex::new(None),
    });
    let caller = rayon::current_thread_index();
    let crew = Crew::of_this_thread();
    let (round, vacant) = crew.post(&job);
    for thread in vacant {
        let (job, ticket, crew) = (Arc::clone(&job), Arc::clone(&ticket), Arc::clone(&crew));
        rayon::spawn(move || {
            drop(ticket);
            // A caller that finds its own helper left over has other work to get back to.
            match rayon::current_thread_index() == caller {
                true => job.work(thread),
                false => crew.serve(thread, round, job),
            }
        });
    }
    job.work(0);
    let mut spins = 0;
    while job.unfinished.load(Ordering::Acquire) > 0 {
        spins += 1;
        if spins < SPINS { std::hint::spin_loop() } else { std::thread::yield_now() }
    }
    if let Some(payload) = job.panic.lock().unwrap_or_else(PoisonError::into_inner).take() {
        panic::resume_unwind(payload);
    }
}
