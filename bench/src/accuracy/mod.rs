//! The worst rounding errors in `f32` on a CPU, beside PyTorch's: the tables of `docs/accuracy.md`.

mod functions;
mod sweep;

use std::{
    fs,
    io::{Write, stdout},
    num::NonZeroUsize,
    path::PathBuf,
};

use anyhow::Result;
use clap::Parser;
use serde_json::json;

use self::{
    functions::{Function, ROW, Truth},
    sweep::{ELEMENT_RANGES, Errors, Peer, ROW_RANGES, sweep},
};
use crate::{
    python::own_python,
    torch::{Script, Torch},
    worker::Worker,
};

const SCRIPT: Script =
    Script { source: include_str!("../../../scripts/accuracy_torch.py"), packages: &["torch"] };

/// Prints the worst errors in f32 in units in the last place: ours, and in brackets PyTorch's.
#[derive(Debug, Parser)]
#[command(name = "accuracy")]
pub struct Args {
    /// Take every N-th f32. 1 takes them all.
    #[arg(long, value_name = "N", default_value = "61")]
    step: NonZeroUsize,
    /// Leave out PyTorch.
    #[arg(long, conflicts_with = "python")]
    no_torch: bool,
    /// A Python that has PyTorch (default: one that is set up in Cargo's target folder).
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
}

/// Runs the sweep, and prints each row as soon as it is known.
pub fn run(args: &Args) -> Result<()> {
    let mut worker = None;
    if !args.no_torch {
        let python = args.python.clone().map_or_else(|| own_python(SCRIPT.packages), Ok)?;
        let torch = Torch { python, script: SCRIPT, device: "cpu", simd: None };
        let started = worker.insert(torch.spawn(&torch.allocators()[0])?);
        writeln!(stdout(), "In brackets: PyTorch {}.", started.greeting()?)?;
    }
    let mut ask = worker
        .as_mut()
        .map(|worker| |function: &Function, inputs: &[f32]| in_torch(worker, function, inputs));
    let tables =
        [(functions::of_elements(), &ELEMENT_RANGES[..]), (functions::of_rows(), &ROW_RANGES[..])];
    for (functions, ranges) in tables {
        let heading = |&range: &f32| {
            if range == f32::MAX { "Any size".to_owned() } else { format!("Within ±{range}") }
        };
        let headings: Vec<_> = ranges.iter().map(heading).collect();
        writeln!(
            stdout(),
            "\n| Function | {} |\n|---|{}",
            headings.join(" | "),
            "--:|".repeat(ranges.len())
        )?;
        for function in &functions {
            let errors = sweep(function, args.step.get(), ask.as_mut().map(|ask| ask as Peer<'_>))?;
            writeln!(stdout(), "{}", row(&errors))?;
        }
    }
    Ok(())
}

/// The tensors go through a file, which PyTorch writes over.
fn in_torch(worker: &mut Worker, function: &Function, inputs: &[f32]) -> Result<Vec<f32>> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("values");
    fs::write(&file, bytemuck::cast_slice(inputs))?;
    let row = if matches!(function.truth, Truth::OfRow(_)) { ROW } else { inputs.len() };
    let count: usize =
        worker.ask(json!({ "function": function.name, "file": file, "row": row }))?;
    let bytes = fs::read(file)?;
    Ok(bytes.chunks_exact(4).take(count).map(bytemuck::pod_read_unaligned).collect())
}

fn row(errors: &Errors) -> String {
    let cell = |(at, &ours): (usize, &f64)| match &errors.peer {
        Some(peer) => format!("{} ({})", rounded_up(ours), rounded_up(peer[at])),
        None => rounded_up(ours),
    };
    let cells: Vec<_> = errors.ours.iter().enumerate().map(cell).collect();
    format!("| `{}` | {} |", errors.name, cells.join(" | "))
}

fn rounded_up(error: f64) -> String {
    match error {
        ..10.0 => format!("{:.1}", (10.0 * error).ceil() / 10.0),
        10.0..1e5 => format!("{}", error.ceil()),
        _ => format!("{error:.1e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A multiple of the default step, so these inputs are among those behind the manual's figures.
    const SHORT_STEP: usize = 61 * 509;
    /// Another processor adds a row up in another order, and another system has other elementary functions.
    const ALLOWANCE: f64 = 1.0;

    /// Our figures in the manual's row for `name`.
    fn stated(name: &str) -> Vec<f64> {
        let start = format!("| `{name}` |");
        let mut lines = include_str!("../../../docs/accuracy.md").lines();
        let row = lines
            .find_map(|line| line.strip_prefix(&start))
            .unwrap_or_else(|| panic!("no row for {name}"));
        row.split('|')
            .filter_map(|cell| cell.split_whitespace().next())
            .map(|ours| ours.parse().unwrap())
            .collect()
    }

    #[test]
    fn a_short_sweep_is_within_what_the_manual_states() {
        for function in functions::of_elements().iter().chain(&functions::of_rows()) {
            let (found, stated) =
                (sweep(function, SHORT_STEP, None).unwrap().ours, stated(function.name));
            assert_eq!(found.len(), stated.len(), "{}", function.name);
            let holds =
                |(found, stated): (&f64, &f64)| stated.is_finite() && *found <= stated + ALLOWANCE;
            assert!(
                found.iter().zip(&stated).all(holds),
                "{}: {found:.1?}, but the manual states {stated:?}",
                function.name
            );
        }
    }
}
