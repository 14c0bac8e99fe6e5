//! `burn-aten inspect` and `burn-aten run`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use burn::tensor::{Device, TensorData, Tolerance};
use burn_aten_cli::exported::tensor_file;
use tempfile::TempDir;

use super::subcommand;

fn fixture(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/exports").join(file)
}

/// The tensors of a file whose names start with `prefix`, without that.
fn tensors(path: &Path, prefix: &str) -> Vec<(String, TensorData)> {
    let all = tensor_file::read(path, &Device::flex()).unwrap().into_iter();
    all.filter_map(|(name, x)| {
        Some((name.strip_prefix(prefix)?.to_owned(), x.into_data().unwrap()))
    })
    .collect()
}

/// `run` on a fixture with its second inputs, in a new folder.
fn run(name: &str) -> (Command, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let inputs = tensors(&fixture(&format!("{name}.safetensors")), "1/input/");
    let inputs = inputs.iter().map(|(name, data)| (name.clone(), data));
    tensor_file::write(&folder.path().join("in.safetensors"), inputs).unwrap();
    let mut command = subcommand("run");
    command
        .arg(fixture(&format!("{name}.pt2")))
        .args(["--inputs", "in.safetensors"])
        .current_dir(&folder);
    (command, folder)
}

#[track_caller]
fn printed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

#[track_caller]
fn assert_fails(command: &mut Command, complaint: &str) {
    let Output { status, stderr, .. } = command.output().unwrap();
    let message = String::from_utf8(stderr).unwrap();
    assert_eq!((status.code(), message.lines().count()), (Some(1), 1), "{message}");
    assert!(message.contains(complaint), "{message}");
}

#[test]
fn inspect_shows_what_a_model_takes_and_what_it_lacks() {
    let text = printed(subcommand("inspect").arg(fixture("llama.pt2")));
    for part in [
        "parameters: 2608",
        "input_ids: int64 [s",
        "0  logits: float32 [s",
        ", 40]",
        "runs here: yes",
    ] {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
    let text = printed(subcommand("inspect").arg(fixture("refused.pt2")));
    for part in ["  torch.ops.aten.cumprod.default\n", "autocast", "runs here: no"] {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
}

#[test]
fn run_writes_pytorchs_outputs() {
    for flags in [&[][..], &["--no-rewrites"]] {
        let (mut command, folder) = run("awkward");
        assert_eq!(printed(command.args(["--outputs", "out.safetensors"]).args(flags)), "");
        let got = tensors(&folder.path().join("out.safetensors"), "");
        let want = tensors(&fixture("awkward.safetensors"), "1/output/");
        assert_eq!(got.len(), want.len());
        for ((name, got), (wanted_name, want)) in got.iter().zip(&want) {
            assert_eq!((name, got.dtype()), (wanted_name, want.dtype()));
            got.assert_approx_eq::<f32>(want, Tolerance::absolute(1e-4));
        }
    }
}

#[test]
fn run_prints_a_summary_a_time_or_a_profile() {
    let (mut command, _folder) = run("llama");
    let summary = printed(&mut command);
    assert!(summary.starts_with("0 (logits): float32 [2, 5, 40], min -"), "{summary}");
    assert!(
        printed(command.arg("--profile")).contains("      3  torch.ops.aten.rms_norm.default\n")
    );
    let time: serde_json::Value =
        serde_json::from_str(&printed(command.args(["--repeat", "2"]))).unwrap();
    assert!(time["seconds"].as_f64().unwrap() > 0.0);
}

#[test]
fn a_failure_is_one_line_and_loses_nothing() {
    let (mut command, folder) = run("llama");
    let inputs = folder.path().join("in.safetensors");
    let before = fs::read(&inputs).unwrap();
    assert_fails(command.args(["--outputs", "./in.safetensors"]), "would overwrite in.safetensors");
    assert_eq!(fs::read(&inputs).unwrap(), before);

    let with = |model: &str, inputs: &Path| {
        let mut command = subcommand("run");
        command.arg(fixture(model)).arg("--inputs").arg(inputs);
        command
    };
    assert_fails(
        with("llama.pt2", &inputs).args(["--outputs", "nowhere/out"]),
        "its folder does not exist",
    );
    assert_fails(with("llama.pt2", &inputs).arg("--outputs").arg(folder.path()), "no plain file");
    assert_fails(&mut with("awkward.pt2", &inputs), "input attention_mask: there is no such input");
    assert_fails(&mut with("refused.pt2", &inputs), "refused.pt2: the archive cannot run");
    assert_fails(&mut with("llama.safetensors", &inputs), "no zip file");
    assert_fails(&mut with("absent.pt2", &inputs), "absent.pt2");
    assert_fails(&mut with("llama.pt2", &fixture("llama.pt2")), "no safetensors file");
}
