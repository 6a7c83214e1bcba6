#!/bin/sh
# install.sh LIBRARY PREFIX [DESTDIR]: installs the library, and an example configuration that loads it.
set -eu

case $2 in
/*) prefix=${2%/} destdir=${3:-} ;;
*)
    echo "PREFIX is '$2': give an absolute path, like /usr/local." >&2
    exit 1
    ;;
esac
library=$prefix/lib/seqno/libseqno.so
example=$prefix/share/seqno/redis.conf.example

umask 022
mkdir -p "$destdir${library%/*}" "$destdir${example%/*}"
# The server refuses a library without the execute bit. Unlike cp, install leaves a running server its old file.
install -m 755 "$1" "$destdir$library"
LINE="loadmodule \"$library\"" awk '/^loadmodule / { $0 = ENVIRON["LINE"] } 1' \
    "$(dirname "$0")/../redis.conf.example" >"$destdir$example"
printf 'Installed %s\n' "$destdir$library" "$destdir$example"
