//! A job's model and inputs on Burn, and the work that is timed.

use anyhow::Result;
use burn::{
    module::{Module, ModuleVisitor, Param},
    tensor::{Bool, Device, Int, Tensor, TensorData},
};

use super::{
    encoder::Encoder,
    exported::Exported,
    protocol::{Job, Task, Weights},
};
use crate::{
    Ops, Precision,
    bert::{Bert, BertConfig, FineTuning},
    hub::Hub,
    llama::{Cache, Generation, Llama, LlamaConfig},
    sampling::Sampler,
};

/// One variant for each [`Task`].
pub enum Workload {
    Embed { model: Box<Bert>, ids: Tensor<2, Int>, mask: Tensor<2, Bool> },
    Train { tuning: Box<FineTuning>, ids: Tensor<2, Int>, mask: Tensor<2, Bool>, rate: f64 },
    Prompt { model: Box<Llama>, ops: Ops, ids: Tensor<2, Int> },
    Decode { model: Box<Llama>, ops: Ops, prompt: Vec<u32>, steps: usize },
    Encode(Box<Encoder>),
    Fit(Box<Encoder>),
    Exported(Exported),
}

impl Workload {
    pub fn load(job: &Job, ops: Ops, stored: bool, device: Device) -> Result<Self> {
        let shape = [job.ids.len(), job.ids.first().map_or(0, Vec::len)];
        let ids = || {
            let ids = TensorData::new(job.ids.concat(), shape).convert::<i32>();
            Tensor::<2, Int>::from_data(ids, &device)
        };
        let mask =
            || Tensor::<2, Bool>::from_data(TensorData::new(job.mask.concat(), shape), &device);
        let bert = || -> Result<Bert> {
            let files = Hub::from_env().open(&job.model)?;
            Bert::load(&files, &BertConfig::load(&files)?, ops, &device)
        };
        let llama = || -> Result<Box<Llama>> {
            let files = Hub::from_env().open(&job.model)?;
            let mut config = LlamaConfig::load(&files)?;
            // Every run must decode as many tokens, whatever they are.
            config.end_tokens.clear();
            let precision = if stored { Precision::Stored } else { Precision::F32 };
            Llama::load(&files, &config, ops, precision, &device).map(Box::new)
        };
        let encoder = || Encoder::new(job, shape, device.clone()).map(Box::new);
        Ok(match job.task {
            Task::Embed => Self::Embed { ids: ids(), mask: mask(), model: Box::new(bert()?) },
            Task::Train => Self::Train {
                ids: ids(),
                mask: mask(),
                tuning: Box::new(FineTuning::new(bert()?)),
                rate: job.learning_rate,
            },
            Task::Prompt => Self::Prompt { ids: ids(), model: llama()?, ops },
            Task::Decode => {
                Self::Decode { model: llama()?, ops, prompt: job.ids.concat(), steps: job.steps }
            }
            Task::Encode => Self::Encode(encoder()?),
            Task::Fit => Self::Fit(encoder()?),
            Task::Exported => Self::Exported(Exported::load(job, &device)?),
        })
    }

    /// Does the task once, and calls `start` where the part that counts begins. The output is in
    /// main memory, so a GPU has finished by then.
    pub fn run(&mut self, start: impl FnOnce()) -> Result<Vec<f32>> {
        match self {
            Self::Embed { model, ids, mask } => {
                start();
                Ok(model.embed(ids.clone(), mask.clone()).try_into_vec_as::<f32>()?)
            }
            Self::Train { tuning, ids, mask, rate } => {
                start();
                let loss = tuning.step(ids.clone(), mask.clone(), *rate)?;
                // The loss does not wait for the update.
                ids.device().sync()?;
                Ok(vec![loss as f32])
            }
            Self::Prompt { model, ops, ids } => {
                start();
                let states = model.forward(*ops, ids.clone(), &mut Cache::default());
                Ok(model.logits(*ops, ops.last_row(states)).try_into_vec_as::<f32>()?)
            }
            Self::Decode { model, ops, prompt, steps } => {
                let mut sampler = Sampler::greedy();
                let mut tokens = Generation::new(model, *ops, &mut sampler, prompt)?;
                // The first token comes with the prompt.
                let first = tokens.next();
                start();
                let tokens = first.into_iter().chain(tokens.take(*steps));
                tokens.map(|token| token.map(|token| token as f32)).collect()
            }
            Self::Encode(encoder) => {
                start();
                encoder.infer()
            }
            Self::Exported(exported) => {
                start();
                exported.run()
            }
            Self::Fit(encoder) => {
                start();
                Ok(vec![encoder.step()?])
            }
        }
    }

    /// What decoding reads for each token. The other tasks are not bound by memory, and give none.
    pub fn weights(&self) -> Option<Weights> {
        let Self::Decode { model, .. } = self else { return None };
        let mut matrices = Matrices::default();
        model.visit(&mut matrices);
        // Only one row of the embedding is read, unless it is the output layer too.
        let config = model.config();
        let unread = if config.tied { 0 } else { config.vocabulary * config.hidden };
        let share = 1.0 - unread as f64 / matrices.elements as f64;
        let bytes = (matrices.bytes as f64 * share) as usize;
        Some(Weights { bytes, dtype: matrices.dtype.to_owned() })
    }
}

/// Adds up a model's matrices. Its vectors are a thousand times smaller.
#[derive(Default)]
struct Matrices {
    elements: usize,
    bytes: usize,
    dtype: &'static str,
}

impl ModuleVisitor for Matrices {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        if D == 2 {
            let matrix = param.val();
            let elements = matrix.shape().num_elements();
            self.elements += elements;
            self.bytes += elements * matrix.dtype().size();
            self.dtype = matrix.dtype().name();
        }
    }
}
