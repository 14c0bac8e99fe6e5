//! One thin [`AtenBackend`](crate::extension::AtenBackend) for each of Burn's backends.

#[cfg(any(feature = "flex", feature = "ndarray"))]
pub(crate) mod cpu;
#[cfg(any(feature = "wgpu", feature = "cuda"))]
mod cube;
#[cfg(any(feature = "wgpu", feature = "cuda", feature = "remote"))]
mod custom_op;
#[cfg(feature = "flex")]
mod flex;
#[cfg(any(feature = "wgpu", feature = "cuda", feature = "remote"))]
mod fusion;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(feature = "remote")]
pub(crate) mod remote;
