//! The `fine_tune` example.

use std::{fs, path::Path, process::Command};

use super::common::{BERT, fixture, program};

/// What it prints to standard output if it succeeds, and else to standard error.
fn fine_tune(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    let archive = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/exports/bert.pt2");
    let mut command = Command::new(program("fine_tune"));
    command.arg(archive).arg("--tokenizer").arg(fixture(BERT)).args(["--max-tokens", "16"]);
    let output = command.args(arguments).current_dir(folder).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn it_learns_to_tell_cats_from_dogs_and_keeps_that() {
    let folder = tempfile::tempdir().unwrap();
    let places = ["sat", "lay", "sat on a mat", "lay on the rug", "sat on the rug"];
    let lines = places.map(|place| format!("0\tThe cat {place}.\r\n1\tThe dog {place}.\r\n\r\n"));
    fs::write(folder.path().join("pets.tsv"), format!("\u{feff}{}", lines.concat().repeat(3)))
        .unwrap();

    let training = [
        "--data",
        "pets.tsv",
        "--learning-rate",
        "0.005",
        "--epochs",
        "40",
        "--batch-size",
        "24",
        "--save",
        "pets.bpk",
    ];
    let text = fine_tune(folder.path(), &training).unwrap();
    let (first, all_right) = (text.lines().next().unwrap(), "6 of 6 held-out texts right");
    assert!(!first.ends_with(all_right) && text.trim_end().ends_with(all_right), "{text}");
    let again =
        fine_tune(folder.path(), &["--data", "pets.tsv", "--epochs", "0", "--load", "pets.bpk"]);
    assert!(again.as_ref().unwrap().contains(all_right), "{again:?}");
}

#[test]
fn its_own_examples_run_and_a_bad_line_is_named() {
    let folder = tempfile::tempdir().unwrap();
    assert!(fine_tune(folder.path(), &["--epochs", "1"]).unwrap().contains("epoch 1: loss"));
    for (lines, complaint) in [
        ("0\tcat\n\n2\tdog", "line 3: the class must be from 0 to 1"),
        ("0,cat", "line 1: it must be"),
    ] {
        fs::write(folder.path().join("bad.tsv"), lines).unwrap();
        let message = fine_tune(folder.path(), &["--data", "bad.tsv"]).unwrap_err();
        assert!(message.contains(complaint), "{message}");
    }
}
