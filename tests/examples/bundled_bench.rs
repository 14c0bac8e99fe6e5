//! The `bench` example, for the GPU bundle. Here it shares the suite's build of Burn.

use std::process::ExitCode;

use burn_aten_bench as bench;
use burn_aten_cli::exit;

fn main() -> ExitCode {
    exit::run(|| bench::run(&exit::parse()))
}
