//! Takes the times of several contenders in turns, so that a busy moment does not favour one.

use std::time::Instant;

use anyhow::Result;
use burn::prelude::Device;
use serde::Serialize;

/// How long to measure, in seconds. `scripts/bench_torch.py` takes its turns by the same rules.
#[derive(Clone, Copy, Serialize)]
pub struct Pace {
    pub(crate) rounds: usize,
    /// A turn lasts this long, and for two batches, so that the second finds a warm cache.
    turn: f64,
    /// A turn that has lasted this long ends after one batch.
    long_turn: f64,
    /// A batch of calls is doubled until it lasts this long, to hide the clock and the final wait.
    batch: f64,
    /// A contender that has taken this long sits out the remaining rounds.
    pub(crate) allowance: f64,
}

impl Pace {
    /// For a device that computes at once.
    pub const CPU: Self =
        Self { rounds: 4, turn: 0.02, long_turn: 0.06, batch: 1e-4, allowance: 0.4 };
    /// For a device whose wait at the end of a batch is long.
    pub(crate) const GPU: Self =
        Self { rounds: 2, turn: 0.04, long_turn: 0.2, batch: 0.01, allowance: 0.4 };
    /// A single call.
    pub(crate) const QUICK: Self =
        Self { rounds: 1, turn: 0.0, long_turn: 0.0, batch: 0.0, allowance: 0.4 };

    /// The best time per call in one turn. On a `queue`, results live until their work is handed
    /// over, or fusion would skip it, and each batch waits for the device.
    pub fn turn<R>(self, queue: Option<&Device>, mut call: impl FnMut() -> R) -> Result<f64> {
        let (start, mut calls, mut best) = (Instant::now(), 1, f64::INFINITY);
        for batches in 1.. {
            let batch = Instant::now();
            for _ in 0..calls {
                let results = std::hint::black_box(call());
                queue.map(Device::flush).transpose()?;
                drop(results);
            }
            queue.map(Device::sync).transpose()?;
            let seconds = batch.elapsed().as_secs_f64();
            best = best.min(seconds / f64::from(calls));
            if seconds < self.batch {
                calls *= 2;
            }
            if start.elapsed().as_secs_f64() >= if batches > 1 { self.turn } else { self.long_turn }
            {
                break;
            }
        }
        Ok(best)
    }
}

/// Contenders, each with the place for its best time.
#[derive(Default)]
pub struct Race<'a>(Vec<Contender<'a>>);

struct Contender<'a> {
    best: &'a mut Option<f64>,
    turn: Box<dyn FnMut() -> Result<f64> + 'a>,
    spent: f64,
}

impl<'a> Race<'a> {
    /// Adds a contender. `turn` gives the best time of one turn.
    pub fn enter(&mut self, best: &'a mut Option<f64>, turn: impl FnMut() -> Result<f64> + 'a) {
        self.0.push(Contender { best, turn: Box::new(turn), spent: 0.0 });
    }

    /// A contender that has taken `allowance` seconds sits out the remaining rounds.
    pub fn run(mut self, rounds: usize, allowance: f64) -> Result<()> {
        for _ in 0..rounds {
            for contender in self.0.iter_mut().filter(|contender| contender.spent < allowance) {
                let start = Instant::now();
                let seconds = (contender.turn)()?;
                contender.spent += start.elapsed().as_secs_f64();
                *contender.best = Some(contender.best.map_or(seconds, |best| best.min(seconds)));
            }
        }
        Ok(())
    }
}

/// Whether any other thread of this process wakes while `body` runs. Known on Linux only.
pub(crate) fn wakes_a_thread(body: impl FnOnce()) -> Option<bool> {
    // A thread that was woken counts one more switch when it goes back to sleep.
    let switches = || -> Option<u64> {
        std::thread::sleep(std::time::Duration::from_millis(20));
        let own = std::fs::read_link("/proc/thread-self").ok()?;
        let mut total = 0;
        for task in std::fs::read_dir("/proc/self/task").ok()?.flatten() {
            if own.file_name() != Some(task.file_name().as_os_str()) {
                let status = std::fs::read_to_string(task.path().join("status")).ok()?;
                let count =
                    status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
                total += count?.trim().parse::<u64>().ok()?;
            }
        }
        Some(total)
    };
    let before = switches()?;
    body();
    Some(switches()? > before)
}
