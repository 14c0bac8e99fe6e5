//! Times burn-aten beside stock Burn, PyTorch and the speed of memory.

use std::process::ExitCode;

use burn_aten_bench as bench;
use burn_aten_cli::exit;

fn main() -> ExitCode {
    exit::run(|| bench::run(&exit::parse()))
}
