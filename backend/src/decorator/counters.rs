//! Which calls our kernels took, and which went to the inner backend.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use burn_backend::Shape;
use tracing::span::EnteredSpan;

use crate::extension::span;

/// Each counter joins this list at its first call, the only one that takes the lock.
static USED: Mutex<Vec<&'static Counter>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Route {
    Taken,
    Forwarded,
}

/// The calls of one method that went one way.
pub(super) struct Counter {
    route: Route,
    pub(super) method: &'static str,
    calls: AtomicU64,
}

impl Counter {
    pub(super) const fn new(route: Route, method: &'static str) -> Self {
        Self { route, method, calls: AtomicU64::new(0) }
    }

    fn count(&'static self) {
        if self.calls.fetch_add(1, Relaxed) == 0 {
            USED.lock().unwrap_or_else(PoisonError::into_inner).push(self);
        }
    }

    /// Counts a call that our kernels take, and opens its span.
    pub(super) fn take(
        &'static self,
        arguments: &dyn fmt::Debug,
        shapes: impl Iterator<Item = Shape>,
    ) -> Option<EnteredSpan> {
        self.count();
        span(self.method, arguments, shapes)
    }

    /// Counts a call that goes to the inner backend, and opens its span.
    pub(super) fn forward(&'static self) -> EnteredSpan {
        self.count();
        tracing::trace_span!("forwarded", name = self.method).entered()
    }
}

/// The calls that every decorator in this process has had so far.
///
/// A hosted device works behind its caller: read a result or call `Device::sync` first.
pub fn counters() -> Counters {
    let used = USED.lock().unwrap_or_else(PoisonError::into_inner);
    let count = |counter: &&Counter| ((counter.route, counter.method), counter.calls.load(Relaxed));
    Counters(used.iter().map(count).collect())
}

/// Numbers of calls, by the name of Burn's backend method: `"softmax"`, `"float_matmul"`. This
/// crate's own functions count as `"aten_call"` and `"aten_view"`. It prints as a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counters(BTreeMap<(Route, &'static str), u64>);

impl Counters {
    /// How many calls of `method` ran on our kernels.
    pub fn taken(&self, method: &str) -> u64 {
        self.calls(Route::Taken, method)
    }

    /// How many calls of `method` went to the inner backend.
    pub fn forwarded(&self, method: &str) -> u64 {
        self.calls(Route::Forwarded, method)
    }

    /// The calls made after `earlier` was read.
    pub fn since(mut self, earlier: &Self) -> Self {
        self.0.retain(|&(route, method), calls| {
            *calls = calls.saturating_sub(earlier.calls(route, method));
            *calls > 0
        });
        self
    }

    fn calls(&self, route: Route, method: &str) -> u64 {
        self.on(route).find(|&(name, _)| name == method).map_or(0, |(_, calls)| calls)
    }

    fn on(&self, route: Route) -> impl Iterator<Item = (&'static str, u64)> {
        self.0.iter().filter(move |(key, _)| key.0 == route).map(|(key, &calls)| (key.1, calls))
    }
}

impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (title, route) in [("taken", Route::Taken), ("\nforwarded", Route::Forwarded)] {
            write!(f, "{title}: {} calls", self.on(route).map(|(_, calls)| calls).sum::<u64>())?;
            for (method, calls) in self.on(route) {
                write!(f, "\n{calls:>10}  {method}")?;
            }
        }
        Ok(())
    }
}
