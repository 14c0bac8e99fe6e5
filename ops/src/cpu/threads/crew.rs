//! The helpers that stay awake for a thread's next call.
//!
//! Waking a thread takes tens of microseconds, which is as long as a whole product in a step of
//! decoding. So a helper waits a little, and runs its pool's other jobs meanwhile.

use std::{
    cell::Cell,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use smallvec::SmallVec;

use super::Job;

/// How long a helper waits for the next call.
const LINGER: Duration = Duration::from_micros(250);

/// After this long it goes back to its pool, in case other work is waiting for it to return.
const LONGEST_STAY: Duration = Duration::from_millis(5);

/// The helpers of one calling thread.
#[derive(Default)]
pub(super) struct Crew {
    /// The number of the latest job. It changes only under the lock, and is watched without it.
    round: AtomicUsize,
    board: Mutex<Board>,
}

#[derive(Default)]
struct Board {
    latest: Option<Arc<Job>>,
    /// For each share of a job, whether a helper will look here again before it leaves.
    is_present: Vec<bool>,
}

impl Crew {
    pub fn of_this_thread() -> Arc<Self> {
        thread_local!(static CREW: Arc<Crew> = Arc::default());
        CREW.try_with(Arc::clone).unwrap_or_default()
    }

    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Shows `job` to the helpers that are present. Gives its number, and the shares that still need
    /// one. The first share is the caller's.
    pub fn post(&self, job: &Arc<Job>) -> (usize, SmallVec<[usize; 8]>) {
        let (mut board, shares) = (self.board(), job.shares.len());
        board.latest = Some(Arc::clone(job));
        if board.is_present.len() < shares {
            board.is_present.resize(shares, false);
        }
        let vacant = (1..shares).filter(|&share| !board.is_present[share]).collect();
        (self.round.fetch_add(1, Relaxed).wrapping_add(1), vacant)
    }

    /// Works on `job`, which has the number `round`, and on those that follow it soon enough.
    pub fn serve(&self, share: usize, mut round: usize, mut job: Arc<Job>) {
        thread_local!(static IS_SERVING: Cell<bool> = const { Cell::new(false) });
        // A thread stays for one crew at most, and a share has one helper that stays.
        if IS_SERVING.get() || std::mem::replace(&mut self.board().is_present[share], true) {
            return job.work(share);
        }
        IS_SERVING.set(true);
        let arrival = Instant::now();
        loop {
            job.work(share);
            let deadline = (Instant::now() + LINGER).min(arrival + LONGEST_STAY);
            while self.round.load(Relaxed) == round && Instant::now() < deadline {
                if rayon::yield_now() != Some(rayon::Yield::Executed) {
                    std::thread::yield_now();
                }
            }
            // A job that was posted while this helper counted as present is still its to do.
            let mut board = self.board();
            let is_new = std::mem::replace(&mut round, self.round.load(Relaxed)) != round;
            let next = board.latest.clone().filter(|_| is_new);
            match next {
                Some(next) if arrival.elapsed() < LONGEST_STAY => job = next,
                last => {
                    board.is_present[share] = false;
                    drop(board);
                    last.inspect(|last| last.work(share));
                    return IS_SERVING.set(false);
                }
            }
        }
    }
}
