//! One thin [`AtenBackend`](crate::extension::AtenBackend) for each of Burn's backends.

#[cfg(any(feature = "flex", feature = "ndarray"))]
pub(crate) mod cpu;
#[cfg(feature = "cubecl")]
mod cube;
#[cfg(any(feature = "cubecl", feature = "remote"))]
mod custom_op;
#[cfg(feature = "flex")]
mod flex;
#[cfg(any(feature = "cubecl", feature = "remote"))]
mod fusion;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(feature = "remote")]
pub(crate) mod remote;
#[cfg(any(feature = "autodiff", feature = "cubecl", feature = "remote"))]
pub(crate) mod work;
