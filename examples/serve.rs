//! `burn-aten serve`, from a checkout.
//!
//! ```sh
//! cargo run --release --features remote --example serve
//! cargo run --release --features remote --example generate -- --device ws://127.0.0.1:3000 --prompt Hi
//! ```

use std::process::ExitCode;

use burn_aten_cli::{exit, serve};

fn main() -> ExitCode {
    exit::run(|| serve::run(&exit::parse()))
}
