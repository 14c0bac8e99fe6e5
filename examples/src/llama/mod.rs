//! A Llama model as an ordinary Burn module, shared by `generate` and `train`.

mod attention;
mod cache;
mod config;
mod generation;
mod model;
mod positions;
mod pretrained;

pub use cache::Cache;
pub use config::{LlamaConfig, RopeScaling};
pub use generation::Generation;
pub use model::Llama;

use crate::Ops;
