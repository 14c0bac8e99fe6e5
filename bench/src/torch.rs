//! Starts PyTorch's workers.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::worker::Worker;

/// A worker's program, which takes a device and a thread count as its arguments.
#[derive(Clone, Copy)]
pub struct Script {
    /// Its text.
    pub source: &'static str,
    /// What it needs of `scripts/requirements.txt`.
    pub packages: &'static [&'static str],
}

/// A way for PyTorch to get its memory. None is the fastest everywhere, so each has a process.
pub struct Allocator {
    /// What the report calls that process.
    pub name: &'static str,
    variables: &'static [(&'static str, &'static str)],
}

const ALLOCATORS: &[Allocator] = &[
    Allocator { name: "PyTorch", variables: &[] },
    Allocator {
        name: "PyTorch keeping its memory",
        variables: &[("MALLOC_TRIM_THRESHOLD_", "4000000000"), ("MALLOC_MMAP_MAX_", "0")],
    },
    Allocator { name: "PyTorch with huge pages", variables: &[("THP_MEM_ALLOC_ENABLE", "1")] },
];

/// How to run a script on PyTorch, with as many threads as rayon has.
#[derive(Clone)]
pub struct Torch {
    pub(crate) python: PathBuf,
    pub(crate) script: Script,
    pub(crate) device: &'static str,
    pub(crate) simd: Option<String>,
}

impl Torch {
    /// Those that make a difference here, the plain one first.
    pub fn allocators(&self) -> &'static [Allocator] {
        let all = self.device == "cpu" && cfg!(target_os = "linux");
        if all { ALLOCATORS } else { &ALLOCATORS[..1] }
    }

    /// Starts a worker. Its greeting is PyTorch's version, and its SIMD level or its GPU.
    pub fn spawn(&self, allocator: &Allocator) -> Result<Worker> {
        let threads = rayon::current_num_threads().to_string();
        let mut command = Command::new(&self.python);
        command.args(["-W", "ignore", "-c", self.script.source, self.device, &threads]);
        for (variable, _) in ALLOCATORS.iter().flat_map(|allocator| allocator.variables) {
            command.env_remove(variable);
        }
        command.envs(allocator.variables.iter().copied()).env("OMP_NUM_THREADS", &threads);
        if let Some(level) = self.simd.as_deref() {
            let level = if level.starts_with("avx") { level } else { "default" };
            command.env("ATEN_CPU_CAPABILITY", level);
        }
        Worker::spawn(allocator.name, &mut command)
    }

    /// A ready worker for each allocator.
    pub(crate) fn start_all(&self) -> Result<Vec<Worker>> {
        let spawned = self.allocators().iter().map(|allocator| self.spawn(allocator));
        let mut workers = spawned.collect::<Result<Vec<_>>>()?;
        for worker in &mut workers {
            worker.greeting()?;
        }
        Ok(workers)
    }
}
