//! Tests of the command, in one binary so that Burn is linked once.

mod arguments;
mod exported;
mod recorder;
mod replay;
#[cfg(feature = "remote")]
mod serve;

use std::{
    io::{Seek, Write},
    process::{Command, Output},
};

const PROGRAM: &str = env!("CARGO_BIN_EXE_burn-aten");

fn subcommand(name: &str) -> Command {
    let mut command = Command::new(PROGRAM);
    command.arg(name);
    command
}

/// The exit status, the standard output and the standard error, for this standard input.
fn run(command: &mut Command, input: &str) -> (Option<i32>, String, String) {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).and_then(|()| file.rewind()).unwrap();
    let Output { status, stdout, stderr } = command.stdin(file).output().unwrap();
    (status.code(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}
