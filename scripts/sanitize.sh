#!/usr/bin/env bash
# Runs the CPU kernels' tests under AddressSanitizer. Arguments go to the test program.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# The flag is unstable, but the stable toolchain ships the sanitizer's runtime.
export RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Zsanitizer=address
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target}/sanitize
cargo test --locked -p burn-aten-ops --test kernels --target "$(rustc --print host-tuple)" -- "$@"
