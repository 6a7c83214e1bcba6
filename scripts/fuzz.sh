#!/bin/sh
# fuzz.sh [SECONDS]: fuzzes each parser in turn.
set -eu

cd "$(dirname "$0")/.."
cargo fuzz --version >/dev/null 2>&1 || cargo install --locked cargo-fuzz
for target in $(cargo fuzz list); do
    # The parsers have no unsafe code, and a sanitizer would need nightly Rust.
    cargo fuzz run --sanitizer none "$target" -- \
        -max_total_time="${1:-600}" -max_len=1500 -timeout=5 -dict=fuzz/words.dict
done
