//! The program, as `scripts/cuda-dump.sh` runs it.

use std::{
    fs,
    path::Path,
    process::{Command, Output},
};

use serde_json::Value;

fn dump(folder: &Path, filter: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cuda-dump"));
    command.arg(folder).args(["--filter", filter]).output().unwrap()
}

#[test]
fn a_case_names_its_sources_and_counts_each_tensor_once() {
    let folder = tempfile::tempdir().unwrap();
    assert!(dump(folder.path(), "argmax_bf16_all").status.success());
    let read = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    let case: Value = serde_json::from_str(&read("argmax_bf16_all.json")).unwrap();
    // The input, one value and one index.
    assert_eq!([&case["elements"], &case["bytes"]], [1 << 28, (2 << 28) + 2 + 8]);
    let launches = case["launches"].as_array().unwrap();
    assert_eq!(launches.len(), 2);
    for launch in launches {
        let source = read(launch["source"].as_str().unwrap());
        assert!(source.contains(launch["entry"].as_str().unwrap()));
        assert!(source.contains("__grid_constant__"));
    }
}

#[test]
fn a_filter_that_matches_nothing_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let output = dump(folder.path(), "convolution");
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("convolution"));
}
