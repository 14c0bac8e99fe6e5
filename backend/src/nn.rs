//! Burn modules that run this crate's operators.
//!
//! Where Burn has the same module, the one here replaces it by a change of import: it is built
//! the same way, reads the same configuration files and loads the same saved weights.
//!
//! | Here | In `burn::nn` |
//! |---|---|
//! | [`Linear`] | `Linear` |
//! | [`Gelu`] | `Gelu` |
//! | [`Glu`] | `GLU` |
//! | [`SwiGlu`] | `SwiGlu` |
//! | [`LayerNorm`] | `LayerNorm` |
//! | [`GroupNorm`] | `GroupNorm` |
//! | [`RmsNorm`] | `RmsNorm` |
//! | [`CrossEntropyLoss`] | `loss::CrossEntropyLoss` |
//! | [`GeGlu`], [`Softmax`], [`LogSoftmax`] | none |
//!
//! ```
//! use burn::prelude::*;
//! use burn_aten::nn::RmsNormConfig;
//!
//! let device = Device::flex();
//! let trained = burn::nn::RmsNormConfig::new(2).init(&device);
//! let norm = RmsNormConfig::new(2).init(&device).load_record(trained.into_record());
//!
//! let y = norm.forward(Tensor::<2>::from_data([[-3.0, 3.0]], &device));
//! assert!((y.max().into_scalar::<f32>() - 1.0).abs() < 1e-5);
//! ```

pub use crate::operators::{
    activation::Gelu,
    cross_entropy::{CrossEntropyLoss, CrossEntropyLossConfig},
    gate::{GeGlu, GeGluConfig, SwiGlu, SwiGluConfig},
    glu::Glu,
    group_norm::{GroupNorm, GroupNormConfig},
    layer_norm::{LayerNorm, LayerNormConfig},
    matmul::{Linear, LinearConfig},
    rms_norm::{RmsNorm, RmsNormConfig},
    softmax::{LogSoftmax, Softmax},
};
