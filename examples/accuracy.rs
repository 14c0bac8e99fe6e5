//! Measures the rounding errors of the elementary functions and the activations, beside PyTorch's.

use std::process::ExitCode;

use burn_aten_bench::accuracy;
use burn_aten_cli::exit;

fn main() -> ExitCode {
    exit::run(|| accuracy::run(&exit::parse()))
}
