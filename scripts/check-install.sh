#!/usr/bin/env bash
# Does what a new user does, outside the checkout: makes a project, runs the README's `cargo add`
# lines and its programs, installs the command, and records and checks a PyTorch model with it.
# It does so from this repository's last commit by its git URL, and from the archives that
# `cargo package` makes of the working tree. PYTHON names a Python that has PyTorch.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
python=$(realpath --no-symlinks "$(command -v "${PYTHON:-python3}")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# With one target folder and one profile, the projects share most of Burn's build.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}/check-install CARGO_PROFILE_DEV_DEBUG=false
crates=(burn-aten-ops burn-aten-kernels burn-aten burn-aten-cli)
unwanted='burn-aten-(kernels|cli|samples|bench|examples|tests)|burn-(cubecl|wgpu|cuda|remote)|cubecl|wgpu|cudarc'
unwanted+='|tokio|hyper|reqwest|ureq|iroh|hf-hub|tokenizers|clap|indicatif'
readme_source='--path ../burn-aten/backend'

fail() {
    echo "error: $*" >&2
    exit 1
}

# Writes each of the README's code blocks in language $1 to a file, as $2-1.$3, $2-2.$3 and so on.
write_blocks() {
    awk -v fence='```'"$1" -v stem="$2" -v extension="$3" '
        /^```$/ { file = "" }
        file { print > file }
        $0 == fence || index($0, fence ",") == 1 { file = stem "-" ++count "." extension }
        END { exit !count }' "$root/README.md" || fail "the README has no $1 block"
}

# Makes the project $1 and enters it. $2 are the options of `cargo add` that find burn-aten, and $3
# is Cargo's configuration.
new_project() {
    echo "== $1"
    cargo new --quiet --vcs none "$scratch/$1"
    cd "$scratch/$1"
    mkdir .cargo src/bin
    echo "${3:-}" >.cargo/config.toml
    local lines
    lines=$(grep '^cargo add ' "$root/README.md" | sed 's/ *#.*//')
    [[ $lines == *"$readme_source"* ]] || fail "the README does not add burn-aten with $readme_source"
    bash -e <<<"${lines/"$readme_source"/$2}"
}

run_readme() {
    write_blocks python export py
    write_blocks rust src/bin/readme rs
    "$python" export-1.py
    for program in src/bin/*.rs; do
        cargo run --bin "$(basename "$program" .rs)"
    done
}

check_default_features() {
    sed -i.old -E '/^burn-aten/s/, features = \[[^]]*\]//' Cargo.toml
    local tree pulled
    tree=$(cargo tree --edges normal,build --prefix none | cut -d ' ' -f 1)
    grep -qx burn-aten-ops <<<"$tree" || fail "cargo tree does not show burn-aten"
    pulled=$(grep -Ex "$unwanted" <<<"$tree" | sort -u | xargs || true)
    [[ -z $pulled ]] || fail "the default features pull in $pulled"
}

# Installs the command with the options given, and uses it in the current project.
try_command() {
    cargo install --debug --root . "$@"
    bin/burn-aten --version
    bin/burn-aten --help | grep -w serve
    bin/burn-aten inspect model.pt2 | grep 'runs here: yes'
    bin/burn-aten recorder
    "$python" -c '
import torch
from record import Recorder
layer = torch.nn.TransformerEncoderLayer(8, 2, 16, 0.0, "gelu")
with Recorder("calls.jsonl"):
    layer(torch.randn(5, 2, 8))'
    bin/burn-aten replay --check calls.jsonl | grep -E '^[0-9]{2,} right, 0 wrong$'
    if bin/burn-aten run missing.pt2 2>errors || (($(wc -l <errors) != 1)) || ! grep missing.pt2 errors; then
        fail "a missing file must be an error of one line"
    fi
}

"$python" -c 'import torch' || fail "set PYTHON to a Python that has PyTorch"

from_git=(--git "file://$root" --rev "$(git -C "$root" rev-parse HEAD)")
new_project from-git "${from_git[*]}"
run_readme
try_command --locked "${from_git[@]}" burn-aten-cli
check_default_features

# Running the programs is the verification. The patches stand in for the registry.
(cd "$root" && cargo package --no-verify --allow-dirty --exclude-lockfile \
    --target-dir "$scratch" "${crates[@]/#/--package=}")
patches='[patch.crates-io]'
for crate in "${crates[@]}"; do
    mkdir "$scratch/$crate"
    tar -xzf "$scratch/package/$crate"-[0-9]*.crate -C "$scratch/$crate" --strip-components 1
    [[ $crate == burn-aten-cli ]] || patches+=$'\n'"$crate = { path = \"$scratch/$crate\" }"
done
new_project from-package "--path $scratch/burn-aten" "$patches"
run_readme
# A published command carries this lock file, less the crates that it does not use.
cp "$root/Cargo.lock" "$scratch/burn-aten-cli"
cargo tree --quiet --depth 0 --manifest-path "$scratch/burn-aten-cli/Cargo.toml"
try_command --locked --config .cargo/config.toml --path "$scratch/burn-aten-cli"
check_default_features

echo "The README's programs and the command work from a git URL and from the packages."
