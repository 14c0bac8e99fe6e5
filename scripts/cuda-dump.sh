#!/usr/bin/env bash
# Writes the CUDA form of the kernels, and their launches, for a list of cases. It needs no GPU and
# builds no Burn. The folder also gets the program that runs it: see docs/gpu-testing.md.
#
#     scripts/cuda-dump.sh DIR [--small] [--llvm] [--filter TEXT]...
#
# --llvm writes PTX from CubeCL's LLVM compiler, which downloads LLVM while it builds. It needs:
#
# CUDA_PATH  a folder with nvvm/libdevice/libdevice.10.bc (default: the toolkit's)
# LIBLLVM    optional: a shared LLVM 23 to link in place of the download, such as conda-forge's
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
if [[ ${1:--} == -* ]]; then
    echo "usage: cuda-dump.sh DIR [--small] [--llvm] [--filter TEXT]..." >&2
    exit 2
fi
target=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}")
options=()

if [[ " $* " == *" --llvm "* ]]; then
    options=(--features llvm)
    if [[ -n ${LIBLLVM:-} ]]; then
        # DOCS_RS stops the download, and would spoil the ordinary target folder for other builds.
        export DOCS_RS=1
        target=$target/shared-llvm
        library=$(realpath -e "$LIBLLVM")
        mkdir -p "$target"
        cc -fPIC -c "$root/scripts/cuda_dump/llvm_glue.c" -o "$target/llvm_glue.o"
        options+=(-- -C "link-args=$target/llvm_glue.o $library -Wl,-rpath,${library%/*}")
    fi
fi

cargo rustc --locked --manifest-path "$root/dump/Cargo.toml" --target-dir "$target" "${options[@]}"
"$target/debug/cuda-dump" "$@"
cp "$root"/scripts/cuda_dump/{*.py,*.hpp} "$1"
