//! The benchmark: burn-aten, stock Burn, PyTorch and the speed of memory, in turns in one run.
//!
//! [`run`] times single operators. [`accuracy`] measures their rounding errors.
//! The other public modules serve the benchmark of whole models too.

pub mod accuracy;
mod calls;
mod catalog;
pub mod chart;
mod headline;
pub mod limits;
mod measure;
mod operands;
pub mod options;
pub mod profile;
mod python;
mod root;
mod row;
pub mod table;
pub mod targets;
pub mod timing;
pub mod torch;
pub mod worker;

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use burn_aten_ops::cpu;
use clap::Parser;
use serde_json::json;

use self::measure::{Bench, Measurement};
use self::options::Options;
use self::row::Row;
use self::table::Table;
use self::timing::Pace;
use self::torch::{Script, Torch};

const SCRIPT: Script =
    Script { source: include_str!("../../scripts/bench_torch.py"), packages: &["torch"] };

/// Times burn-aten beside stock Burn, PyTorch and the speed of memory, and checks its results.
///
/// Times are the best of several and include allocating and freeing the results. A ratio above 1
/// means that burn-aten is faster. A wrong result fails the run; a missed target does not.
#[derive(Debug, Parser)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// Hold burn-aten and PyTorch to this SIMD level: avx512, avx2, neon or baseline.
    #[arg(long, value_name = "LEVEL")]
    simd: Option<String>,
    /// Start no row after this long, and report on those that were run.
    #[arg(long, value_name = "SECONDS")]
    stop_after: Option<u64>,
}

/// Runs the benchmark and prints its report.
pub fn run(args: &Args) -> Result<()> {
    args.options.apply()?;
    let Some(name) = &args.simd else {
        return compare(args);
    };
    ensure!(args.options.immediate(), "--simd applies to the devices flex and ndarray only");
    let levels = cpu::levels();
    let names: Vec<_> = levels.iter().map(ToString::to_string).collect();
    let at = (names.iter().position(|level| level == name)).with_context(|| {
        format!("this processor has no SIMD level `{name}`, only {}", names.join(", "))
    })?;
    cpu::with_level(levels[at], || compare(args))
}

fn compare(args: &Args) -> Result<()> {
    let (start, options) = (Instant::now(), &args.options);
    let mut rows = catalog::rows(options.gpu(), options.quick);
    rows.retain(|row| options.selects(|words| row.matches(words)));
    ensure!(!rows.is_empty(), "no row matches --filter; try `softmax`, `bf16` or `norm2 dim=0`");
    let device = options.device.open()?;
    let mut notes = Vec::new();
    let (rows, lacking): (Vec<Row>, Vec<Row>) =
        rows.into_iter().partition(|row| device.supports_dtype(row.dtype.dtype()));
    if !lacking.is_empty() {
        notes.push(format!("{} rows were left out: the device lacks their dtype.", lacking.len()));
    }
    let (torch, setting) = options.setting(SCRIPT, args.simd.as_deref())?;
    let workers = torch.as_ref().map(Torch::start_all).transpose()?.unwrap_or_default();
    let mut bench = Bench {
        source: operands::Source::new(&device),
        device,
        immediate: options.immediate(),
        in_main_memory: options.in_main_memory(),
        stock: !options.no_stock,
        workers,
        pace: match (options.quick, options.gpu()) {
            (true, _) => Pace::QUICK,
            (false, true) => Pace::GPU,
            (false, false) => Pace::CPU,
        },
        memory: Default::default(),
    };

    let table = Table { markdown: options.markdown };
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
    let verdicts = targets::judge(&measurements, options.gpu());
    table.end(&measurements, &verdicts, &notes)?;
    options.device.report()?;

    let report =
        json!({ "setting": setting, "rows": measurements, "targets": verdicts, "notes": notes });
    options.write_json(&report)?;
    options.write_chart(|| headline::chart(&measurements, &setting.join(" ")))?;
    match measurements.iter().find_map(|m| Some((&m.label, m.wrong.as_ref()?))) {
        Some((label, difference)) => bail!("{label} is wrong: {difference}"),
        None => Ok(()),
    }
}
