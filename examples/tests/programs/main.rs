//! Tests of the example programs, in one binary so that Burn is linked once.

mod bert;
mod classifier;
mod common;
mod hub;
mod llama;
mod tools;
mod training;
