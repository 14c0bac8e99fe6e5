//! The cases that are timed, and the job that each gives to the workers.

use std::path::Path;

use anyhow::{Result, ensure};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde::Deserialize;

use super::protocol::{Export, Job, Kind, Role, Sizes, Task};
use crate::{
    hub::{Hub, read_json},
    safetensors::weight_files,
};

pub const ENCODER: &str = "sentence-transformers/all-MiniLM-L6-v2";
pub const DECODER: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
const WHISPER: &str = "openai/whisper-tiny";

const LEARNING_RATE: f64 = 2e-5;
/// Burn's own encoder starts untrained. At this rate twenty steps move its loss far.
const BUILT_IN_LEARNING_RATE: f64 = 1e-3;
/// BERT's id for padding.
const PADDING: u32 = 0;

pub struct Case {
    pub label: String,
    task: Task,
    model: String,
    /// The sentences, and the tokens in each.
    shape: [usize; 2],
    /// The passes through the model that one run times.
    steps: usize,
    /// Only for the framework's built-in encoder.
    sizes: Option<Sizes>,
    /// Only for an exported model.
    export: Option<Kind>,
}

/// The rows of Burn's own encoder are there only if the `decorator` takes part.
pub fn cases(encoder: &str, decoder: &str, quick: bool, decorator: bool) -> Vec<Case> {
    let (batch, long, short, steps) = if quick { (4, 8, 4, 3) } else { (16, 128, 32, 32) };
    let case = |model: &str, task, what: &str, shape, steps| Case {
        label: format!("{} {what}", short_name(model)),
        task,
        model: model.to_owned(),
        shape,
        steps,
        sizes: None,
        export: None,
    };
    let sizes = match quick {
        true => Sizes { width: 16, inner: 32, heads: 2, layers: 1 },
        false => Sizes { width: 256, inner: 1024, heads: 4, layers: 4 },
    };
    let built_in = |task, what: &str, [batch, length]: [usize; 2]| Case {
        sizes: Some(sizes),
        ..case("burn::nn encoder", task, &format!("{what}, {batch} × {length}"), [batch, length], 1)
    };
    let (wide, deep) = ([batch / 2, long], [2, 4 * long]);
    let mut cases = vec![
        case(encoder, Task::Embed, &format!("inference, {batch} × {long}"), [batch, long], 1),
        case(encoder, Task::Embed, &format!("inference, 1 × {short}"), [1, short], 1),
        case(encoder, Task::Train, &format!("training step, {batch} × {long}"), [batch, long], 1),
        case(decoder, Task::Prompt, &format!("prompt of {long} tokens"), [1, long], 1),
        case(decoder, Task::Decode, "decoding, per token", [1, 8], steps),
    ];
    if decorator {
        cases.extend([
            built_in(Task::Encode, "inference", wide),
            built_in(Task::Encode, "inference", deep),
            built_in(Task::Encode, "inference", [1, short / 2]),
            built_in(Task::Fit, "training step", wide),
            built_in(Task::Fit, "training step", deep),
        ]);
    }
    cases
}

/// The rows of models that PyTorch exports.
pub fn exported_cases(encoder: &str, decoder: &str, quick: bool) -> Vec<Case> {
    let (batch, long, short) = if quick { (4, 8, 4) } else { (16, 128, 32) };
    let case = |model: &str, kind, what: String, shape| Case {
        label: format!("exported {}, {what}", short_name(model)),
        task: Task::Exported,
        model: model.to_owned(),
        shape,
        steps: 1,
        sizes: None,
        export: Some(kind),
    };
    let mut cases = vec![
        case(encoder, Kind::Encoder, format!("{batch} × {long}"), [batch, long]),
        case(encoder, Kind::Encoder, format!("1 × {short}"), [1, short]),
        case(decoder, Kind::Decoder, format!("{long} tokens"), [1, long]),
        case("ResNet-18", Kind::Resnet, format!("batch of {}", batch / 4), [batch / 4, 1]),
    ];
    if !quick {
        cases.insert(
            3,
            case(WHISPER, Kind::Whisper, format!("30 s and {short} tokens"), [1, short]),
        );
    }
    cases
}

fn short_name(model: &str) -> &str {
    match model {
        ENCODER => "MiniLM",
        DECODER => "SmolLM2",
        WHISPER => "Whisper",
        _ => Path::new(model).file_name().and_then(|name| name.to_str()).unwrap_or(model),
    }
}

/// What a model of text states in `config.json`.
#[derive(Deserialize)]
struct Limits {
    vocab_size: u32,
    max_position_embeddings: Option<usize>,
}

impl Case {
    /// Whether the label has all of `words`, in any case.
    pub fn matches(&self, words: &str) -> bool {
        let label = self.label.to_lowercase();
        words.to_lowercase().split_whitespace().all(|word| label.contains(word))
    }

    /// Downloads the model if need be, and draws the tokens, which are the same in every run.
    /// An export will be written to `folder`.
    pub fn job(&self, folder: &Path) -> Result<Job> {
        let Self { task, shape: [batch, length], steps, sizes, .. } = *self;
        let export =
            self.export.map(|kind| Export { kind, folder: folder.into(), role: Role::Eager });
        // These models need no files and no tokens. `ids` only tells them the shape of a batch.
        if sizes.is_some() || self.export == Some(Kind::Resnet) {
            let (model, files, mask) = Default::default();
            let (ids, learning_rate) = (vec![vec![0; length]; batch], BUILT_IN_LEARNING_RATE);
            return Ok(Job { task, model, files, sizes, ids, mask, steps, learning_rate, export });
        }
        let model = Hub::from_env().open(&self.model)?;
        let config = model.get("config.json")?;
        let Limits { vocab_size, max_position_embeddings: context } = read_json(&config)?;
        let needed = if task == Task::Decode { length + steps } else { length };
        ensure!(vocab_size > 1, "{} has a vocabulary of {vocab_size}", self.model);
        ensure!(
            context.is_none_or(|context| context >= needed),
            "{} cannot take {needed} tokens: --quick uses fewer",
            self.model
        );

        // Every second sentence is padded, each by more than the last, up to half of its length.
        let sentence = |at: usize| -> Vec<bool> {
            let padding = if at.is_multiple_of(2) { 0 } else { (at + 1) * length / (2 * batch) };
            (0..length).map(|position| position < length - padding).collect()
        };
        let mask: Vec<Vec<bool>> = (0..batch).map(sentence).collect();
        let mut rng = StdRng::seed_from_u64(0);
        let mut token = |&real: &bool| if real { rng.random_range(1..vocab_size) } else { PADDING };
        let ids = mask.iter().map(|sentence| sentence.iter().map(&mut token).collect()).collect();

        let files = [vec![config], weight_files(&model)?].concat();
        let model = self.model.clone();
        Ok(Job {
            task,
            model,
            files,
            sizes,
            ids,
            mask,
            steps,
            learning_rate: LEARNING_RATE,
            export,
        })
    }
}
