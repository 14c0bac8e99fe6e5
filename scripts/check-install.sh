#!/usr/bin/env bash
# Does what a new user does: makes a project outside the checkout, adds the README's dependencies
# and runs the README's program. Once from this repository's last commit, by its git URL, and once
# from the archives that `cargo package` makes of the working tree. Then installs the command.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# With one target folder and one lock file, Burn is built once.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}
crates=(burn-aten-ops burn-aten-kernels burn-aten burn-aten-cli)
unwanted='burn-aten-(kernels|cli|samples|bench|examples|tests)|burn-(cubecl|wgpu|cuda|remote)|cubecl|wgpu|cudarc'
unwanted+='|tokio|hyper|reqwest|ureq|iroh|hf-hub|tokenizers|clap|indicatif'

fail() {
    echo "error: $*" >&2
    exit 1
}

# The README's first code block in language $1.
block() {
    awk -v fence='```'"$1" '
        inside && /^```/ { exit }
        inside { print }
        $0 == fence || index($0, fence ",") == 1 { inside = 1 }' "$root/README.md"
}

# Runs the README's program in a new project named $1, with burn-aten from source $2. $3 ends the
# manifest.
try_project() {
    local project=$scratch/$1 features pulled
    echo "== $1"
    features=$(grep '^burn-aten *=' <<<"$dependencies" | grep -o ', *features *= *\[[^]]*\]' || true)
    mkdir -p "$project/src"
    cp "$root/Cargo.lock" "$project"
    echo "$program" >"$project/src/main.rs"
    cat >"$project/Cargo.toml" <<EOF
[package]
name = "$1"
edition = "2024"

[workspace]

[profile.dev]
debug = false

[dependencies]
burn-aten = { $2$features }
$(grep -v -e '^burn-aten *=' -e '^\[dependencies\]' <<<"$dependencies")

${3:-}
EOF
    (cd "$project" && cargo tree --edges normal,build --prefix none) >"$project/tree"
    pulled=$(cut -d ' ' -f 1 "$project/tree" | grep -Ex "$unwanted" | sort -u | xargs || true)
    [[ -z $pulled ]] || fail "the default features pull in $pulled"
    (cd "$project" && cargo run)
}

dependencies=$(block toml)
program=$(block rust)
grep -q '^burn-aten *=' <<<"$dependencies" || fail "the README's first toml block lacks burn-aten"
grep -q 'fn main' <<<"$program" || fail "the README's first rust block has no fn main"

try_project from-git "git = \"file://$root\", rev = \"$(git -C "$root" rev-parse HEAD)\""

# Running the program is the verification. The patches stand in for the registry.
(cd "$root" && cargo package --no-verify --allow-dirty --exclude-lockfile \
    --target-dir "$scratch" "${crates[@]/#/--package=}")
patches='[patch.crates-io]'
for crate in "${crates[@]}"; do
    mkdir "$scratch/$crate"
    tar -xzf "$scratch/package/$crate"-[0-9]*.crate -C "$scratch/$crate" --strip-components 1
    patches+=$'\n'"$crate = { path = \"../$crate\" }"
done
try_project from-package 'version = "*"' "$patches"

echo "== the command"
cp "$root/Cargo.lock" "$scratch/burn-aten-cli"
printf '\n[profile.dev]\ndebug = false\n\n%s\n' "$(grep -v burn-aten-cli <<<"$patches")" >>"$scratch/burn-aten-cli/Cargo.toml"
(cd "$scratch/burn-aten-cli" && cargo tree --depth 0 && cargo install --debug --locked --path . --root "$scratch")
"$scratch/bin/burn-aten" replay --check "$root/tests/fixtures/cases/small.jsonl"
"$scratch/bin/burn-aten" inspect "$root/tests/fixtures/exports/bert.pt2"
"$scratch/bin/burn-aten" serve --help >/dev/null

echo "The README's program runs from a git URL and from the packages, and the command installs."
