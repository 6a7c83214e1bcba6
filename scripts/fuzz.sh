#!/bin/sh
# fuzz.sh [SECONDS]: fuzzes each parser in turn.
set -eu

cd "$(dirname "$0")/.."
cargo fuzz --version >/dev/null 2>&1 || cargo install --locked cargo-fuzz
for target in $(cargo fuzz list); do
    cargo +nightly fuzz run "$target" -- -max_total_time="${1:-600}" -max_len=1500 -timeout=5 -dict=fuzz/words.dict
done
