//! The steps of `train` against PyTorch, and its checkpoints.

use std::{fs, io, path::Path, process::Command};

use anyhow::Result;
use burn::tensor::Device;
use burn_aten_cli::device;
use burn_aten_examples::{
    Ops, Precision,
    llama::LlamaConfig,
    training::{self, CountingAllocator, Recipe, Run, Trainer},
};
use serde::Deserialize;
use serde_json::json;
use tempfile::{TempDir, tempdir};

use super::{
    common::{TIED, assert_refused, cut_in_half, edit_json, fixture, ops_on, program, tolerance},
    llama::load_for,
};

#[derive(Deserialize)]
struct Expected {
    batches: Vec<Vec<Vec<u32>>>,
    losses: Vec<f64>,
    grad_norms: Vec<f64>,
    learning_rate: f64,
}

/// The program's recipe, shrunk to suit a build without optimisation.
fn small(text: &str, seed: u64) -> Recipe {
    let recipe = Recipe::new(text, seed).unwrap();
    let config = LlamaConfig {
        hidden: 16,
        intermediate: 24,
        layers: 1,
        head_size: 4,
        context: 12,
        ..recipe.config.clone()
    };
    Recipe { config, batch: 2, ..recipe }
}

fn start<'a>(recipe: &'a Recipe, folder: Option<&Path>) -> Result<Run<'a>> {
    Run::start(recipe, Ops::Ours, &Device::flex(), folder)
}

fn losses(run: &mut Run, steps: usize) -> Vec<f64> {
    (0..steps).map(|_| run.step().unwrap()).collect()
}

/// A folder with a checkpoint of step 2.
fn saved(recipe: &Recipe) -> TempDir {
    let folder = tempdir().unwrap();
    let mut run = start(recipe, Some(folder.path())).unwrap();
    losses(&mut run, 2);
    run.save().unwrap();
    folder
}

#[test]
fn the_first_twenty_losses_are_those_of_pytorch() {
    let json = fs::read(fixture(TIED).join("training.json")).unwrap();
    let expected: Expected = serde_json::from_slice(&json).unwrap();
    assert_eq!(expected.batches.len(), 20);
    for name in device::compiled() {
        let steps = if name == "wgpu" { 3 } else { 20 };
        for &ops in ops_on(name) {
            let model = load_for(TIED, ops, Precision::F32, &device::open(name).unwrap());
            let mut trainer = Trainer::new(model, ops);
            for (i, batch) in expected.batches.iter().enumerate().take(steps) {
                let windows: Vec<&[u32]> = batch.iter().map(Vec::as_slice).collect();
                let step = trainer.step(&windows, expected.learning_rate).unwrap();
                let (loss, norm) = (expected.losses[i], expected.grad_norms[i]);
                let close =
                    |found: f64, wanted: f64| (found / wanted - 1.0).abs() < tolerance(name);
                assert!(
                    close(step.loss, loss) && close(step.gradient_norm, norm),
                    "step {i} on {name} with {ops:?}: {step:?}, not {loss} and {norm}"
                );
            }
        }
    }
}

#[test]
fn a_resumed_run_goes_exactly_as_an_unbroken_one() {
    let recipe = small(training::TEXT, 5);
    let mut unbroken = start(&recipe, None).unwrap();
    let wanted = losses(&mut unbroken, 6);

    let folder = saved(&recipe);
    let mut resumed = start(&recipe, Some(folder.path())).unwrap();
    assert_eq!(resumed.steps(), 2);
    assert_eq!(losses(&mut resumed, 4), wanted[2..]);
    assert_eq!(resumed.sample(30).unwrap(), unbroken.sample(30).unwrap());
}

#[test]
fn a_checkpoint_resumes_on_the_other_operators() {
    let (recipe, device) = (small(training::TEXT, 5), Device::flex());
    for [first, second] in [[Ops::Ours, Ops::Stock], [Ops::Stock, Ops::Ours]] {
        let folder = tempdir().unwrap();
        let mut run = Run::start(&recipe, first, &device, Some(folder.path())).unwrap();
        losses(&mut run, 2);
        run.save().unwrap();
        let wanted = losses(&mut run, 3);
        drop(run);

        let mut resumed = Run::start(&recipe, second, &device, Some(folder.path())).unwrap();
        for (found, wanted) in losses(&mut resumed, 3).into_iter().zip(wanted) {
            assert!((found - wanted).abs() < 1e-5, "{second:?}: {found}, not {wanted}");
        }
    }
}

/// The release 861abcb saved this fixture after two steps, with Burn's linear layers and AdamW.
/// It stands for what users have stored, so it is never written again.
#[test]
fn a_checkpoint_of_the_first_release_goes_on_as_an_unbroken_run() {
    let recipe = small(&"the quick brown fox jumps over the lazy dog. ".repeat(4), 5);
    let wanted = losses(&mut start(&recipe, None).unwrap(), 6);
    for ops in [Ops::Ours, Ops::Stock] {
        let folder = tempdir().unwrap();
        for file in fs::read_dir(fixture("checkpoint-format-1")).unwrap() {
            let file = file.unwrap();
            fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
        }
        let mut resumed = Run::start(&recipe, ops, &Device::flex(), Some(folder.path())).unwrap();
        assert_eq!(resumed.steps(), 2);
        for (found, wanted) in losses(&mut resumed, 4).into_iter().zip(&wanted[2..]) {
            assert!((found - wanted).abs() < 1e-5, "{ops:?}: {found}, not {wanted}");
        }
    }
}

#[test]
fn a_save_that_is_cut_off_loses_nothing() {
    let recipe = small(training::TEXT, 5);
    let folder = saved(&recipe);
    let path = |name: &str| folder.path().join(name);
    let mut run = start(&recipe, Some(folder.path())).unwrap();
    let wanted = losses(&mut run, 2);

    // A folder in the manifest's way stops the save just before it would take effect. The files
    // are then left half written, as a kill at any earlier moment might leave them.
    fs::create_dir(path("checkpoint.json.new")).unwrap();
    assert_refused(run.save(), "cannot save a checkpoint");
    drop(run);
    fs::remove_dir(path("checkpoint.json.new")).unwrap();
    fs::write(path("checkpoint.json.new"), "{\"form").unwrap();
    cut_in_half(&path("checkpoint-4-optimizer.bpk"));
    fs::write(path("checkpoint-4-notes.bpk"), "the user's own").unwrap();

    let mut run = start(&recipe, Some(folder.path())).unwrap();
    assert_eq!(losses(&mut run, 3)[..2], wanted);
    run.save().unwrap();
    let entries = fs::read_dir(folder.path()).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    let kept = [
        "checkpoint-4-notes.bpk",
        "checkpoint-5-model.bpk",
        "checkpoint-5-optimizer.bpk",
        "checkpoint.json",
        "checkpoint.lock",
    ];
    assert_eq!(names, kept);
}

#[test]
fn the_checkpoint_of_another_run_is_refused() {
    let recipe = small(training::TEXT, 5);
    let folder = saved(&recipe);
    let reversed: String = training::TEXT.chars().rev().collect();
    for (other, words) in [
        (small(training::TEXT, 6), "--seed 5"),
        (small(&reversed, 5), "another text"),
        (Recipe::new(training::TEXT, 5).unwrap(), "another model"),
    ] {
        assert_refused(start(&other, Some(folder.path())), words);
    }
    let _running = start(&recipe, Some(folder.path())).unwrap();
    assert_refused(start(&recipe, Some(folder.path())), "another run is using");
}

#[test]
fn a_damaged_checkpoint_is_refused() {
    let recipe = small(training::TEXT, 5);
    let refused = |name: &str, damage: fn(&Path), words: &str| {
        let folder = saved(&recipe);
        damage(&folder.path().join(name));
        assert_refused(start(&recipe, Some(folder.path())), words);
    };
    let flip_a_bit: fn(&Path) = |path| {
        let mut bytes = fs::read(path).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(path, bytes).unwrap();
    };
    refused("checkpoint.json", cut_in_half, "checkpoint.json is damaged");
    refused("checkpoint.json", |path| edit_json(path, "format", json!(2)), "format 2");
    refused("checkpoint-2-model.bpk", flip_a_bit, "model.bpk is damaged");
    refused("checkpoint-2-optimizer.bpk", cut_in_half, "optimizer.bpk is damaged");
    refused("checkpoint-2-model.bpk", |path| fs::remove_file(path).unwrap(), "cannot read");
}

#[test]
fn weights_without_their_manifest_are_refused_and_kept() {
    let recipe = small(training::TEXT, 5);
    let folder = saved(&recipe);
    let (manifest, aside) = (folder.path().join("checkpoint.json"), folder.path().join("aside"));
    fs::rename(&manifest, &aside).unwrap();
    assert_refused(start(&recipe, Some(folder.path())), "checkpoint.json is missing");
    fs::rename(aside, manifest).unwrap();
    assert_eq!(start(&recipe, Some(folder.path())).unwrap().steps(), 2);
}

#[test]
fn a_text_saved_on_windows_is_the_same_text() {
    let windows = format!("\u{feff}{}", training::TEXT.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let folder = tempdir().unwrap();
    let read = |bytes: &[u8], checkpoint: &Path| {
        let path = folder.path().join("text.txt");
        fs::write(&path, bytes).unwrap();
        training::read_text(&path, Some(checkpoint))
    };
    for bytes in [windows.as_bytes(), &utf16] {
        assert_eq!(read(bytes, folder.path()).unwrap(), training::TEXT);
    }
    assert_refused(read(b"caf\xe9", folder.path()), "not valid UTF-8");

    // The first release trained on such a file as it stood.
    let old = saved(&small(&windows, 5));
    let recipe = small(&read(windows.as_bytes(), old.path()).unwrap(), 5);
    assert_eq!(start(&recipe, Some(old.path())).unwrap().steps(), 2);
}

#[test]
fn a_closed_pipe_is_no_panic() {
    for (argument, status) in [("--steps=1", 0), ("--steps=0", 1)] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let mut command = Command::new(program("train"));
        command.arg(argument).stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(status), "{argument}");
    }
}

#[test]
fn a_text_must_fill_a_window() {
    assert_refused(Recipe::new("", 0), "0 characters");
    assert_refused(Recipe::new(&"é".repeat(128), 0), "128 characters");
}

#[test]
fn a_sample_starts_as_the_text_does_and_outgrows_the_context() {
    let recipe = small(&"дом и сад. ".repeat(20), 0);
    let sample = start(&recipe, None).unwrap().sample(40).unwrap();
    assert!(sample.starts_with("до"), "{sample}");
    assert_eq!(sample.chars().count(), 40);
}

#[test]
fn both_sides_of_a_comparison_do_the_same_work() {
    let (recipe, memory) = (small(training::TEXT, 0), CountingAllocator::new());
    let [ours, stock] = training::compare(&recipe, &Device::flex(), 2, &memory).unwrap();
    assert!((ours.loss - stock.loss).abs() < 1e-3, "{ours:?} against {stock:?}");
}
