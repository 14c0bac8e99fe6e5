//! What a worker is told, one line of JSON at a time, and what it answers.
//!
//! After its greeting a worker gets one [`Job`]. It loads the model, and answers with its
//! [`Weights`] or with null. Every later line is a [`Request`].

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What one run does, and what it gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// Gives the sentences' embeddings.
    Embed,
    /// Takes one step of fine-tuning, and gives the loss before it.
    Train,
    /// Reads a prompt, and gives the logits of its last token.
    Prompt,
    /// Reads a prompt, which is not timed, and gives the greedy tokens that follow.
    Decode,
    /// Gives the output of the framework's built-in transformer encoder.
    Encode,
    /// Takes one step of AdamW on that encoder, and gives the loss before it.
    Fit,
    /// Runs an exported model, and gives a sample of its first output.
    Exported,
}

impl Task {
    /// Whether its model is the encoder of `burn::nn` or `torch.nn`, which calls none of our
    /// functions. Only the decorator brings it onto our kernels.
    pub fn uses_built_in_encoder(self) -> bool {
        matches!(self, Self::Encode | Self::Fit)
    }
}

/// The sizes of the built-in encoder.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Sizes {
    pub width: usize,
    /// The width inside the feed-forward layers.
    pub inner: usize,
    pub heads: usize,
    pub layers: usize,
}

/// The model and the inputs of one case, which are the same for every worker.
#[derive(Clone, Deserialize, Serialize)]
pub struct Job {
    pub task: Task,
    /// An id on the hub, or a folder.
    pub model: String,
    /// Its configuration and weights on this machine.
    pub files: Vec<PathBuf>,
    /// For the built-in encoder, which has no files, and takes only the shape of `ids`.
    pub sizes: Option<Sizes>,
    /// Sentences of one length.
    pub ids: Vec<Vec<u32>>,
    /// True for a real token, and false for padding.
    pub mask: Vec<Vec<bool>>,
    /// The passes through the model that one run times: more than one only in decoding.
    pub steps: usize,
    pub learning_rate: f64,
    pub export: Option<Export>,
}

impl Job {
    /// The same job, in which a Python worker has this role.
    pub fn with_role(&self, role: Role) -> Self {
        Self { export: self.export.clone().map(|export| Export { role, ..export }), ..self.clone() }
    }
}

/// A model that PyTorch exports, for itself and the others to run. It makes the inputs too.
#[derive(Clone, Deserialize, Serialize)]
pub struct Export {
    pub kind: Kind,
    /// It gets `model.pt2`, `model.onnx` and `inputs.safetensors`.
    pub folder: PathBuf,
    /// What a Python worker is to do.
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Encoder,
    Decoder,
    Whisper,
    Resnet,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Write the files, and end.
    Exporter,
    /// Run the model itself, in PyTorch.
    Eager,
    /// Run `model.onnx`.
    OnnxRuntime,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Run once, and answer with the output as a flat list.
    Run,
    /// Run for this many seconds, and at least once. Answer with the best time of a run.
    Turn(f64),
    /// Run once, and answer with a profile.
    Profile,
}

/// The weights that decoding reads for each token.
#[derive(Clone, Deserialize, Serialize)]
pub struct Weights {
    pub bytes: usize,
    pub dtype: String,
}
