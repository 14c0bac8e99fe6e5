//! Says where the time goes, by adding up the spans that burn-aten opens around its operators.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use serde::{Deserialize, Serialize};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

/// The seconds of one run.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Profile {
    /// In each operator, without those that it calls.
    pub operators: BTreeMap<String, f64>,
    /// In all, between the operators too.
    pub total: f64,
}

/// Profiles what `body` does on this thread. If it calls the function that it is given, the profile
/// starts again from there.
pub fn record<R>(body: impl FnOnce(&dyn Fn()) -> R) -> (R, Profile) {
    let recorder = Arc::new(Recorder(Mutex::new(State::new())));
    let restart = || *recorder.state() = State::new();
    let result = tracing::subscriber::with_default(Arc::clone(&recorder), || body(&restart));
    let state = recorder.state();
    let total = state.start.elapsed().as_secs_f64();
    (result, Profile { operators: state.operators.clone(), total })
}

struct Recorder(Mutex<State>);

struct State {
    start: Instant,
    /// The operator of each span. A span's id is its place here, counted from 1.
    names: Vec<String>,
    /// The spans that are open, innermost last.
    open: Vec<Open>,
    operators: BTreeMap<String, f64>,
}

struct Open {
    start: Instant,
    in_inner_spans: f64,
}

impl State {
    fn new() -> Self {
        Self {
            start: Instant::now(),
            names: Vec::new(),
            open: Vec::new(),
            operators: BTreeMap::new(),
        }
    }
}

impl Recorder {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Subscriber for Recorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        *metadata.level() == Level::DEBUG && metadata.target().starts_with("burn_aten")
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let mut name = Name(String::new());
        span.record(&mut name);
        let mut state = self.state();
        state.names.push(name.0);
        Id::from_u64(state.names.len() as u64)
    }

    fn enter(&self, _: &Id) {
        self.state().open.push(Open { start: Instant::now(), in_inner_spans: 0.0 });
    }

    fn exit(&self, id: &Id) {
        let mut state = self.state();
        let Some(span) = state.open.pop() else { return };
        let seconds = span.start.elapsed().as_secs_f64();
        if let Some(outer) = state.open.last_mut() {
            outer.in_inner_spans += seconds;
        }
        let name = state.names[id.into_u64() as usize - 1].clone();
        *state.operators.entry(name).or_default() += seconds - span.in_inner_spans;
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event<'_>) {}
}

/// Reads an operator's name from the fields of its span.
struct Name(String);

impl Visit for Name {
    fn record_str(&mut self, field: &Field, value: &str) {
        if field.name() == "name" {
            self.0 = value.to_owned();
        }
    }

    /// A span of autodiff is named for its pass. Its plan, as in `Call(Softmax(..))`, has the rest.
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        if field.name() == "plan" && matches!(self.0.as_str(), "backward" | "recompute") {
            let plan = format!("{value:?}");
            let operator = plan.split(|c: char| !c.is_alphanumeric()).nth(1).unwrap_or_default();
            self.0 = format!("{}: {operator}", self.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use burn::prelude::{Device, Tensor};

    use super::*;

    #[test]
    fn both_passes_are_named_and_a_restart_forgets() {
        let x = Tensor::<2>::ones([2, 3], &Device::flex().autodiff()).require_grad();
        let ((), profile) = record(|restart| {
            drop(burn_aten::softmax(x.clone(), 1));
            restart();
            drop(burn_aten::silu(x.clone()).sum().backward());
        });
        let names: Vec<_> = profile.operators.keys().map(String::as_str).collect();
        assert!(names.contains(&"backward: ActivateBackward") && names.len() > 1, "{names:?}");
        assert!(!names.contains(&"softmax"), "{names:?}");
        assert!(profile.operators.values().sum::<f64>() <= profile.total);
    }
}
