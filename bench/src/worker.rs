//! A process that answers each line of JSON with another: `{"ok": ...}` or `{"error": "..."}`.
//!
//! It speaks first, with a greeting that says what it is.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// The longest wait for a worker's threads to go idle. Some drivers keep a thread busy for good.
const LONGEST_WAIT: Duration = Duration::from_millis(300);

/// A running worker. Dropping it ends the process.
pub struct Worker {
    name: String,
    process: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Worker {
    /// Starts `command` and does not wait for it, so that several can start side by side.
    pub fn spawn(name: &str, command: &mut Command) -> Result<Self> {
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process =
            spawned.with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let (requests, answers) =
            process.stdin.take().zip(process.stdout.take()).context("the worker has no pipes")?;
        Ok(Self { name: name.to_owned(), process, requests, answers: BufReader::new(answers) })
    }

    /// Waits until it is ready. Call this once, before any request.
    pub fn greeting(&mut self) -> Result<String> {
        self.answer()
    }

    /// The answer to `request`, given once the worker's threads are at rest.
    pub fn ask<T: DeserializeOwned>(&mut self, request: impl Serialize) -> Result<T> {
        let line = serde_json::to_string(&request)?;
        // Not `?` on the `io::Error`: a broken pipe here is a failure, not a reader that has left.
        if let Err(error) = writeln!(self.requests, "{line}") {
            bail!("{}: the worker has ended: {error}", self.name);
        }
        let answer = self.answer()?;
        self.wait_for_rest();
        Ok(answer)
    }

    /// The most bytes that the process has had in main memory so far. Known on Linux only.
    pub fn peak_memory(&self) -> Option<u64> {
        let status = fs::read_to_string(self.in_proc("status")).ok()?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
        Some(1024 * peak.split_whitespace().next()?.parse::<u64>().ok()?)
    }

    fn answer<T: DeserializeOwned>(&mut self) -> Result<T> {
        let (name, mut line) = (&self.name, String::new());
        ensure!(self.answers.read_line(&mut line)? > 0, "{name}: the worker has ended");
        let mut answer: Value =
            serde_json::from_str(&line).with_context(|| format!("{name}: an unreadable answer"))?;
        if let Some(error) = answer["error"].as_str() {
            bail!("{name}: {error}");
        }
        Ok(serde_json::from_value(answer["ok"].take())?)
    }

    /// A pool's threads spin for a while after their work, and would slow the next contender.
    fn wait_for_rest(&self) {
        let start = Instant::now();
        while start.elapsed() < LONGEST_WAIT {
            match self.is_running() {
                Some(true) => thread::sleep(Duration::from_millis(1)),
                Some(false) => return,
                None => return thread::sleep(Duration::from_millis(50)),
            }
        }
    }

    /// Whether any of its threads wants a core. Known on Linux only.
    fn is_running(&self) -> Option<bool> {
        let tasks = fs::read_dir(self.in_proc("task")).ok()?;
        let mut statuses =
            tasks.flatten().filter_map(|task| fs::read_to_string(task.path().join("status")).ok());
        Some(statuses.any(|status| status.contains("State:\tR")))
    }

    fn in_proc(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.process.id()).into()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Both fail only if the process is already gone.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
