//! Tests of the example programs, in one binary so that Burn is linked once.

mod llama;
mod replay;
#[cfg(feature = "remote")]
mod serve;
mod training;
