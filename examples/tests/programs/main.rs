//! Tests of the example programs, in one binary so that Burn is linked once.

mod bert;
mod classifier;
mod hub;
mod llama;
mod tools;
mod training;

use std::{env, path::PathBuf};

/// The example of this name, which Cargo builds beside the tests.
fn program(name: &str) -> PathBuf {
    let tests = env::current_exe().unwrap();
    let file = format!("{name}{}", env::consts::EXE_SUFFIX);
    let program = tests.ancestors().nth(2).unwrap().join("examples").join(file);
    assert!(program.exists(), "no {program:?}: cargo build --example {name}");
    program
}
