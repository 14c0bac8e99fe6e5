//! A BERT sentence encoder, ported from `transformers`. The port itself is `model.rs`.

mod batches;
mod config;
mod fine_tuning;
mod model;
mod sentences;

pub use batches::{pad, similarities};
pub use config::BertConfig;
pub use fine_tuning::FineTuning;
pub use model::Bert;
pub use sentences::{Sentence, SentenceTokenizer};
