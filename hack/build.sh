#!/bin/sh
# Builds the program as it is released, and copies it to the given path. The Dockerfile and `make program` both run this.
set -eu

target=$(rustc --print host-tuple)
# On Linux it is linked statically, so that the image needs nothing else. Naming the target keeps the flag away from build
# scripts and macros, which can't be static.
case "$target" in
  *-linux-*) export RUSTFLAGS="-C target-feature=+crt-static" ;;
esac
cargo build --locked --release --target "$target" --target-dir target
cp "target/$target/release/fluid-admission" "$1"
