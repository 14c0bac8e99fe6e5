//! The model of `embed` against `transformers`, the program's output, and what they refuse.

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Output, Stdio},
};

use anyhow::Result;
use burn::tensor::Device;
use burn_aten_cli::device;
use burn_aten_examples::{
    Ops,
    bert::{Bert, BertConfig, FineTuning, SentenceTokenizer, pad},
    hub::ModelFiles,
};
use burn_aten_tests::on_every_cpu;
use serde::Deserialize;
use serde_json::{Value, json};

use super::common::{
    BERT, TIED, assert_near, assert_refused, copy_of, cut_in_half, edit_json, fixture, ops_on,
    program, tolerance,
};

#[derive(Deserialize)]
struct Expected {
    sentences: Vec<String>,
    tokens: Vec<Vec<u32>>,
    embeddings: Vec<Vec<f32>>,
    learning_rate: f64,
    losses: Vec<f64>,
}

impl Expected {
    fn read() -> Self {
        serde_json::from_slice(&fs::read(fixture(BERT).join("expected.json")).unwrap()).unwrap()
    }

    fn tokens(&self) -> Vec<&[u32]> {
        self.tokens.iter().map(Vec::as_slice).collect()
    }
}

fn load(folder: &Path, ops: Ops, device: &Device) -> Result<Bert> {
    let files = ModelFiles::folder(folder);
    Bert::load(&files, &BertConfig::load(&files)?, ops, device)
}

fn tokenizer(folder: &Path) -> Result<SentenceTokenizer> {
    let files = ModelFiles::folder(folder);
    SentenceTokenizer::load(&files, &BertConfig::load(&files)?)
}

/// Runs the program on the fixture, with `input` as its standard input.
fn embed(arguments: &[&str], input: &str) -> Output {
    let mut command = Command::new(program("embed"));
    command.arg("--model").arg(fixture(BERT)).args(arguments);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

#[test]
fn padded_embeddings_are_those_of_transformers() {
    let expected = Expected::read();
    // Software Vulkan would take long to compile a kernel for each of these shapes.
    for name in device::compiled().into_iter().filter(|&name| name != "wgpu") {
        for &ops in ops_on(name) {
            let model = load(&fixture(BERT), ops, &device::open(name).unwrap()).unwrap();
            let found = model.embed_all(&expected.tokens()).unwrap();
            let case = format!("on {name} with {ops:?}");
            assert_near(
                &found.concat(),
                &expected.embeddings.concat(),
                tolerance(name) / 10.0,
                &case,
            );
        }
    }
}

#[test]
fn sentences_keep_their_order_across_batches() {
    let expected = Expected::read();
    let model = load(&fixture(BERT), Ops::Ours, &Device::flex()).unwrap();
    // 180 sentences of up to 12 tokens are more than one batch takes.
    let found = model.embed_all(&expected.tokens().repeat(30)).unwrap();
    assert_eq!(found.len(), 180);
    for some in found.chunks(expected.tokens.len()) {
        assert_near(&some.concat(), &expected.embeddings.concat(), 1e-4, "in two batches");
    }
}

#[test]
fn the_first_losses_of_fine_tuning_are_those_of_pytorch() {
    let expected = Expected::read();
    on_every_cpu(|_, device| {
        for ops in Ops::BOTH {
            let mut tuning = FineTuning::new(load(&fixture(BERT), ops, device).unwrap());
            for (step, wanted) in expected.losses.iter().enumerate() {
                let (ids, mask) = pad(&expected.tokens(), device);
                let found = tuning.step(ids, mask, expected.learning_rate).unwrap();
                assert!(
                    (found - wanted).abs() < 1e-3,
                    "{ops:?}, step {step}: {found}, not {wanted}"
                );
            }
            let (ids, mask) = pad(&expected.tokens()[..3], device);
            assert_refused(tuning.step(ids, mask, 0.1), "made of pairs");
            assert!(!tuning.model().unwrap().device().is_autodiff());
        }
    });
}

#[test]
fn a_sentence_is_cut_at_the_stated_limit_or_else_at_the_last_position() {
    let (expected, copy) = (Expected::read(), copy_of(BERT));
    let stated = tokenizer(copy.path()).unwrap();
    for (text, tokens) in expected.sentences.iter().zip(&expected.tokens) {
        assert_eq!(&stated.encode(text).unwrap().tokens, tokens);
    }
    fs::remove_file(copy.path().join("sentence_bert_config.json")).unwrap();
    let long = tokenizer(copy.path()).unwrap().encode(&"cat ".repeat(30)).unwrap();
    assert_eq!((long.tokens.len(), long.cut), (20, 12));
}

#[test]
fn a_model_that_would_be_computed_wrongly_is_refused() {
    let refused = |change: &dyn Fn(&Path), words: &str| {
        let copy = copy_of(BERT);
        change(copy.path());
        assert_refused(load(copy.path(), Ops::Ours, &Device::flex()), words);
    };
    for (key, value, words) in [
        ("model_type", json!("roberta"), "\"roberta\""),
        ("hidden_act", json!("gelu_new"), "hidden_act"),
        ("position_embedding_type", json!("relative_key"), "position_embedding_type"),
        ("is_decoder", json!(true), "is_decoder"),
        ("num_attention_heads", json!(0), "num_attention_heads"),
        ("num_attention_heads", json!(3), "evenly"),
        ("intermediate_size", json!(32), "has shape [24, 16]"),
        ("num_hidden_layers", json!(1 << 29), "no encoder.layer.2"),
        ("num_hidden_layers", json!(1), "the weights hold encoder.layer.1."),
    ] {
        refused(&|folder| edit_json(&folder.join("config.json"), key, value.clone()), words);
    }
    let llama = fs::read(fixture(TIED).join("model.safetensors")).unwrap();
    let files: [(&str, &[u8], &str); 3] = [
        ("model.safetensors", llama.as_slice(), "no embeddings.word_embeddings.weight"),
        ("modules.json", br#"[{"type": "sentence_transformers.models.Dense"}]"#, "Dense"),
        ("1_Pooling/config.json", br#"{"pooling_mode_cls_token": true}"#, "only mean pooling"),
    ];
    for (name, bytes, words) in files {
        let write = |folder: &Path| {
            fs::create_dir(folder.join("1_Pooling")).unwrap();
            fs::write(folder.join(name), bytes).unwrap();
        };
        refused(&write, words);
    }
    refused(&|folder| cut_in_half(&folder.join("model.safetensors")), "truncated");
}

#[test]
fn the_program_prints_json_and_says_what_it_cut() {
    let expected = Expected::read();
    let output =
        embed(&["--json"], &format!("\u{feff}{}\r\n", expected.sentences.join("\r\n\r\n")));
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(errors.starts_with("sentence 6 is cut"), "{errors}");

    let json: Value = serde_json::from_slice(&output.stdout).unwrap();
    let rows = |key: &str| serde_json::from_value::<Vec<Vec<f32>>>(json[key].clone()).unwrap();
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let all = &expected.embeddings;
    let cosines: Vec<Vec<f32>> =
        all.iter().map(|a| all.iter().map(|b| dot(a, b)).collect()).collect();
    assert_eq!(json["sentences"], json!(expected.sentences));
    assert_near(&rows("embeddings").concat(), &all.concat(), 1e-4, "embeddings");
    assert_near(&rows("similarities").concat(), &cosines.concat(), 1e-4, "similarities");
}

#[test]
fn the_program_prints_a_table_of_few_sentences_and_the_nearest_of_many() {
    let printed = |arguments: &[&str]| String::from_utf8(embed(arguments, "").stdout).unwrap();
    let table = "       1      2\n1  1.000  1.000  the cat\n2  1.000  1.000  The Cat\n";
    assert_eq!(printed(&["the cat", "The Cat"]), table);

    let nearest = printed(&["cat", "a", "b", "c", "d", "e", "f", "g", "CAT"]);
    assert!(nearest.starts_with("1. cat\n    1.000  9. CAT\n"), "{nearest}");
    assert_eq!(nearest.lines().count(), 9 * 4);
}

#[test]
fn the_program_refuses_empty_input() {
    for (output, words) in
        [(embed(&[], " \n\n"), "no sentences"), (embed(&["a", ""], ""), "2 is empty")]
    {
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && errors.contains(words), "{errors}");
    }
}
