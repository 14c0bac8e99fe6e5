//! [`Aten<B>`]: a whole Burn backend that runs Burn's own operators on this crate's kernels.
//!
//! A `Tensor` cannot name its backend, so a model reaches the decorator through a `Device`: see
//! `host::decorate`, behind the `remote` feature. Code that is generic over `Backend` can be
//! given the type as it is.
//!
//! ```
//! # #[cfg(feature = "flex")] {
//! use burn::backend::{Flex, FlexDevice, TensorData, ops::FloatTensorOps};
//! use burn_aten::decorator::{Aten, counters};
//!
//! let before = counters();
//! let x = Flex::float_from_data(TensorData::from([[1.0f32, 7.0, 4.0]]), &FlexDevice);
//! let _ = Aten::<Flex>::float_max_dim(Aten::<Flex>::float_exp(x), 1);
//!
//! let calls = counters().since(&before);
//! assert_eq!((calls.taken("float_max_dim"), calls.forwarded("float_exp")), (1, 1));
//! # }
//! ```

#[macro_use]
mod macros;

pub(crate) mod attention;
pub(crate) mod counters;
pub(crate) mod term;
pub(crate) mod translation;
// A default body that stood in for one of `B`'s methods would lose its fast path without a sign.
#[deny(clippy::missing_trait_methods)]
mod traits;

use std::marker::PhantomData;

pub use counters::{Counters, counters};

/// The backend `B`, with some of Burn's operators on this crate's kernels. It has `B`'s own device
/// and tensor types, so tensors pass between the two as they are.
///
/// `B` is one of the backends that this crate's features turn on: Flex, NdArray, or Burn's CubeCL or
/// remote backend, with or without fusion or autodiff. **No other backend can be decorated.** The
/// bound `AtenBackend` in the impls below stands for that list, and is not for other crates to
/// implement or to name.
///
/// It keeps Burn's meaning for what it takes:
///
/// - On every backend: softmax, log_softmax, softmin, layer_norm, gelu and its backward pass, every
///   min and max, argmin, argmax, max_abs, flip, slice and reshape.
/// - On a CPU, for floats, unless `B` has autodiff: matmul, linear and its backward pass, attention, sigmoid, tanh, sums,
///   means, the four operations of arithmetic, mask_fill and cat.
///
/// Everything else goes to `B`, as does a call on an empty or quantized tensor, or one of rank above
/// 16. On NdArray so do slice and reshape, since some of its operators take only the layouts that
/// its own leave.
///
/// Two answers can differ from `B`'s. The gradient of gelu is always that of the erf form, which
/// Burn's forward pass computes. The indices of an integer tensor's extrema or order have its dtype
/// if that can hold them, which is what Burn's remote client expects; Flex by itself gives `i64`.
#[derive(Clone, Debug, Default)]
pub struct Aten<B>(PhantomData<B>);
