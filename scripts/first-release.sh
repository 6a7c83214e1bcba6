#!/bin/sh
# Builds release 0.1.0 from this repository's history, for the upgrade tests, and prints the path of its library.
set -eu

cd "$(dirname "$0")/.."
folder=$PWD/target/first-release
library=$folder/target/release/libseqno.so
if [ ! -f "$library" ]; then
    mkdir -p "$folder"
    git archive --output "$folder/source.tar" 02cf3c8
    tar -xf "$folder/source.tar" -C "$folder"
    cargo build --release --locked --manifest-path "$folder/Cargo.toml" --target-dir "$folder/target" >&2
fi
echo "$library"
