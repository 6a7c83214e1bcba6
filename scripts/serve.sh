#!/bin/sh
# serve.sh DIR [server option ...]: runs a server from redis.conf.example, with the built library and its data in DIR.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "$1"
cd "$1"
shift
ln -sf "$root/target/release/libseqno.so" .
sed -e 's|^dir .*|dir .|' -e 's|^loadmodule .*|loadmodule ./libseqno.so|' "$root/redis.conf.example" >redis.conf
exec "${REDIS_SERVER:-redis-server}" ./redis.conf "$@"
