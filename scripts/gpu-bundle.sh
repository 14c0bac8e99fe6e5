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
mkdir -p "$bundle" "$(dirname "$archive")"
cd "$root"

# Builds target $3 of kind $2 in package $1, passes $4 to the linker, and prints the program's path.
link() {
    cargo rustc --locked --profile "${PROFILE:-release}" --features cuda,cuda-nvrtc,wgpu \
        --package "$1" "--$2" "$3" --message-format json-render-diagnostics -- -C "link-arg=$4" |
        sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' | tail -n 1
}

# The first link shows which of LLVM's functions are missing. The second has each of them abort.
# This relies on LLD, Rust's linker on x86-64 Linux, which keeps their names in the program.
add() {
    local program stubs=$scratch/$3-stubs
    program=$(link "$@" -Wl,--unresolved-symbols=ignore-all)
    nm --undefined-only "$program" | awk '
        BEGIN { print "#include <stdlib.h>" }
        $NF ~ /^(LLVM|cubecl_)/ { print "void " $NF "(void) { abort(); }" }' >"$stubs.c"
    cc -fPIC -c "$stubs.c" -o "$stubs.o"
    program=$(link "$@" "$stubs.o")
    strip -o "$bundle/$3" "$program"
}

add burn-aten-tests test suite
add burn-aten-examples example bench
add burn-aten-examples example replay
cat tests/fixtures/cases/*.jsonl >"$bundle/cases.jsonl"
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
