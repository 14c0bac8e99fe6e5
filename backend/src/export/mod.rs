//! Runs and trains a model that `torch.export.save` wrote, with no Python and no port.
//!
//! ```no_run
//! use burn::{prelude::*, tensor::DType};
//! use burn_aten::{export::Program, registry::AnyTensor};
//!
//! let device = Device::flex();
//! let program = Program::load("model.pt2", &device)?;
//!
//! let ids = Tensor::<2, Int>::from_data([[101, 7592, 102]], (&device, DType::I64));
//! let mut outputs = program.run([("input_ids", AnyTensor::from_tensor(ids)?)])?;
//! let logits: Tensor<2> = outputs.remove(0).into_tensor()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Program`] is a Burn `Module`. An [`Archive`] describes a file without reading its weights,
//! and loads it with other [`Options`].
//!
//! An archive need not be trusted. Nothing in it is unpickled or executed, no path that it names is
//! opened, and every entry is checked against its checksum.

// The way of an archive:
//
//   container → schema → lowering → rewrites → plan → program
//   (the zip)   (JSON)   (a graph)             (steps)
//
// Beside that, `weights` reads the tensors, and `signature` holds what the inputs must satisfy.

#![forbid(unsafe_code)]

mod aliases;
mod archive;
mod argument;
mod container;
mod error;
mod expression;
mod graph;
mod lowering;
mod module;
mod operators;
mod parameter;
mod parser;
mod plan;
mod port;
mod program;
mod pytree;
mod rewrites;
mod schema;
mod signature;
mod weights;

pub use archive::{Archive, Options};
pub use error::Error;
pub use plan::Timing;
pub use port::Port;
pub use program::Program;

type Result<T> = std::result::Result<T, Error>;
