#!/usr/bin/env bash
# Runs the GPU tests on software Vulkan in the ways that `.ci/run` has no time for: with planes of
# 4 and of 16, and through CubeCL's SPIR-V compiler, for which Burn is built once more.
#
#     scripts/check-compilers.sh [planes] [spirv]          default: both
#
# Mesa 22.3 crashes as it compiles some of that SPIR-V. docs/gpu-testing.md says how to get a newer one.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export BURN_ATEN_DEVICES=wgpu CUBECL_AUTOTUNE_LEVEL=minimal

suite() {
    local features=$1
    shift
    cargo test --locked --package burn-aten-tests --test suite --features "$features" -- "$@"
}

# CubeCL falls back to WGSL without a word, and only llvmpipe heeds the width of its vectors.
expect() {
    local found
    found=$(suite "$1" --nocapture the_gpu_that_was_named | grep -o 'the runtime is .*')
    echo "$found"
    [[ $found =~ $2 ]] || { echo "error: wanted $2" >&2 && exit 1; }
}

(($#)) || set -- planes spirv
for part; do
    case $part in
    planes)
        for plane in 4 16; do
            (
                export LP_NATIVE_VECTOR_WIDTH=$((plane * 32))
                expect wgpu "planes of $plane\$"
                suite wgpu gpu::
            )
        done
        ;;
    spirv)
        expect wgpu,burn/vulkan spirv
        suite wgpu,burn/vulkan
        ;;
    *) echo "usage: check-compilers.sh [planes] [spirv]" >&2 && exit 2 ;;
    esac
done
