#!/bin/sh
# Checks the packages in dist/, and `make install` from a clone of HEAD. Installs them only under a temporary folder.
# Also lints the workflow that releases them, which needs micromamba.
set -eu

cd "$(dirname "$0")/.."
checkout=$PWD
scripts/setup.sh redis-server git dpkg shellcheck
redis=$(command -v "${REDIS_SERVER:-redis-server}")
cli=${redis%-server}-cli

tmp=$(mktemp -d)
server=""
trap '[ -z "$server" ] || { kill "$server" && wait "$server"; } 2>/dev/null || :; rm -rf "$tmp"' EXIT
trap 'exit 130' INT TERM
chmod 755 "$tmp"
cd "$tmp"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# check_library FILE: it needs no glibc after 2.17, and names no folder of this machine.
check_library() {
    newest=$(objdump -p "$1" | grep -o 'GLIBC_.*' | sort -V | tail -n 1)
    [ -n "$newest" ] || fail "$1 has no glibc symbol versions"
    printf '%s\n' "$newest" GLIBC_2.17 | sort -CV || fail "$1 needs $newest"
    for folder in "$checkout/src" "$checkout/target" "${CARGO_HOME:-$HOME/.cargo}" "$(rustc --print sysroot)"; do
        ! grep -qF "$folder/" "$1" || fail "$1 holds the path $folder"
    done
    echo "ok: $1 needs $newest, and holds no build path"
}

# issue ROOT PREFIX [COMMAND ...]: runs a server, through COMMAND, from the example installed in ROOT, and takes a number.
issue() {
    root=$1 prefix=$2
    shift 2
    data=$(mktemp -d "$tmp/data.XXXXXX")
    chmod 777 "$data"
    sed "s|^loadmodule \"|&$root|; s|^dir .*|dir $data|" "$root$prefix/share/seqno/redis.conf.example" >"$data/redis.conf"
    chmod 644 "$data/redis.conf"
    grep -qxF "loadmodule \"$root$prefix/lib/seqno/libseqno.so\"" "$data/redis.conf" ||
        fail "the example in $root$prefix does not load the library beside it"

    "$@" "$redis" "$data/redis.conf" --port 0 --unixsocket "$data/socket" >"$data/log" 2>&1 &
    server=$!
    tries=0
    until [ "$("$cli" -s "$data/socket" PING 2>/dev/null)" = PONG ]; do
        if ! kill -0 "$server" 2>/dev/null || [ $((tries += 1)) -gt 300 ]; then
            fail "no server from $root$prefix: $(cat "$data/log")"
        fi
        sleep 0.1
    done
    number=$("$cli" -s "$data/socket" SEQNO.NEXT ORD%Y%m%d 6 86400)
    echo "$number" | grep -qxE 'ORD[0-9]{8}000001' || fail "$root$prefix replied '$number'"
    kill "$server"
    wait "$server"
    server=""
    user=$(stat -c %U "$data/seqno.ledger")
    echo "ok: $root$prefix issued $number as $user"
}

# check_server ROOT PREFIX: as this user and, if that is root, as one who owns none of the files.
check_server() {
    issue "$1" "$2"
    [ "$(id -u)" != 0 ] || issue "$1" "$2" setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups
}

actionlint=$checkout/target/actionlint-1.7.12
[ -d "$actionlint" ] || micromamba create --quiet --yes --prefix "$actionlint" --channel conda-forge actionlint=1.7.12
"$actionlint/bin/actionlint" "$checkout"/.github/workflows/*.yml
echo "ok: actionlint"

(cd "$checkout/dist" && sha256sum -- *.tar.gz *.deb | diff SHA256SUMS -) || fail "SHA256SUMS does not match the packages"
echo "ok: SHA256SUMS"

umask 022
mkdir -p tarball/usr/local
tar -xzf "$checkout"/dist/*.tar.gz -C tarball/usr/local --strip-components=1
check_library tarball/usr/local/lib/seqno/libseqno.so
check_server "$tmp/tarball" /usr/local

dpkg-deb --extract "$checkout"/dist/*.deb deb
check_library deb/usr/lib/seqno/libseqno.so
check_server "$tmp/deb" /usr

git clone --quiet "file://$checkout" clone
(umask 077 && make -C clone install PREFIX="$tmp/from source")
make -C clone install PREFIX=/opt/seqno DESTDIR="$tmp/staged"
rm -rf clone
check_server "" "$tmp/from source"
check_server "$tmp/staged" /opt/seqno
