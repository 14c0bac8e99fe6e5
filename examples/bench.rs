//! Times burn-aten beside stock Burn, PyTorch and the speed of memory.

use std::process::ExitCode;

use burn_aten_examples::{bench, cli};
use clap::Parser;

fn main() -> ExitCode {
    cli::run(|| bench::run(&bench::Args::parse()))
}
