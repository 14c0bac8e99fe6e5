//! `burn-aten inspect`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, Result};
use burn_aten::export::{Error, Options};
use clap::Parser;

/// A convolutional model has dozens of guards, which all say that an image is large enough.
const CONDITIONS_SHOWN: usize = 8;

/// Shows what an exported model takes and gives, and all that keeps it from running here.
#[derive(Parser)]
pub struct Args {
    /// A file that torch.export.save wrote
    model: PathBuf,
}

/// Runs the command. A model that cannot run is described too, and is no failure.
pub fn run(args: &Args) -> Result<()> {
    let archive = super::open(&args.model)?;
    let (missing, others) = match archive.check(&Options::new()) {
        Ok(()) => Default::default(),
        Err(Error::Unsupported { missing_operators, other_causes, .. }) => {
            (missing_operators, other_causes)
        }
        Err(error) => return Err(error).with_context(|| args.model.display().to_string()),
    };
    let mut conditions = archive.conditions();
    if conditions.len() > CONDITIONS_SHOWN + 1 {
        let more = conditions.split_off(CONDITIONS_SHOWN).len();
        conditions.push(format!("and {more} more"));
    }
    let outputs = archive.outputs().iter().enumerate();

    let mut out = io::stdout().lock();
    writeln!(out, "exported by: PyTorch {}", archive.torch_version())?;
    writeln!(out, "parameters: {}", archive.parameter_count())?;
    for (title, lines) in [
        ("inputs", archive.inputs().iter().map(ToString::to_string).collect()),
        ("outputs", outputs.map(|(at, port)| format!("{at}  {port}")).collect()),
        ("conditions on the inputs", conditions),
        ("conditions that cannot be checked", archive.unchecked_conditions().to_vec()),
        ("missing operators", missing.clone()),
        ("other obstacles", others.clone()),
    ] {
        if !lines.is_empty() {
            writeln!(out, "{title}:\n  {}", lines.join("\n  "))?;
        }
    }
    let runs = missing.is_empty() && others.is_empty();
    Ok(writeln!(out, "runs here: {}", if runs { "yes" } else { "no" })?)
}
