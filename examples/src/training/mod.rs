//! Trains a small [`Llama`] on the characters of a text.

mod allocator;
mod checkpoint;
mod compare;
mod corpus;
mod trainer;

use std::{fs, path::Path};

use anyhow::{Result, ensure};
use burn::{module::Module, tensor::Device};
use burn_aten_cli::text_file;

use self::checkpoint::{Checkpoints, Identity};
pub use self::{
    allocator::CountingAllocator,
    compare::{Cost, compare},
    corpus::Corpus,
    trainer::{Step, Trainer},
};
use crate::{
    Ops,
    llama::{Generation, Llama, LlamaConfig},
    sampling::Sampler,
};

/// The text that `train` learns unless it is given another.
pub const TEXT: &str = include_str!("text.txt");

const PEAK_RATE: f64 = 3e-3;
const WARM_UP_STEPS: f64 = 50.0;
const SAMPLE_TEMPERATURE: f64 = 0.6;

/// The text of a file to learn, without a byte-order mark and with `\n` at the end of each line.
///
/// A released version of `train` kept the mark and each `\r` as characters. If `checkpoint` was
/// trained on the text in that form, it is returned in that form, so that the run can resume.
pub fn read_text(path: &Path, checkpoint: Option<&Path>) -> Result<String> {
    if let Some(folder) = checkpoint
        && let Ok(verbatim) = fs::read_to_string(path)
        && checkpoint::was_trained_on(folder, &Corpus::new(&verbatim))
    {
        return Ok(verbatim);
    }
    Ok(text_file::read(path)?.replace("\r\n", "\n"))
}

/// Everything that decides the weights after a given number of steps.
pub struct Recipe {
    /// What is learnt.
    pub corpus: Corpus,
    /// The model. Its context length is the length of a training window.
    pub config: LlamaConfig,
    /// The windows in a step.
    pub batch: usize,
    /// Decides the first weights, the batches and the sample.
    pub seed: u64,
}

impl Recipe {
    /// The model and the batch size that `train` uses.
    pub fn new(text: &str, seed: u64) -> Result<Self> {
        let corpus = Corpus::new(text);
        let config = LlamaConfig {
            vocabulary: corpus.alphabet().len(),
            hidden: 128,
            intermediate: 320,
            layers: 3,
            heads: 4,
            kv_heads: 2,
            head_size: 32,
            context: 128,
            norm_epsilon: 1e-5,
            rope_theta: 10_000.0,
            rope_scaling: None,
            tied: true,
            attention_bias: false,
            mlp_bias: false,
            end_tokens: Vec::new(),
        };
        let (length, window) = (corpus.tokens().len(), config.context);
        ensure!(length > window, "the text has {length} characters, but needs more than {window}");
        Ok(Self { corpus, config, batch: 8, seed })
    }
}

/// A training run in progress.
pub struct Run<'a> {
    recipe: &'a Recipe,
    trainer: Trainer,
    steps: u64,
    checkpoints: Option<Checkpoints>,
}

impl<'a> Run<'a> {
    /// Starts afresh, or from what was last saved in the `checkpoint` folder.
    pub fn start(
        recipe: &'a Recipe,
        ops: Ops,
        device: &Device,
        checkpoint: Option<&Path>,
    ) -> Result<Self> {
        let trainer = Trainer::new(Llama::random(&recipe.config, recipe.seed, device), ops);
        let Some(folder) = checkpoint else {
            return Ok(Self { recipe, trainer, steps: 0, checkpoints: None });
        };
        let mut checkpoints = Checkpoints::open(folder, Identity::of(recipe))?;
        let (trainer, steps) = checkpoints.restore(trainer)?;
        Ok(Self { recipe, trainer, steps, checkpoints: Some(checkpoints) })
    }

    /// The steps taken, those before a resume included.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The model as it is now.
    pub fn model(&self) -> &Llama {
        &self.trainer.model
    }

    /// Takes a step and returns its loss.
    ///
    /// The batch and the learning rate follow from the seed and the step's number alone, so a run
    /// that is resumed or extended goes the way of an unbroken one.
    pub fn step(&mut self) -> Result<f64> {
        let Recipe { corpus, config, batch, seed } = self.recipe;
        let number = self.steps + 1;
        let windows = corpus.windows(*seed, number, *batch, config.context + 1);
        // The rate rises in a line during the warm-up, and then falls as one over the square root.
        let progress = number as f64 / WARM_UP_STEPS;
        let rate = PEAK_RATE * progress.min(progress.sqrt().recip());
        let Step { loss, gradient_norm } = self.trainer.step(&windows, rate)?;
        ensure!(
            loss.is_finite() && gradient_norm.is_finite(),
            "training diverged at step {number}: the loss is {loss}"
        );
        self.steps = number;
        Ok(loss)
    }

    /// Saves a checkpoint, if the run has a folder for them.
    pub fn save(&mut self) -> Result<()> {
        match &mut self.checkpoints {
            Some(checkpoints) => checkpoints.save(&self.trainer, self.steps),
            None => Ok(()),
        }
    }

    /// `length` characters: the first few of the text, and the model's continuation.
    pub fn sample(&self, length: usize) -> Result<String> {
        let Recipe { corpus, config, seed, .. } = self.recipe;
        let model = self.model().valid();
        let mut sampler = Sampler::new(SAMPLE_TEMPERATURE, None, *seed)?;
        let mut tokens = corpus.tokens()[..config.context.div_ceil(8)].to_vec();
        // Each time that the context fills, the model starts again from the end of what it wrote.
        while tokens.len() < length {
            let prompt = &tokens[tokens.len().saturating_sub(config.context.div_ceil(2))..];
            let generation = Generation::new(&model, self.trainer.ops, &mut sampler, prompt)?;
            let more = generation.take(length - tokens.len()).collect::<Result<Vec<_>>>()?;
            tokens.extend(more);
        }
        Ok(tokens.iter().take(length).map(|&token| corpus.alphabet()[token as usize]).collect())
    }
}
