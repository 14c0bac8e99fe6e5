//! A Llama model as an ordinary Burn module, shared by `generate` and `train`.

mod attention;
mod config;
mod generation;
mod model;
mod ops;
mod positions;
mod pretrained;
mod text;
mod weights;

pub use config::{LlamaConfig, RopeScaling};
pub use generation::Generation;
pub use model::{Cache, Llama};
pub use ops::Ops;
pub use text::{TextStream, Tokenizer};
