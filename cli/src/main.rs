//! The `burn-aten` command.

use std::process::ExitCode;

#[cfg(feature = "remote")]
use burn_aten_cli::serve;
use burn_aten_cli::{
    exit,
    exported::{inspect, run},
    recorder, replay,
};
use clap::Parser;

/// PyTorch's models and operators on Burn's devices.
#[derive(Parser)]
#[command(name = "burn-aten", version)]
enum Command {
    Run(run::Args),
    Inspect(inspect::Args),
    Recorder(recorder::Args),
    Replay(replay::Args),
    #[cfg(feature = "remote")]
    Serve(serve::Args),
}

fn main() -> ExitCode {
    exit::run(|| match exit::parse() {
        Command::Run(args) => run::run(&args),
        Command::Inspect(args) => inspect::run(&args),
        Command::Recorder(args) => recorder::run(&args),
        Command::Replay(args) => replay::run(&args),
        #[cfg(feature = "remote")]
        Command::Serve(args) => serve::run(&args),
    })
}
