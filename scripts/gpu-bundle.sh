#!/usr/bin/env bash
# Builds one archive that tests and times burn-aten on a Linux machine with an NVIDIA GPU, which
# needs neither Rust nor a network. This machine needs no GPU.
#
#     scripts/gpu-bundle.sh [ARCHIVE]          default: target/burn-aten-gpu.tar.xz
#     tar -xf burn-aten-gpu.tar.xz && burn-aten-gpu/run.sh
#
# CUDARC_CUDA_VERSION  the CUDA version of the other machine (default 13000, which is 13.0)
# PROFILE              Cargo's profile (default release; dev builds sooner, but is no good for timing)
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
archive=$(realpath -m "${1:-$root/target/burn-aten-gpu.tar.xz}")
most_bytes=$((50 << 20))
# Kernels are compiled by NVRTC, so CubeCL's LLVM is never called. DOCS_RS keeps it from being
# downloaded, and would spoil the ordinary target folder for other builds.
export DOCS_RS=1
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target/gpu-bundle}
export CUDARC_CUDA_VERSION=${CUDARC_CUDA_VERSION:-13000}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
bundle=$scratch/burn-aten-gpu
mkdir -p "$bundle" "$CARGO_TARGET_DIR" "$(dirname "$archive")"
cd "$root"

options=(--locked --profile "${PROFILE:-release}" --package burn-aten-tests --features bundle)

# The linker still wants the functions of LLVM that CubeCL names. Each gets a body that aborts.
stubs=$CARGO_TARGET_DIR/llvm-stubs
cargo build "${options[@]}" --lib --message-format json-render-diagnostics |
    grep -oE '/[^"]*/lib(cubecl|pliron)_llvm-[^"]*\.rlib' |
    xargs -d '\n' nm --undefined-only --quiet |
    awk '$2 ~ /^(LLVM|cubecl_)/ && !seen[$2]++ { print "void " $2 "(void) { abort(); }" }' >"$stubs.c"
cc -fPIC -include stdlib.h -c "$stubs.c" -o "$stubs.o"

# Builds the target $2 of kind $1, and puts it in the bundle as $3.
add() {
    local program
    program=$(cargo rustc "${options[@]}" "--$1" "$2" --message-format json-render-diagnostics \
        -- -C "link-arg=$stubs.o" | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' | tail -n 1)
    strip -o "$bundle/$3" "$program"
}

add test suite suite
add example bundled_bench bench
install scripts/gpu-run.sh "$bundle/run.sh"
echo "$(git describe --always --dirty), profile ${PROFILE:-release}," \
    "for CUDA $CUDARC_CUDA_VERSION" >"$bundle/version"

# The programs share most of their code, and this dictionary reaches from one into the next.
tar -c -C "$scratch" burn-aten-gpu | xz --threads=1 --lzma2=preset=6,dict=256MiB >"$archive"
xz --test "$archive"
bytes=$(stat -c %s "$archive")
if ((bytes >= most_bytes)); then
    echo "error: $archive has $bytes bytes, and must stay under 50 MiB" >&2
    exit 1
fi
echo "$archive: $((bytes >> 20)) MiB"
