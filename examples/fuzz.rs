//! Sends seeded random calls through `replay`'s parser and the registry. See `docs/replay.md`.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Result;
use burn_aten_examples::{
    cli,
    device::DeviceArgs,
    replay::fuzz::{self, Calls, Tally},
};
use clap::Parser;

/// Looks for a call that panics or hangs.
#[derive(Parser)]
struct Args {
    /// How many calls to make
    #[arg(long, default_value_t = 1_000_000)]
    calls: usize,
    /// The same seed gives the same calls
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Print the calls for `replay`, instead of running them
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    device: DeviceArgs,
}

fn main() -> ExitCode {
    cli::run(|| run(&Args::parse()))
}

fn run(args: &Args) -> Result<()> {
    let mut output = io::stdout().lock();
    if args.print {
        for line in Calls::new(args.seed).take(args.calls) {
            output.write_all(&line)?;
            writeln!(output)?;
        }
    } else {
        let Tally { answered, refused } = fuzz::run(&args.device.open()?, args.calls, args.seed)?;
        writeln!(output, "{answered} lines answered, {refused} refused; no panic and no hang")?;
    }
    Ok(())
}
