//! The benchmark: burn-aten, stock Burn, PyTorch and the speed of memory, in turns in one run.

mod calls;
mod catalog;
mod chart;
mod limits;
mod measure;
mod operands;
mod root;
mod row;
mod table;
mod targets;
mod timing;
mod torch;

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use burn_aten_ops::cpu;
use clap::Parser;
use serde_json::json;

use self::measure::{Bench, Measurement};
use self::row::Row;
use self::table::Table;
use self::timing::Pace;
use burn_aten_cli::device::{DeviceArgs, is_local_cpu};

/// Times burn-aten beside stock Burn, PyTorch and the speed of memory, and checks its results.
///
/// Times are the best of several and include allocating and freeing the results. A ratio above 1
/// means that burn-aten is faster. A wrong result fails the run; a missed target does not.
#[derive(Debug, Parser)]
pub struct Args {
    #[command(flatten)]
    device: DeviceArgs,
    /// Run the rows whose label or class has all of these words. May be given several times.
    #[arg(long, value_name = "WORDS")]
    filter: Vec<String>,
    /// The threads that each library gets [default: one per core]
    #[arg(long)]
    threads: Option<NonZeroUsize>,
    /// Hold burn-aten and PyTorch to this SIMD level: avx512, avx2, neon or baseline.
    #[arg(long, value_name = "LEVEL")]
    simd: Option<String>,
    /// Write every figure to this file.
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Draw an SVG chart in this file.
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Print Markdown tables.
    #[arg(long)]
    markdown: bool,
    /// Leave out PyTorch.
    #[arg(long, conflicts_with = "python")]
    no_torch: bool,
    /// Leave out Burn's own operators.
    #[arg(long)]
    no_stock: bool,
    /// A Python that has PyTorch [default: one that is set up in Cargo's target folder]
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
    /// Shrink every shape, to prove that the benchmark runs. The times then mean nothing.
    #[arg(long)]
    quick: bool,
    /// Start no row after this long, and report on those that were run.
    #[arg(long, value_name = "SECONDS")]
    stop_after: Option<u64>,
}

/// Runs the benchmark and prints its report.
pub fn run(args: &Args) -> Result<()> {
    if let Some(threads) = args.threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global()?;
    }
    for file in [&args.json, &args.chart].into_iter().flatten() {
        let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty());
        ensure!(folder.is_none_or(Path::is_dir), "the folder of {} does not exist", file.display());
    }
    let Some(name) = &args.simd else {
        return compare(args);
    };
    ensure!(args.immediate(), "--simd applies to the devices flex and ndarray only");
    let levels = cpu::levels();
    let names: Vec<_> = levels.iter().map(ToString::to_string).collect();
    let at = (names.iter().position(|level| level == name)).with_context(|| {
        format!("this processor has no SIMD level `{name}`, only {}", names.join(", "))
    })?;
    cpu::with_level(levels[at], || compare(args))
}

fn compare(args: &Args) -> Result<()> {
    let start = Instant::now();
    let mut rows = catalog::rows(args.gpu(), args.quick);
    rows.retain(|row| args.filter.is_empty() || args.filter.iter().any(|words| row.matches(words)));
    ensure!(!rows.is_empty(), "no row matches --filter; try `softmax`, `bf16` or `norm2 dim=0`");
    let device = args.device.open()?;
    let mut notes = Vec::new();
    let (rows, lacking): (Vec<Row>, Vec<Row>) =
        rows.into_iter().partition(|row| device.supports_dtype(row.dtype.dtype()));
    if !lacking.is_empty() {
        notes.push(format!("{} rows were left out: the device lacks their dtype.", lacking.len()));
    }
    let (workers, about_torch) = args.torch()?;
    let mut setting = vec![args.hardware(), about_torch];
    if args.quick || cfg!(debug_assertions) {
        setting.push(
            "The shapes are shrunk or the build is not optimised: the times mean nothing."
                .to_owned(),
        );
    }
    let mut bench = Bench {
        source: operands::Source::new(&device),
        device,
        immediate: args.immediate(),
        in_main_memory: args.in_main_memory(),
        stock: !args.no_stock,
        workers,
        pace: match (args.quick, args.gpu()) {
            (true, _) => Pace::QUICK,
            (false, true) => Pace::GPU,
            (false, false) => Pace::CPU,
        },
        memory: Default::default(),
    };

    let table = Table { markdown: args.markdown };
    table.begin(&setting)?;
    let mut measurements: Vec<Measurement> = Vec::new();
    for row in &rows {
        if args.stop_after.is_some_and(|limit| start.elapsed().as_secs() >= limit) {
            notes.push(format!(
                "Time ran out after {} of {} rows.",
                measurements.len(),
                rows.len()
            ));
            break;
        }
        let measurement = bench.measure(row).with_context(|| row.label())?;
        table.row(&measurement)?;
        measurements.push(measurement);
    }
    let verdicts = targets::judge(&measurements, args.gpu());
    table.end(&measurements, &verdicts, &notes)?;
    args.device.report()?;

    if let Some(file) = &args.json {
        let report = json!({ "setting": setting, "rows": measurements, "targets": verdicts, "notes": notes });
        write(file, &format!("{report:#}\n"))?;
    }
    if let Some(file) = &args.chart {
        write(file, &chart::draw(&measurements, &setting.join(" "))?)?;
    }
    match measurements.iter().find_map(|m| Some((&m.label, m.wrong.as_ref()?))) {
        Some((label, difference)) => bail!("{label} is wrong: {difference}"),
        None => Ok(()),
    }
}

fn write(file: &Path, text: &str) -> Result<()> {
    fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))
}

impl Args {
    fn gpu(&self) -> bool {
        matches!(self.device.device.as_str(), "wgpu" | "cuda")
    }

    fn immediate(&self) -> bool {
        is_local_cpu(&self.device.device)
    }

    fn in_main_memory(&self) -> bool {
        self.immediate() || self.device.device == "decorated"
    }

    fn hardware(&self) -> String {
        let device = &self.device.device;
        if !self.in_main_memory() {
            return format!("Device {device}.");
        }
        let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
        let processor = model.map_or(std::env::consts::ARCH, |(_, name)| name.trim());
        let held = self.simd.as_ref().map(|level| format!(", held to {level}")).unwrap_or_default();
        format!("Device {device} on {processor}, {} threads{held}.", rayon::current_num_threads())
    }

    /// PyTorch's workers, and a sentence that names it or says why it is absent.
    fn torch(&self) -> Result<(Vec<torch::Worker>, String)> {
        let absent = |why: &str| Ok((Vec::new(), format!("Without PyTorch: {why}.")));
        let device = match self.device.device.as_str() {
            _ if self.no_torch => return absent("left out"),
            _ if self.in_main_memory() => "cpu",
            "cuda" => "cuda",
            _ => return absent("it does not run on this device"),
        };
        let python = self.python.clone().map_or_else(torch::own_python, Ok);
        match python.and_then(|python| torch::start(&python, device, self.simd.as_deref())) {
            Ok(workers) => {
                let about = format!("PyTorch {}.", workers[0].description);
                Ok((workers, about))
            }
            Err(error) if self.python.is_none() => absent(&format!("{error:#}")),
            Err(error) => Err(error),
        }
    }
}
