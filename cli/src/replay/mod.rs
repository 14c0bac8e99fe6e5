//! Operator calls as JSON lines, answered through the registry. `docs/replay.md` has the format.

/// A [`Fault::Malformed`], with the arguments of `format!`.
macro_rules! malformed {
    ($($message:tt)*) => { $crate::replay::Fault::Malformed(format!($($message)*)) };
}

mod answer;
mod check;
mod command;
mod comparison;
mod expression;
mod json;
mod lines;
mod literal;
mod packed;
mod request;
mod skipped;

use std::{
    io::{self, BufRead, Write},
    panic::{AssertUnwindSafe, catch_unwind},
};

use burn::tensor::Device;
use burn_aten::{
    ErrorKind,
    registry::{DType, Registry},
};

pub use self::{
    answer::Answer,
    check::Summary,
    command::{Args, run},
};
use self::{answer::Outcome, lines::Lines, request::Request};

/// Answers calls on one device.
pub struct Replayer {
    registry: Registry,
    device: Device,
}

impl Replayer {
    /// A replayer of the built-in operators. Gradients follow `device`'s checkpointing, if it is
    /// an autodiff device already.
    pub fn new(device: Device) -> Self {
        Self { registry: Registry::new(), device }
    }

    /// Writes one answer for each line of `input`, as soon as it is known.
    pub fn serve(&self, input: impl BufRead, mut output: impl Write) -> io::Result<()> {
        self.answer_each(input, |answer| writeln!(output, "{answer}").and_then(|()| output.flush()))
    }

    /// Hands the answer to each line of `input` to `take`.
    pub fn answer_each<E: From<io::Error>>(
        &self,
        input: impl BufRead,
        mut take: impl FnMut(&Answer<'_>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let mut lines = Lines::new(input);
        while let Some((number, line)) = lines.read()? {
            take(&self.answer(number, &Request::parse(line)))?;
        }
        Ok(())
    }

    /// Burn panics when a device fails. That answers one line, and the next ones are still tried.
    fn answer<'a>(&self, number: usize, request: &Request<'a>) -> Answer<'a> {
        if let Some(note) = request.note() {
            return Answer { id: request.id, outcome: Outcome::Skipped(note.text().to_owned()) };
        }
        let name = request.name().unwrap_or_default();
        // A message names the line's operator, even when the trouble lies in an argument.
        let named = |why: String| {
            let refuser = why.split(' ').next().filter(|word| word.ends_with(':'));
            if refuser.unwrap_or_default().contains(&*name) {
                why
            } else {
                format!("{name}: {why}")
            }
        };
        let numbered = |why: String| format!("line {number}: {}", named(why));
        let run = AssertUnwindSafe(|| request.run(&self.registry, &self.device));
        let outcome = match catch_unwind(run) {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(Fault::Unsupported(dtype))) => Outcome::Unsupported(dtype),
            Ok(Err(Fault::Malformed(why))) => Outcome::Error(numbered(why)),
            Ok(Err(Fault::Refused(why))) => Outcome::Refusal(named(why)),
            Ok(Err(Fault::Hindered(why))) => Outcome::Error(named(why)),
            Ok(Err(Fault::Failed(why))) => Outcome::Failure(numbered(why)),
            Err(payload) => {
                let owned = payload.downcast_ref::<String>().map(String::as_str);
                let why = owned.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
                Outcome::Failure(numbered(format!("panicked: {why}")))
            }
        };
        Answer { id: request.id, outcome }
    }
}

/// Why a line has no result.
#[derive(Clone, Debug)]
enum Fault {
    /// The line is not a call, or is beyond a limit.
    Malformed(String),
    /// The line's own operator refused its arguments.
    Refused(String),
    /// Something else stood in the way, such as an unknown name or a refusal within an argument.
    Hindered(String),
    /// The device broke down.
    Failed(String),
    Unsupported(DType),
}

impl From<burn_aten::Error> for Fault {
    fn from(error: burn_aten::Error) -> Self {
        match error.kind() {
            ErrorKind::UnsupportedDType { dtype } => Self::Unsupported(*dtype),
            ErrorKind::Device { .. } => Self::Failed(error.to_string()),
            _ => Self::Hindered(error.to_string()),
        }
    }
}

type Result<T> = std::result::Result<T, Fault>;

/// An empty vector with room for `len` items. Where `with_capacity` would abort, this refuses.
fn with_room<T>(len: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    match items.try_reserve_exact(len) {
        Ok(()) => Ok(items),
        Err(_) => {
            let bytes = len.saturating_mul(size_of::<T>());
            Err(Fault::Hindered(format!("cannot allocate {bytes} bytes")))
        }
    }
}

/// Collects `len` results into a vector from [`with_room`].
fn gather<T>(len: usize, results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut items = with_room(len)?;
    for result in results {
        items.push(result?);
    }
    Ok(items)
}
