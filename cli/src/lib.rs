//! The `burn-aten` command. Its subcommands are `run`, `inspect`, `recorder`, `replay` and `serve`.
//!
//! The library behind it serves this project's own programs and tests, and may change in any release.

#[doc(hidden)]
pub mod device;
#[doc(hidden)]
pub mod exit;
#[doc(hidden)]
pub mod exported;
mod progress;
#[doc(hidden)]
pub mod recorder;
#[doc(hidden)]
pub mod replay;
#[cfg(feature = "remote")]
#[doc(hidden)]
pub mod serve;
#[doc(hidden)]
pub mod text_file;
