//! Which calls our kernels took, which chains of calls they took as one, and which calls went to the
//! inner backend.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use burn_aten_ops::named;
use burn_backend::{Shape, tensor::FloatTensor};
use tracing::span::EnteredSpan;

use super::term::Term;
use crate::extension::{AtenBackend, Primitive, Primitives, span};

/// Each counter joins this list at its first call, the only one that takes the lock.
static USED: Mutex<Vec<&'static Counter>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Route {
    Taken,
    Matched,
    Forwarded,
}

/// The calls of one method that went one way, or the matches of one rule.
pub(crate) struct Counter {
    route: Route,
    method: &'static str,
    calls: AtomicU64,
}

impl Counter {
    pub const fn new(route: Route, method: &'static str) -> Self {
        Self { route, method, calls: AtomicU64::new(0) }
    }

    pub fn count(&'static self) {
        if self.calls.fetch_add(1, Relaxed) == 0 {
            USED.lock().unwrap_or_else(PoisonError::into_inner).push(self);
        }
    }

    /// Counts a call that our kernels take, and opens its span.
    pub fn take(
        &'static self,
        arguments: &dyn fmt::Debug,
        shapes: impl Iterator<Item = Shape>,
    ) -> Option<EnteredSpan> {
        self.count();
        span(self.method, arguments, shapes)
    }

    /// Counts a call that our kernels take, and runs its term.
    ///
    /// # Panics
    /// If the device fails, as it may for want of memory: Burn's methods cannot return an error.
    pub(super) fn run<B: AtenBackend>(
        &'static self,
        term: &Term,
        inputs: Primitives<B>,
    ) -> Primitives<B> {
        let _span = self.take(term, inputs.iter().map(Primitive::shape));
        named(self.method, || term.run(inputs)).unwrap_or_else(|error| panic!("{error}"))
    }

    /// [`run`](Self::run), for a term that gives one float tensor.
    pub(super) fn run_to_float<B: AtenBackend>(
        &'static self,
        term: &Term,
        inputs: Primitives<B>,
    ) -> FloatTensor<B> {
        match self.run(term, inputs).pop() {
            Some(Primitive::Float(result)) => result,
            _ => unreachable!("a term gives its method's results"),
        }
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
    let mut calls = BTreeMap::new();
    for counter in used.iter() {
        *calls.entry((counter.route, counter.method)).or_default() += counter.calls.load(Relaxed);
    }
    Counters(calls)
}

/// Numbers of calls, by the name of Burn's backend method: `"softmax"`, `"float_matmul"`. This
/// crate's own functions count as `"aten_call"` and `"aten_view"`. Chains count by the name
/// of their rule: `"softmax_backward"`. It prints as a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counters(BTreeMap<(Route, &'static str), u64>);

impl Counters {
    /// How many calls of `method` ran on our kernels.
    pub fn taken(&self, method: &str) -> u64 {
        self.calls(Route::Taken, method)
    }

    /// How many chains of calls a hosted device has run as one, by the rule of this name.
    ///
    /// The rules follow the way that Burn takes its operators apart, so a release may add or drop some.
    pub fn matched(&self, rule: &str) -> u64 {
        self.calls(Route::Matched, rule)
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
        for (title, route, unit) in [
            ("taken", Route::Taken, "calls"),
            ("\nmatched", Route::Matched, "chains"),
            ("\nforwarded", Route::Forwarded, "calls"),
        ] {
            write!(f, "{title}: {} {unit}", self.on(route).map(|(_, calls)| calls).sum::<u64>())?;
            for (method, calls) in self.on(route) {
                write!(f, "\n{calls:>10}  {method}")?;
            }
        }
        Ok(())
    }
}
