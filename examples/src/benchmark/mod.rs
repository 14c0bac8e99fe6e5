//! The benchmark of whole models.
//!
//! This process only directs. For each case of the `catalog` it starts a fresh worker process for
//! each of the `contenders`, and gives them all the same job by the `protocol`. A worker for Burn
//! is this same program, which then runs `serve`. PyTorch's is `scripts/bench_models_torch.py`.

mod agreement;
mod catalog;
mod chart;
mod contenders;
mod encoder;
mod exported;
mod measure;
mod protocol;
mod report;
mod serve;
mod targets;
mod workload;

use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail, ensure};
use burn_aten_bench::{options::Options, table::Table, torch::Script};
use clap::Parser;
use serde_json::json;

use self::{measure::Bench, report::Report};
use crate::Ops;

const SCRIPT: Script = Script {
    source: include_str!("../../../scripts/bench_models_torch.py"),
    packages: &["torch", "transformers", "onnx", "onnxruntime", "onnxscript"],
};

/// Times whole models beside PyTorch and stock Burn, checks that the outputs agree, and says where
/// the time goes.
///
/// Times are the best of several, in f32 unless a row says otherwise. A ratio above 1 means that
/// burn-aten is faster. Outputs that disagree fail the run; a missed target does not. With the
/// feature `remote`, stock Burn's code runs on the decorator too.
#[derive(Debug, Parser)]
#[command(name = "bench_models")]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// The turns that each contender gets. More give steadier figures on a busy machine.
    #[arg(long, value_name = "N", default_value = "4")]
    rounds: NonZeroUsize,
    /// A BERT model: an id on the Hugging Face hub, or a folder.
    #[arg(long, value_name = "MODEL", default_value = catalog::ENCODER)]
    encoder: String,
    /// A Llama model: an id on the Hugging Face hub, or a folder.
    #[arg(long, value_name = "MODEL", default_value = catalog::DECODER)]
    decoder: String,
    /// Be a worker that runs on these operators.
    #[arg(long, hide = true, value_enum)]
    worker: Option<Ops>,
    /// As a worker, keep the weights in the dtype of their file.
    #[arg(long, hide = true, requires = "worker")]
    stored: bool,
}

/// Runs the benchmark and prints its report.
pub fn run(args: &Args) -> Result<()> {
    args.options.apply()?;
    match args.worker {
        Some(ops) => serve::serve(ops, args.stored, &args.options.device),
        None => compare(args),
    }
}

fn compare(args: &Args) -> Result<()> {
    let options = &args.options;
    let decorator = contenders::has_decorator(options);
    let mut cases = catalog::cases(&args.encoder, &args.decoder, options.quick, decorator);
    // Only PyTorch can export a model.
    if !options.no_torch {
        cases.extend(catalog::exported_cases(&args.encoder, &args.decoder, options.quick));
    }
    cases.retain(|case| options.selects(|words| case.matches(words)));
    ensure!(
        !cases.is_empty(),
        "no row matches --filter; try `inference`, `training`, `decoding` or `exported`"
    );
    // A wrong device or model is refused before PyTorch is installed.
    options.device.open()?;
    let exports = tempfile::tempdir()?;
    let jobs = cases.iter().map(|case| case.job(exports.path())).collect::<Result<Vec<_>>>()?;
    let (torch, setting) = options.setting(SCRIPT, None)?;
    let has_exports = jobs.iter().any(|job| job.export.is_some());
    let contenders = contenders::contenders(options, torch.as_ref(), has_exports);
    let bench = Bench { options, contenders: &contenders, rounds: args.rounds.get() };

    let report = Report::new(Table { markdown: options.markdown }, &contenders);
    report.begin(&setting)?;
    let mut rows = Vec::new();
    for (case, job) in cases.iter().zip(&jobs) {
        if job.export.is_some() {
            let Some(torch) = &torch else { continue };
            exported::write(torch, job).with_context(|| case.label.clone())?;
        }
        for row in bench.measure(case, job).with_context(|| case.label.clone())? {
            report.row(&row)?;
            rows.push(row);
        }
    }
    ensure!(
        !rows.is_empty(),
        "no row was run: only PyTorch can export a model. {}",
        setting.join(" ")
    );
    let verdicts = targets::judge(&rows);
    report.end(&rows, &verdicts)?;
    options.write_json(&json!({ "setting": setting, "rows": rows, "targets": verdicts }))?;
    options.write_chart(|| chart::chart(&rows, &setting.join(" ")))?;
    match rows.iter().find_map(|row| Some((&row.label, row.disagreement()?))) {
        Some((label, how)) => bail!("{label}: {how}"),
        None => Ok(()),
    }
}
