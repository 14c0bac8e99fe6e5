//! The built programs, the fixtures, and the checks that several of the tests make.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use burn_aten_examples::Ops;
use serde_json::Value;
use tempfile::{TempDir, tempdir};

/// Its `max_seq_length` is 12, and it has 20 positions.
pub const BERT: &str = "tiny-bert";
/// A Llama in f32, with a tied head.
pub const TIED: &str = "tiny-llama";
/// A Llama in two bf16 shards, with biases, its own head and Llama 3's rotary scaling.
pub const UNTIED: &str = "tiny-llama-untied";

/// The example of this name, which Cargo builds beside the tests.
pub fn program(name: &str) -> PathBuf {
    let tests = env::current_exe().unwrap();
    let file = format!("{name}{}", env::consts::EXE_SUFFIX);
    let program = tests.ancestors().nth(2).unwrap().join("examples").join(file);
    assert!(program.exists(), "no {program:?}: cargo build --example {name}");
    program
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

pub fn copy_of(name: &str) -> TempDir {
    let copy = tempdir().unwrap();
    for entry in fs::read_dir(fixture(name)).unwrap().map(Result::unwrap) {
        fs::write(copy.path().join(entry.file_name()), fs::read(entry.path()).unwrap()).unwrap();
    }
    copy
}

pub fn edit_json(path: &Path, key: &str, value: Value) {
    let mut json: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    json[key] = value;
    fs::write(path, json.to_string()).unwrap();
}

pub fn cut_in_half(path: &Path) {
    let bytes = fs::read(path).unwrap();
    fs::write(path, &bytes[..bytes.len() / 2]).unwrap();
}

/// Stock Burn tunes a kernel for each new shape, which takes minutes on software Vulkan.
pub fn ops_on(device: &str) -> &'static [Ops] {
    if device == "wgpu" { &[Ops::Ours] } else { &Ops::BOTH }
}

/// Burn's products on CUDA may round their inputs to TF32.
pub fn tolerance(device: &str) -> f64 {
    if device == "cuda" { 5e-2 } else { 1e-3 }
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, words: &str) {
    let Err(error) = result else { panic!("accepted, instead of saying {words:?}") };
    let message = format!("{error:#}");
    assert!(message.contains(words), "{message:?} does not say {words:?}");
}

#[track_caller]
pub fn assert_near(found: &[f32], wanted: &[f32], tolerance: f64, case: &str) {
    assert_eq!(found.len(), wanted.len(), "{case}");
    for (i, (found, wanted)) in found.iter().zip(wanted).enumerate() {
        let error = f64::from(found - wanted).abs();
        assert!(error < tolerance, "{case}: value {i} is {found}, not {wanted}");
    }
}
