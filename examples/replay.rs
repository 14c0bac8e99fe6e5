//! `burn-aten replay`, from a checkout. See `docs/replay.md`.

use std::process::ExitCode;

use burn_aten_cli::{exit, replay};

fn main() -> ExitCode {
    exit::run(|| replay::run(&exit::parse()))
}
