#!/bin/sh
# install.sh LIBRARY PREFIX [DESTDIR]: installs the library, an example configuration that loads it, and the files for
# Prometheus.
set -eu

case $2 in
/*) prefix=${2%/} destdir=${3:-} ;;
*)
    echo "PREFIX is '$2': give an absolute path, like /usr/local." >&2
    exit 1
    ;;
esac
root=$(dirname "$0")/..
library=$prefix/lib/seqno/libseqno.so
share=$destdir$prefix/share/seqno

umask 022
mkdir -p "$destdir${library%/*}" "$share"
# The server refuses a library without the execute bit. Unlike cp, install leaves a running server its old file.
install -m 755 "$1" "$destdir$library"
LINE="loadmodule \"$library\"" awk '/^loadmodule / { $0 = ENVIRON["LINE"] } 1' \
    "$root/redis.conf.example" >"$share/redis.conf.example"
install -m 644 "$root/monitoring/redis_exporter.lua" "$root/monitoring/alerts.yml" "$share"
printf 'Installed %s\n' "$destdir$library" "$share"/*
