//! The `burn-aten` command. Its subcommands are `run`, `inspect`, `replay` and `serve`.
//!
//! The library behind it serves this project's own programs and tests, and may change in any release.

#[doc(hidden)]
pub mod device;
#[doc(hidden)]
pub mod exit;
#[doc(hidden)]
pub mod exported;
#[doc(hidden)]
pub mod replay;
#[cfg(feature = "remote")]
#[doc(hidden)]
pub mod serve;
#[doc(hidden)]
pub mod text_file;
