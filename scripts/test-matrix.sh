#!/bin/sh
# Runs the tests on REDIS_SERVER and on conda-forge's builds, which it installs under target/servers.
set -eu

cd "$(dirname "$0")/.."
if ! command -v micromamba >/dev/null; then
    echo "This needs micromamba on PATH: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
    exit 1
fi

# Prints the path of a server, given as package=version.
server() {
    prefix=$PWD/target/servers/$(echo "$1" | tr '=' -)
    [ -x "$prefix/bin/${1%=*}" ] || micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$1" >&2
    echo "$prefix/bin/${1%=*}"
}

too_old=$(server redis-server=6.2)
REDIS_SERVER=$too_old cargo test --locked --test servers -- --ignored loading::a_server_before_7_refuses_the_module

"${REDIS_SERVER:-redis-server}" --version
cargo test --locked --workspace
make test-failovers
for package in redis-server=7.2 redis-server=7.4 redis-server=8.8 valkey-server=9; do
    path=$(server "$package")
    "$path" --version
    REDIS_SERVER=$path cargo test --locked --test servers
    make test-failovers REDIS_SERVER="$path"
done
