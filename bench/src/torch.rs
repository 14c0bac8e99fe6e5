//! PyTorch, in worker processes that answer one JSON line with another.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::{env, fs, io};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::row::Row;
use super::timing::Pace;

const SCRIPT: &str = include_str!("../../scripts/bench_torch.py");
const REQUIREMENTS: &str = include_str!("../../scripts/requirements.txt");

pub struct Worker {
    process: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
    /// PyTorch's version, and its SIMD level or its GPU.
    pub description: String,
}

/// Starts PyTorch on `device`. On a CPU, a second worker has huge pages for its tensors.
pub fn start(python: &Path, device: &str, simd: Option<&str>) -> Result<Vec<Worker>> {
    let threads = rayon::current_num_threads().to_string();
    let spawn = |huge_pages: &&str| -> Result<Worker> {
        let mut command = Command::new(python);
        command.args(["-W", "ignore", "-c", SCRIPT, device, &threads]);
        command.env("THP_MEM_ALLOC_ENABLE", huge_pages).env("OMP_NUM_THREADS", &threads);
        if let Some(level) = simd {
            let level = if level.starts_with("avx") { level } else { "default" };
            command.env("ATEN_CPU_CAPABILITY", level);
        }
        let mut process = (command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn())
            .with_context(|| format!("cannot start {}", python.display()))?;
        let (requests, answers) =
            process.stdin.take().zip(process.stdout.take()).context("the worker has no pipes")?;
        let answers = BufReader::new(answers);
        Ok(Worker { process, requests, answers, description: String::new() })
    };
    let settings: &[&str] =
        if device == "cpu" && cfg!(target_os = "linux") { &["0", "1"] } else { &["0"] };
    let mut workers = settings.iter().map(spawn).collect::<Result<Vec<_>>>()?;
    for worker in &mut workers {
        worker.description = worker.answer()?;
    }
    Ok(workers)
}

impl Worker {
    /// Makes the row's operands and runs it once.
    pub fn prepare(&mut self, row: &Row) -> Result<()> {
        self.ask(json!({ "prepare": row }))
    }

    /// The samples of the prepared row's results, computed in float64.
    pub fn reference(&mut self) -> Result<Vec<Vec<f64>>> {
        self.ask(json!({ "reference": null }))
    }

    /// The best time of one turn on the prepared row. The answer comes once PyTorch's threads rest.
    pub fn turn(&mut self, pace: Pace) -> Result<f64> {
        self.ask(json!({ "turn": pace }))
    }

    fn ask<T: DeserializeOwned>(&mut self, request: Value) -> Result<T> {
        // Not `?` on the `io::Error`: a broken pipe here is a failure, not a reader that has left.
        if let Err(error) = writeln!(self.requests, "{request}") {
            bail!("PyTorch's worker has ended: {error}");
        }
        self.answer()
    }

    fn answer<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = String::new();
        ensure!(self.answers.read_line(&mut line)? > 0, "PyTorch's worker has ended");
        let mut answer: Value = serde_json::from_str(&line).context("PyTorch's answer")?;
        if let Some(error) = answer["error"].as_str() {
            bail!("PyTorch: {error}");
        }
        Ok(serde_json::from_value(answer["ok"].take())?)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Both fail only if the process is already gone.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The Python of the benchmark's own environment in Cargo's target folder, set up on first use.
pub fn own_python() -> Result<PathBuf> {
    let program = env::current_exe()?;
    let target = (program.ancestors().find(|folder| folder.join("CACHEDIR.TAG").exists()))
        .context("this program is not in Cargo's target folder: pass --python")?;
    let folder = target.join("bench-python");
    let python = folder.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" });
    let requirement = (REQUIREMENTS.lines().find(|line| line.starts_with("torch")))
        .context("requirements.txt does not name torch")?;
    // Written last, so that an interrupted installation is taken up again.
    let installed = folder.join("installed.txt");
    if fs::read_to_string(&installed).is_ok_and(|text| text == requirement) {
        return Ok(python);
    }
    writeln!(
        io::stderr(),
        "Installing {requirement} in {}, once. It is a large download: --python PATH uses \
         an existing PyTorch, and --no-torch none.",
        folder.display()
    )?;
    let system = if cfg!(windows) { "python" } else { "python3" };
    complete("python -m venv", Command::new(system).args(["-m", "venv"]).arg(&folder))?;
    complete("pip install", Command::new(&python).args(["-m", "pip", "install", requirement]))?;
    fs::write(installed, requirement)?;
    Ok(python)
}

fn complete(name: &str, command: &mut Command) -> Result<()> {
    let status =
        command.stdout(io::stderr()).status().with_context(|| format!("cannot run `{name}`"))?;
    ensure!(status.success(), "`{name}` failed ({status})");
    Ok(())
}
