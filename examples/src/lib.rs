//! What the example programs share.

pub mod hub;
pub mod llama;
pub mod sampling;
pub mod training;
