//! `burn-aten replay`: its options, its input and its exit status.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, IsTerminal, Write},
    panic,
    path::{Path, PathBuf},
    thread,
};

use anyhow::{Context, Result, ensure};
use burn_aten::registry::Registry;
use clap::Parser;
use indicatif::ProgressBar;

use super::Replayer;
use crate::{
    device::{self, DeviceArgs},
    progress::{self, Above},
};

/// Answers PyTorch operator calls, one JSON line each, on a Burn device.
#[derive(Parser)]
pub struct Args {
    /// The calls; standard input if there is none
    file: Option<PathBuf>,
    /// Compare the answers with each line's "expect", print what differs, and fail if any does
    #[arg(long)]
    check: bool,
    /// Print the operators' schemas
    #[arg(long, conflicts_with_all = ["file", "check"])]
    list: bool,
    #[command(flatten)]
    device: DeviceArgs,
}

/// Runs the command.
pub fn run(args: &Args) -> Result<()> {
    // A device that fails makes Burn panic. On this thread, the line's answer carries the message.
    let (main, report) = (thread::current().id(), panic::take_hook());
    panic::set_hook(Box::new(move |panic| {
        if thread::current().id() != main {
            report(panic);
        }
    }));

    if args.list {
        let mut output = BufWriter::new(io::stdout().lock());
        for operator in Registry::new().operators() {
            writeln!(output, "{}", operator.schema())?;
        }
        return Ok(output.flush()?);
    }
    let (input, size) = open(args.file.as_deref())?;
    // Answers on a terminal are their own progress, and a conversation over pipes has no end to show.
    let shows_progress = args.check || size.is_some() && !io::stdout().is_terminal();
    let bar =
        if shows_progress { progress::bytes("replaying", size) } else { ProgressBar::hidden() };
    let (input, mut output) = (bar.wrap_read(input), BufWriter::new(Above(bar.clone())));
    let replayer = Replayer::new(args.device.open()?);
    if args.check {
        // With a context, a closed pipe is a failure: a check that was cut short has not passed.
        let on_cpu = device::is_local_cpu(&args.device.device);
        let summary = replayer.check(input, &mut output, on_cpu).context("the check stopped")?;
        bar.finish_and_clear();
        writeln!(output, "{summary}").and_then(|()| output.flush()).context("no summary")?;
        ensure!(summary.wrong == 0, "{} of the answers are not as expected", summary.wrong);
        ensure!(summary.passed(), "no case was checked");
    } else {
        replayer.serve(input, output)?;
        bar.finish_and_clear();
    }
    args.device.report()
}

/// The input, and its size if it is a plain file.
fn open(file: Option<&Path>) -> Result<(Box<dyn BufRead>, Option<u64>)> {
    let Some(path) = file.filter(|&path| path != Path::new("-")) else {
        return Ok((Box::new(io::stdin().lock()), None));
    };
    let context = || format!("cannot read {}", path.display());
    let mut reader = BufReader::new(File::open(path).with_context(context)?);
    // A folder opens, and fails only when it is read.
    reader.fill_buf().with_context(context)?;
    let size = path.metadata().ok().filter(|about| about.is_file()).map(|about| about.len());
    Ok((Box::new(reader), size))
}
