//! Tests of the command, in one binary so that Burn is linked once.

mod arguments;
mod exported;
mod recorder;
mod replay;
#[cfg(feature = "remote")]
mod serve;

use std::process::Command;

const PROGRAM: &str = env!("CARGO_BIN_EXE_burn-aten");

fn subcommand(name: &str) -> Command {
    let mut command = Command::new(PROGRAM);
    command.arg(name);
    command
}
