//! Burn optimizers that update each parameter in one kernel.
//!
//! [`AdamW`] replaces Burn's by a change of import: it is built the same way, reads the same
//! configuration files, and loads and saves the same records.
//!
//! ```
//! use burn::{optim::GradientsParams, prelude::*};
//! use burn_aten::{nn::LinearConfig, optim::AdamWConfig};
//!
//! let device = Device::flex().autodiff();
//! let layer = LinearConfig::new(2, 1).init(&device);
//! let mut optimizer = AdamWConfig::new().init();
//!
//! let x = Tensor::<2>::ones([1, 2], &device);
//! let before = layer.forward(x.clone());
//! let gradients = GradientsParams::from_grads(before.clone().backward(), &layer);
//! let layer = optimizer.step(0.1, layer, gradients);
//! assert!(burn_aten::item(layer.forward(x)) < burn_aten::item(before));
//! ```

pub use crate::operators::adam_w::{AdamW, AdamWConfig};
