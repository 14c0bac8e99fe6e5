//! Sends seeded random calls through `replay`'s parser and the registry. See `docs/replay.md`.

use std::process::ExitCode;

use burn_aten_cli::exit;
use burn_aten_tests::fuzz;

fn main() -> ExitCode {
    exit::run(|| fuzz::run(&exit::parse()))
}
