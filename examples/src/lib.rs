//! What the example programs share with each other and with the test suite.

pub mod bench;
pub mod cli;
pub mod device;
pub mod hub;
pub mod llama;
pub mod replay;
pub mod sampling;
pub mod text_file;
pub mod training;
