//! The model of `generate` against `transformers`, and what it refuses.

use std::{fs, path::Path};

use anyhow::Result;
use burn::{
    module::{Module, ModuleVisitor, Param},
    tensor::{Device, Tensor},
};
use burn_aten_cli::device;
use burn_aten_examples::{
    Ops, Precision, Tokenizer,
    hub::ModelFiles,
    llama::{Cache, Generation, Llama, LlamaConfig},
    sampling::Sampler,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::tempdir;

use super::common::{
    TIED, UNTIED, assert_near, assert_refused, copy_of, cut_in_half, edit_json, fixture, ops_on,
    tolerance,
};

#[derive(Deserialize)]
pub struct Expected {
    prompt: String,
    pub prompt_ids: Vec<u32>,
    logits: Vec<Vec<f32>>,
    pub continuation_ids: Vec<u32>,
    continuation: String,
}

fn load(folder: &Path, device: &Device) -> Result<Llama> {
    let files = ModelFiles::folder(folder);
    Llama::load(&files, &LlamaConfig::load(&files)?, Ops::Stock, Precision::F32, device)
}

pub fn load_for(name: &str, ops: Ops, precision: Precision, device: &Device) -> Llama {
    let files = ModelFiles::folder(fixture(name));
    Llama::load(&files, &LlamaConfig::load(&files).unwrap(), ops, precision, device).unwrap()
}

pub fn expected(name: &str) -> Expected {
    serde_json::from_slice(&fs::read(fixture(name).join("expected.json")).unwrap()).unwrap()
}

fn with_config(key: &str, value: Value) -> Result<Llama> {
    let copy = copy_of(TIED);
    edit_json(&copy.path().join("config.json"), key, value);
    load(copy.path(), &Device::flex())
}

/// The logits after each token, when the model is given the tokens piece by piece.
fn logits<'a>(model: &Llama, ops: Ops, pieces: impl IntoIterator<Item = &'a [u32]>) -> Tensor<2> {
    let mut cache = Cache::default();
    let step = |piece: &[u32]| {
        let tokens = model.ids(piece.to_vec(), [1, piece.len()]);
        model.logits(ops, model.forward(ops, tokens, &mut cache))
    };
    Tensor::cat(pieces.into_iter().map(step).collect(), 0)
}

pub fn greedy(model: &Llama, ops: Ops, prompt: &[u32], most: usize) -> Result<Vec<u32>> {
    let mut sampler = Sampler::greedy();
    Generation::new(model, ops, &mut sampler, prompt)?.take(most).collect()
}

fn streamed(folder: &Path, prompt: &[u32], tokens: &[u32]) -> Vec<String> {
    let tokenizer = Tokenizer::load(&ModelFiles::folder(folder)).unwrap();
    let mut stream = tokenizer.stream(prompt);
    let mut pieces: Vec<String> = tokens.iter().map(|&token| stream.push(token).unwrap()).collect();
    pieces.push(stream.finish().unwrap());
    pieces
}

fn with_every_model(test: impl Fn(&str, &Llama, Ops, &Expected, f64)) {
    for device in device::compiled() {
        for name in [TIED, UNTIED] {
            for &ops in ops_on(device) {
                let model = load_for(name, ops, Precision::F32, &device::open(device).unwrap());
                let case = format!("{name} on {device} with {ops:?}");
                test(&case, &model, ops, &expected(name), tolerance(device));
            }
        }
    }
}

#[test]
fn logits_are_those_of_transformers_with_and_without_the_cache() {
    with_every_model(|case, model, ops, expected, tolerance| {
        let (ids, wanted) = (expected.prompt_ids.as_slice(), expected.logits.concat());
        for pieces in [vec![ids], vec![&ids[..7], &ids[7..8], &ids[8..]]] {
            let found = logits(model, ops, pieces).try_into_vec_as::<f32>().unwrap();
            assert_near(&found, &wanted, tolerance, case);
        }
    });
}

#[test]
fn greedy_tokens_are_those_of_transformers() {
    with_every_model(|case, model, ops, expected, _| {
        let tokens = greedy(model, ops, &expected.prompt_ids, expected.continuation_ids.len());
        assert_eq!(tokens.unwrap(), expected.continuation_ids, "{case}");
    });
}

/// The bytes that a model's weights take.
struct Bytes(usize);

impl ModuleVisitor for Bytes {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let weight = param.val();
        self.0 += weight.shape().num_elements() * weight.dtype().size();
    }
}

#[test]
fn halves_that_are_kept_as_stored_take_half_the_memory_and_give_the_same_logits() {
    let expected = expected(UNTIED);
    let run = |ops: Ops, precision: Precision| {
        let (model, mut bytes) = (load_for(UNTIED, ops, precision, &Device::flex()), Bytes(0));
        model.visit(&mut bytes);
        // Many rows and one row take different paths through a product.
        let (most, last) = expected.prompt_ids.split_at(expected.prompt_ids.len() - 1);
        (bytes.0, logits(&model, ops, [most, last]))
    };
    let (wide_bytes, wide) = run(Ops::Ours, Precision::F32);
    let (stored_bytes, stored) = run(Ops::Ours, Precision::Stored);
    assert!(stored_bytes < wide_bytes * 51 / 100, "{stored_bytes} of {wide_bytes}");
    assert!((stored - wide).abs().lower_elem(1e-4).all().into_scalar::<bool>());
    assert_eq!(run(Ops::Stock, Precision::Stored).0, wide_bytes);
}

#[test]
fn text_is_that_of_transformers_even_where_it_is_not_utf8() {
    for name in [TIED, UNTIED] {
        let (folder, expected) = (fixture(name), expected(name));
        let tokenizer = Tokenizer::load(&ModelFiles::folder(&folder)).unwrap();
        assert_eq!(tokenizer.encode(&expected.prompt).unwrap(), expected.prompt_ids);
        let pieces = streamed(&folder, &expected.prompt_ids, &expected.continuation_ids);
        assert_eq!(pieces.concat(), expected.continuation);
    }
}

#[test]
fn a_character_is_shown_once_its_last_byte_has_come() {
    let folder = fixture(TIED);
    let tokens = Tokenizer::load(&ModelFiles::folder(&folder)).unwrap().encode("x é日").unwrap();
    assert_eq!(streamed(&folder, &tokens[..1], &tokens[1..]), [" ", "", "é", "", "", "日", ""]);
}

#[test]
fn a_tokenizer_that_drops_a_first_space_loses_none() {
    let folder = tempdir().unwrap();
    let tokenizer = json!({
        "version": "1.0",
        "added_tokens": [],
        "decoder": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"},
        "model": {"type": "WordLevel", "vocab": {"▁one": 0, "▁two": 1, "s": 2}, "unk_token": "s"},
    });
    fs::write(folder.path().join("tokenizer.json"), tokenizer.to_string()).unwrap();
    assert_eq!(streamed(folder.path(), &[0], &[1, 2, 0]), [" two", "s", " one", ""]);
}

#[test]
fn a_long_prompt_is_continued_as_if_it_went_in_whole() {
    let model = with_config("max_position_embeddings", json!(512)).unwrap();
    let prompt = expected(TIED).prompt_ids.repeat(18);
    let whole = logits(&model, Ops::Ours, [prompt.as_slice()]);
    let best: u32 = whole.narrow(0, prompt.len() - 1, 1).argmax(1).into_scalar();
    assert_eq!(greedy(&model, Ops::Ours, &prompt, 1).unwrap(), [best]);
}

#[test]
fn generation_stops_at_an_end_token_and_at_the_context_length() {
    let Expected { prompt_ids, continuation_ids, .. } = expected(TIED);
    let model = with_config("eos_token_id", json!([0, continuation_ids[1]])).unwrap();
    assert_eq!(greedy(&model, Ops::Ours, &prompt_ids, 99).unwrap(), continuation_ids[..1]);

    // The last token is drawn from a full context, and is not taken in.
    let model = with_config("max_position_embeddings", json!(prompt_ids.len() + 2)).unwrap();
    assert_eq!(greedy(&model, Ops::Ours, &prompt_ids, 99).unwrap(), continuation_ids[..3]);
}

#[test]
fn a_prompt_that_cannot_be_continued_is_refused() {
    let model = load(&fixture(TIED), &Device::flex()).unwrap();
    assert_refused(greedy(&model, Ops::Ours, &[], 1), "the prompt is empty");
    assert_refused(greedy(&model, Ops::Ours, &[1; 65], 1), "context length is 64");
    assert_refused(greedy(&model, Ops::Ours, &[260], 1), "token 260");
}

#[test]
fn a_configuration_that_does_not_fit_is_refused() {
    for (key, value, words) in [
        ("model_type", json!("gpt2"), "\"gpt2\""),
        ("hidden_act", json!("gelu"), "hidden_act"),
        ("quantization_config", json!({}), "quantized"),
        ("rope_parameters", json!({"rope_type": "yarn"}), "\"yarn\""),
        ("rope_parameters", json!({"rope_type": "linear"}), "factor"),
        ("num_attention_heads", json!(0), "num_attention_heads"),
        ("num_key_value_heads", json!(3), "evenly"),
        ("head_dim", json!(7), "even"),
        ("vocab_size", json!(1 << 29), "has shape [260, 32]"),
        ("num_hidden_layers", json!(1 << 29), "no model.layers.2"),
        ("num_hidden_layers", json!(1), "the weights hold model.layers.1."),
        ("tie_word_embeddings", json!(false), "no lm_head.weight"),
    ] {
        assert_refused(with_config(key, value), words);
    }
    let biased = copy_of(UNTIED);
    edit_json(&biased.path().join("config.json"), "attention_bias", json!(false));
    assert_refused(load(biased.path(), &Device::flex()), "_proj.bias");
}

#[test]
fn a_byte_order_mark_changes_nothing() {
    let (copy, expected) = (copy_of(UNTIED), expected(UNTIED));
    for name in ["config.json", "tokenizer.json", "model.safetensors.index.json"] {
        let path = copy.path().join(name);
        fs::write(&path, format!("\u{feff}{}", fs::read_to_string(&path).unwrap())).unwrap();
    }
    let tokenizer = Tokenizer::load(&ModelFiles::folder(copy.path())).unwrap();
    let prompt = tokenizer.encode(&expected.prompt).unwrap();
    let model = load(copy.path(), &Device::flex()).unwrap();
    assert_eq!(greedy(&model, Ops::Ours, &prompt, 2).unwrap(), expected.continuation_ids[..2]);
}

#[test]
fn a_missing_or_truncated_file_is_named() {
    for (model, name) in [
        (TIED, "config.json"),
        (TIED, "tokenizer.json"),
        (TIED, "model.safetensors"),
        (UNTIED, "model.safetensors.index.json"),
        (UNTIED, "model-00002-of-00002.safetensors"),
    ] {
        let copy = copy_of(model);
        let load_all = || {
            Tokenizer::load(&ModelFiles::folder(copy.path()))?;
            load(copy.path(), &Device::flex())
        };
        cut_in_half(&copy.path().join(name));
        assert_refused(load_all(), name);
        fs::remove_file(copy.path().join(name)).unwrap();
        assert_refused(load_all(), name);
    }
}

#[test]
fn an_index_cannot_name_a_file_outside_its_folder() {
    let copy = copy_of(UNTIED);
    let index = copy.path().join("model.safetensors.index.json");
    edit_json(&index, "weight_map", json!({"lm_head.weight": "../model.safetensors"}));
    assert_refused(load(copy.path(), &Device::flex()), "not a plain file name");
}
