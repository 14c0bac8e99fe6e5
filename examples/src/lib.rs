//! What the example programs share.

pub mod benchmark;
pub mod bert;
pub mod classifier;
mod config_json;
pub mod hub;
pub mod llama;
mod ops;
mod safetensors;
pub mod sampling;
mod text;
pub mod training;
mod weights;

pub use ops::Ops;
pub use text::{TextStream, Tokenizer};
pub use weights::Precision;
