//! `burn-aten run`.

use std::{
    io::{self, Write},
    num::NonZeroU32,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use burn::tensor::{Device, TensorData};
use burn_aten::{
    export::{Options, Program},
    registry::{AnyTensor, Value},
};
use clap::Parser;

use super::{summary, tensor_file};
use crate::{device::DeviceArgs, progress};

/// Runs an exported model.
#[derive(Parser)]
pub struct Args {
    /// A file that torch.export.save wrote
    model: PathBuf,
    /// A safetensors file with the inputs, under the names that `inspect` shows
    #[arg(long, value_name = "FILE")]
    inputs: Option<PathBuf>,
    /// Write the outputs to this safetensors file, as "0", "1" and so on; else print a summary
    #[arg(long, value_name = "FILE")]
    outputs: Option<PathBuf>,
    /// Print only the best time of N runs, after one that is not counted
    #[arg(long, value_name = "N")]
    repeat: Option<NonZeroU32>,
    /// Print the time by operator; with --repeat, to standard error
    #[arg(long)]
    profile: bool,
    /// Run each node of the graph by itself, and fuse none
    #[arg(long)]
    no_rewrites: bool,
    #[command(flatten)]
    device: DeviceArgs,
}

type Inputs = Vec<(String, AnyTensor)>;

/// Runs the command.
pub fn run(args: &Args) -> Result<()> {
    if let Some(outputs) = &args.outputs {
        check_target(outputs, [&args.model].into_iter().chain(&args.inputs))?;
    }
    let (archive, device) = (super::open(&args.model)?, args.device.open()?);
    let options = Options::new().with_rewrites(!args.no_rewrites);
    let program = progress::during("loading the weights", || archive.load(&device, &options))
        .with_context(|| args.model.display().to_string())?;
    let inputs = args.inputs.as_ref().map(|path| tensor_file::read(path, &device));
    let inputs = inputs.transpose()?.unwrap_or_default();
    for condition in program.unchecked_conditions() {
        writeln!(
            io::stderr(),
            "warning: this condition of the export is not checked: {condition}"
        )?;
    }

    let outputs = progress::during("running the model", || {
        program.run(inputs.clone())?.into_iter().map(on_host).collect::<Result<Vec<_>>>()
    })?;
    let mut out = io::stdout().lock();
    if let Some(path) = &args.outputs {
        let named = outputs
            .iter()
            .enumerate()
            .filter_map(|(at, data)| Some((at.to_string(), data.as_ref()?)));
        tensor_file::write(path, named)?;
    } else if args.repeat.is_none() {
        summary::outputs(&mut out, program.outputs(), &outputs)?;
    }
    drop(outputs);
    if let Some(runs) = args.repeat {
        let seconds = best_time(&program, &inputs, &device, runs)?.as_secs_f64();
        writeln!(out, "{{\"seconds\": {seconds}}}")?;
    }
    if args.profile {
        let profile = progress::during("profiling", || program.profile(inputs))?;
        match args.repeat {
            None => summary::profile(&mut out, &profile)?,
            Some(_) => summary::profile(&mut io::stderr(), &profile)?,
        }
    }
    Ok(())
}

/// Refuses, before any work, outputs that have no folder or would replace a file that the run reads.
fn check_target<'a>(outputs: &Path, sources: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let folder = outputs.parent().filter(|folder| !folder.as_os_str().is_empty());
    ensure!(
        folder.is_none_or(Path::is_dir),
        "cannot write {}: its folder does not exist",
        outputs.display()
    );
    // The new file takes the place of the old one, which must not be a device such as /dev/null.
    ensure!(
        outputs.is_file() || !outputs.exists(),
        "cannot write {}: it is no plain file",
        outputs.display()
    );
    let target = outputs.canonicalize().ok();
    for source in sources {
        let is_same = target.is_some() && source.canonicalize().ok() == target;
        ensure!(!is_same, "--outputs would overwrite {}", source.display());
    }
    Ok(())
}

/// A number becomes a 0-dim tensor. `None` and strings have no form in a file of tensors.
fn on_host(output: Value) -> Result<Option<TensorData>> {
    const NO_DIMS: [usize; 0] = [];
    Ok(match output {
        Value::Tensor(x) => Some(x.into_data()?),
        Value::Int(value) => Some(TensorData::new(vec![value], NO_DIMS)),
        Value::Float(value) => Some(TensorData::new(vec![value], NO_DIMS)),
        Value::Bool(value) => Some(TensorData::new(vec![value], NO_DIMS)),
        _ => None,
    })
}

/// With the inputs on the device, until the outputs are there.
fn best_time(
    program: &Program,
    inputs: &Inputs,
    device: &Device,
    runs: NonZeroU32,
) -> Result<Duration> {
    let bar = progress::steps("timing", runs.get().into());
    bar.wrap_iter(0..runs.get()).try_fold(Duration::MAX, |best, _| {
        let start = Instant::now();
        let outputs = program.run(inputs.clone())?;
        device.sync()?;
        let time = start.elapsed();
        drop(outputs);
        Ok(best.min(time))
    })
}
