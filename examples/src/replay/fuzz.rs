//! Feeds random lines to the parser and the registry, and looks for a panic or a hang.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use burn::tensor::Device;

pub use super::calls::Calls;
use super::{Replayer, answer::Outcome, lines::Lines, request::Request};

/// The tensors are tiny, so only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// How the lines were answered.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// With results or a time.
    pub answered: u64,
    /// With an error, or as unsupported.
    pub refused: u64,
}

/// Runs the first `calls` lines of [`Calls`]. The error gives the first line that panics, hangs or
/// gets an answer that is not JSON.
pub fn run(device: &Device, calls: usize, seed: u64) -> Result<Tally> {
    let (started, starts) = mpsc::channel();
    let replayer = Replayer::new(device.clone());
    let worker = thread::spawn(move || -> Result<Tally> {
        let mut tally = Tally::default();
        for (number, line) in (1u64..).zip(Calls::new(seed).take(calls)) {
            started.send(format!(
                "call {number} of seed {seed}, {}",
                String::from_utf8_lossy(&line)
            ))?;
            try_line(&replayer, &line, &mut tally)?;
        }
        Ok(tally)
    });
    let mut current = String::new();
    loop {
        match starts.recv_timeout(PATIENCE) {
            Ok(call) => current = call,
            Err(RecvTimeoutError::Timeout) => bail!("{current}: it hangs"),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    worker.join().unwrap_or_else(|_| Err(anyhow!("it panicked"))).context(current)
}

fn try_line(replayer: &Replayer, bytes: &[u8], tally: &mut Tally) -> Result<()> {
    let mut lines = Lines::new(bytes);
    while let Some((number, line)) = lines.read()? {
        let answer = replayer.answer(number, &Request::parse(line));
        match &answer.outcome {
            Outcome::Values { .. } | Outcome::Seconds(_) => tally.answered += 1,
            Outcome::Refusal(_) | Outcome::Error(_) | Outcome::Unsupported(_) => tally.refused += 1,
            Outcome::Failure(message) => bail!("{message}"),
        }
        let text = answer.to_string();
        serde_json::from_str::<serde_json::Value>(&text).context(text)?;
    }
    Ok(())
}
