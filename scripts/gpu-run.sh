#!/usr/bin/env bash
# The `run.sh` of the archive that gpu-bundle.sh builds. Prints one report within ten minutes.
#
#     run.sh [cuda|wgpu] [suite] [sanitizer] [bench]       default: cuda, and all three steps
#
# `sanitizer` is memcheck, racecheck and synccheck, which can be named too. The steps share the time,
# so one that ran out of it can be run alone. On wgpu the benchmark's shapes are shrunk: that proves
# the archive on a machine without a GPU.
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
sanitizer=''
steps=()

fail() {
    echo "error: $*" >&2
    exit 1
}

for word in "$@"; do
    case $word in
    cuda | wgpu) device=$word ;;
    suite | memcheck | racecheck | synccheck | bench) steps+=("$word") ;;
    sanitizer) steps+=(memcheck racecheck synccheck) ;;
    *) fail "unknown argument $word: usage: run.sh [cuda|wgpu] [suite] [sanitizer] [bench]" ;;
    esac
done
((${#steps[@]})) || steps=(suite memcheck racecheck synccheck bench)
# Burn loads an optimizer's record on its default device, which the second of these names.
export BURN_ATEN_DEVICES=$device BURN_DEVICE=$device
mkdir -p "$reports" || exit

# CubeCL reads the headers under CUDA_PATH, and NVRTC is found on the library path. The driver
# rejects the code of an NVRTC that is newer than itself, so those are passed over.
find_cuda() {
    local driver nvcc packages folder builtins version headers='' nvrtc='' too_new=''
    driver=$(nvidia-smi | sed -n 's/.*CUDA \(UMD \)\{0,1\}Version: *\([0-9]*\.[0-9]*\).*/\2/p' | head -n 1)
    [[ -n $driver ]] || fail "nvidia-smi does not tell the driver's CUDA version"
    nvcc=$(command -v nvcc)
    packages=$("$python" -c 'import nvidia; print(list(nvidia.__path__)[0])' 2>/dev/null)
    for folder in "${CUDA_PATH:-}" "${CUDA_HOME:-}" "${nvcc%/bin/nvcc}" /usr/local/cuda /opt/cuda \
        ${packages:+"$packages"/cu[0-9]* "$packages"/cuda_runtime "$packages"/cuda_nvrtc}; do
        [[ -d $folder ]] || continue
        # This part of NVRTC has the version in its name.
        builtins=$(find -L "$folder"/lib{64,,/*-linux-gnu} -maxdepth 1 \
            -name 'libnvrtc-builtins.so.*.*' -print -quit 2>/dev/null)
        version=$(sed 's/.*\.so\.\([0-9]*\.[0-9]*\).*/\1/' <<<"$builtins")
        if ! printf '%s\n' "$version" "$driver" | sort --version-sort --check=quiet; then
            too_new+=" $version in $folder;"
            continue
        fi
        [[ -z $headers && -f $folder/include/cuda_fp16.h ]] && headers=$folder
        [[ -z $nvrtc && -n $builtins ]] && nvrtc=${builtins%/*}
    done
    [[ -n $nvrtc || -z $too_new ]] ||
        fail "the driver runs CUDA $driver, and every NVRTC is newer:$too_new set CUDA_PATH to an older one"
    [[ -n $headers && -n $nvrtc ]] ||
        fail "found no CUDA headers or no NVRTC: set CUDA_PATH, or PYTHON to one that has PyTorch"
    export CUDA_PATH=$headers LD_LIBRARY_PATH=$nvrtc${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    echo "Driver for CUDA $driver, headers in $headers/include, NVRTC in $nvrtc"
}

# Runs a command for at most $seconds. All its output goes to $log, and all but the lines of tests
# that pass is shown as it comes, so that running out of time hides no failure.
limited() {
    timeout --kill-after 5 "$seconds" "$@" 2>&1 | tee "$log" |
        grep --line-buffered -vE '^(test .* ok|ok|(on|after) [a-z_]+|)$'
    return "${PIPESTATUS[0]}"
}

suite() {
    # Burn then tunes its kernels for fewer sizes.
    CUBECL_AUTOTUNE_LEVEL=minimal limited "$here/suite" --nocapture
}

# Runs some of the suite under the tool $1 of compute-sanitizer.
sanitize() {
    if [[ -z $sanitizer ]]; then
        skipped="it needs CUDA and compute-sanitizer"
        return
    fi
    # These tests have every plan, and none of Burn's kernels.
    limited "$sanitizer" --tool "$1" --error-exitcode 1 "$here/suite" --nocapture gpu::plans::
}

memcheck() { sanitize memcheck; }
racecheck() { sanitize racecheck; }
synccheck() { sanitize synccheck; }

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
    sanitizer=$(PATH=$PATH:$CUDA_PATH/bin command -v compute-sanitizer)
fi

summary=()
failures=0
declare -A shares=([suite]=40 [memcheck]=10 [racecheck]=10 [synccheck]=10 [bench]=30)
[[ -n $sanitizer ]] || shares+=([memcheck]=1 [racecheck]=1 [synccheck]=1)
[[ $device == cuda ]] || shares[bench]=5
left=0
for step in "${steps[@]}"; do
    left=$((left + shares[$step]))
done
for step in "${steps[@]}"; do
    start=$SECONDS
    seconds=$(((total_seconds - start) * shares[$step] / left))
    left=$((left - shares[$step]))
    log=$reports/$step.log
    skipped=''
    printf '\n== %s (all of it: %s)\n' "$step" "$log"
    "$step"
    case $?:$skipped in
    0:) outcome=passed ;;
    0:*) outcome="not run: $skipped" ;;
    *)
        outcome=FAILED failures=$((failures + 1))
        ((SECONDS - start < seconds)) || outcome="OUT OF TIME"
        ;;
    esac
    summary+=("$step: $outcome ($((SECONDS - start)) s)")
done
printf '\n== summary\n'
printf '%s\n' "${summary[@]}"
((failures == 0))
