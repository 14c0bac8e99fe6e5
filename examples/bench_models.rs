//! Times whole models on burn-aten, on stock Burn and in PyTorch.

use std::process::ExitCode;

use burn_aten_cli::exit;
use burn_aten_examples::benchmark;

fn main() -> ExitCode {
    exit::run(|| benchmark::run(&exit::parse()))
}
