//! The options that both benchmarks have, and what follows from them.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use burn_aten_cli::device::{DeviceArgs, is_local_cpu};

use super::python::own_python;
use super::torch::{Script, Torch};

/// Who takes part, on what, and where the report goes.
#[derive(Debug, clap::Args)]
pub struct Options {
    /// The device.
    #[command(flatten)]
    pub device: DeviceArgs,
    /// Run the rows that have all of these words. May be given several times.
    #[arg(long, value_name = "WORDS")]
    pub filter: Vec<String>,
    /// The threads that each library gets (default: one per core).
    #[arg(long)]
    pub threads: Option<NonZeroUsize>,
    /// Write every figure to this file.
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Draw an SVG chart in this file.
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Print Markdown tables.
    #[arg(long)]
    pub markdown: bool,
    /// Leave out PyTorch.
    #[arg(long, conflicts_with = "python")]
    pub no_torch: bool,
    /// Leave out Burn's own operators.
    #[arg(long)]
    pub no_stock: bool,
    /// A Python that has PyTorch (default: one that is set up in Cargo's target folder).
    #[arg(long, value_name = "PATH")]
    pub python: Option<PathBuf>,
    /// Shrink every shape, to prove that the benchmark runs. The times then mean nothing.
    #[arg(long)]
    pub quick: bool,
}

impl Options {
    /// Sets the number of threads, and refuses a report that could not be written at the end.
    pub fn apply(&self) -> Result<()> {
        if let Some(threads) = self.threads {
            rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global()?;
        }
        self.json.iter().chain(&self.chart).try_for_each(|file| check_folder(file))
    }

    /// Whether `--filter` lets a row run. `matches` says whether the row has the given words.
    pub fn selects(&self, matches: impl Fn(&str) -> bool) -> bool {
        self.filter.is_empty() || self.filter.iter().any(|words| matches(words))
    }

    /// Whether the device is a GPU.
    pub fn gpu(&self) -> bool {
        matches!(self.device.device.as_str(), "wgpu" | "cuda")
    }

    /// Whether the device computes on the calling thread and rayon's, with no queue between.
    pub fn immediate(&self) -> bool {
        is_local_cpu(&self.device.device)
    }

    /// Whether the device's tensors are in this machine's main memory.
    pub fn in_main_memory(&self) -> bool {
        self.immediate() || self.device.device == "decorated"
    }

    /// PyTorch if it takes part, and the sentences that open a report.
    pub fn setting(
        &self,
        script: Script,
        simd: Option<&str>,
    ) -> Result<(Option<Torch>, Vec<String>)> {
        let (torch, about_torch) = self.torch(script, simd)?;
        let mut setting = vec![self.hardware(simd), about_torch];
        if self.quick || cfg!(debug_assertions) {
            setting.push(
                "The shapes are shrunk or the build is not optimised: the times mean nothing."
                    .to_owned(),
            );
        }
        Ok((torch, setting))
    }

    /// Writes `report` to the file of `--json`, if there is one.
    pub fn write_json(&self, report: &serde_json::Value) -> Result<()> {
        self.json.as_deref().map_or(Ok(()), |file| write(file, &format!("{report:#}\n")))
    }

    /// Writes what `draw` gives to the file of `--chart`, if there is one.
    pub fn write_chart(&self, draw: impl FnOnce() -> Result<String>) -> Result<()> {
        self.chart.as_deref().map_or(Ok(()), |file| write(file, &draw()?))
    }

    fn hardware(&self, simd: Option<&str>) -> String {
        let device = &self.device.device;
        if !self.in_main_memory() {
            return format!("Device {device}.");
        }
        let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
        let processor = model.map_or(std::env::consts::ARCH, |(_, name)| name.trim());
        let held = simd.map(|level| format!(", held to {level}")).unwrap_or_default();
        format!("Device {device} on {processor}, {} threads{held}.", rayon::current_num_threads())
    }

    /// A PyTorch that is known to start, and a sentence that names it or says why it is absent.
    fn torch(&self, script: Script, simd: Option<&str>) -> Result<(Option<Torch>, String)> {
        let absent = |why: &str| Ok((None, format!("Without PyTorch: {why}.")));
        let device = match self.device.device.as_str() {
            _ if self.no_torch => return absent("left out"),
            _ if self.in_main_memory() => "cpu",
            "cuda" => "cuda",
            _ => return absent("it does not run on this device"),
        };
        let attempt = || -> Result<(Option<Torch>, String)> {
            let python = self.python.clone().map_or_else(|| own_python(script.packages), Ok)?;
            let torch = Torch { python, script, device, simd: simd.map(str::to_owned) };
            let version = torch.spawn(&torch.allocators()[0])?.greeting()?;
            Ok((Some(torch), format!("PyTorch {version}.")))
        };
        match attempt() {
            Err(error) if self.python.is_none() => absent(&format!("{error:#}")),
            outcome => outcome,
        }
    }
}

fn check_folder(file: &Path) -> Result<()> {
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty());
    ensure!(folder.is_none_or(Path::is_dir), "the folder of {} does not exist", file.display());
    Ok(())
}

fn write(file: &Path, text: &str) -> Result<()> {
    fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))
}
