#!/usr/bin/env bash
# The `run.sh` of the archive that gpu-bundle.sh builds. Prints one report within ten minutes.
#
#     run.sh [cuda|wgpu] [suite] [sanitizer] [bench]       default: cuda, and all three steps
#
# The steps share the time, so one that ran out of it can be run alone. On wgpu the benchmark's
# shapes are shrunk: that proves the archive on a machine without a GPU.
#
# PYTHON     a Python that has PyTorch (default python3)
# CUDA_PATH  a folder with CUDA's `include` and NVRTC (default: the toolkit's, or else PyTorch's)
# REPORTS    where the logs and the benchmark's JSON and chart go (default: `reports` beside this)
set -uo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
reports=${REPORTS:-$here/reports}
python=${PYTHON:-python3}
total_seconds=560
device=cuda
steps=()

fail() {
    echo "error: $*" >&2
    exit 1
}

for word in "$@"; do
    case $word in
    cuda | wgpu) device=$word ;;
    suite | sanitizer | bench) steps+=("$word") ;;
    *) fail "unknown argument $word: usage: run.sh [cuda|wgpu] [suite] [sanitizer] [bench]" ;;
    esac
done
((${#steps[@]})) || steps=(suite sanitizer bench)
mkdir -p "$reports" || exit

# CubeCL reads the headers under CUDA_PATH, and NVRTC is found on the library path.
find_cuda() {
    local nvcc packages folder headers='' nvrtc=''
    nvcc=$(command -v nvcc)
    packages=$("$python" -c 'import nvidia; print(list(nvidia.__path__)[0])' 2>/dev/null)
    for folder in "${CUDA_PATH:-}" "${CUDA_HOME:-}" "${nvcc%/bin/nvcc}" /usr/local/cuda /opt/cuda \
        ${packages:+"$packages"/cu[0-9]* "$packages"/cuda_{runtime,nvrtc}}; do
        [[ -d $folder ]] || continue
        [[ -z $headers && -f $folder/include/cuda_fp16.h ]] && headers=$folder
        [[ -z $nvrtc ]] &&
            nvrtc=$(find -L "$folder"/lib{64,,/*-linux-gnu} -maxdepth 1 -name 'libnvrtc.so*' \
                -print -quit 2>/dev/null)
    done
    [[ -n $headers && -n $nvrtc ]] ||
        fail "found no CUDA headers or no NVRTC: set CUDA_PATH, or PYTHON to one that has PyTorch"
    export CUDA_PATH=$headers LD_LIBRARY_PATH=${nvrtc%/*}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    echo "Headers in $headers/include, NVRTC at $nvrtc"
}

# Runs a command for at most $seconds, with its output in $log.
limited() {
    timeout --kill-after 5 "$seconds" "$@" >"$log" 2>&1
}

suite() {
    BURN_ATEN_DEVICES=$device limited "$here/suite"
}

sanitizer() {
    local program=''
    [[ $device == cuda ]] && program=$(PATH=$PATH:$CUDA_PATH/bin command -v compute-sanitizer)
    if [[ -z $program ]]; then
        skipped="it needs CUDA and compute-sanitizer"
        return
    fi
    limited "$program" --error-exitcode 1 "$here/replay" --device cuda --check "$here/cases.jsonl"
}

bench() {
    local options=(--json "$reports/bench.json" --chart "$reports/bench.svg")
    if [[ $device == wgpu ]]; then
        options+=(--quick)
    elif "$python" -c 'import torch; assert torch.cuda.is_available()' 2>/dev/null; then
        options+=(--python "$python")
    else
        options+=(--no-torch)
    fi
    limited "$here/bench" --device "$device" --stop-after $((seconds * 5 / 6)) "${options[@]}"
}

echo "burn-aten $(cat "$here/version"), on $device"
if [[ $device == cuda ]]; then
    nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv,noheader ||
        fail "found no NVIDIA GPU; \`run.sh wgpu\` needs none"
    find_cuda
fi

summary=()
failures=0
left=${#steps[@]}
for step in "${steps[@]}"; do
    start=$SECONDS
    seconds=$(((total_seconds - start) / left--))
    log=$reports/$step.log
    skipped=''
    "$step"
    case $?:$skipped in
    0:) outcome=passed ;;
    0:*) outcome="not run: $skipped" ;;
    124:*) outcome="OUT OF TIME" failures=$((failures + 1)) ;;
    *) outcome=FAILED failures=$((failures + 1)) ;;
    esac
    summary+=("$step: $outcome ($((SECONDS - start)) s)")
    if [[ -z $skipped ]]; then
        printf '\n== %s (all of it: %s)\n' "$step" "$log"
        grep -v '^test .* ok$' "$log" | tail -n 300
    fi
done
printf '\n== summary\n'
printf '%s\n' "${summary[@]}"
((failures == 0))
