#!/usr/bin/env bash
# The pre-commit hook. It builds the program on first use, and runs it.
#
# pre-commit's own support for Rust builds without --locked, and so with dependencies that were never tested.
set -euo pipefail

clone=$(cd "$(dirname "$0")/.." && pwd)
program="$clone/target/hook/bin/fluid-admission"
if [[ ! -x "$program" ]]; then
  (
    # Cargo reads its settings from the working folder, so leave the user's repository.
    cd "$clone"
    command -v cargo > /dev/null || { echo "This hook needs Rust: https://rustup.rs" >&2; exit 2; }
    cargo install --quiet --locked --path . --root target/hook --target-dir target/hook/build
    rm -r target/hook/build
  )
fi
exec "$program" "$@"
