#!/bin/sh
# Checks the packages in dist/, and `make install` from a clone of HEAD. Installs them only under a temporary folder.
# Needs Debian on x86-64. Also lints the workflow that releases them, which needs micromamba.
set -eu

cd "$(dirname "$0")/.."
checkout=$PWD
scripts/setup.sh redis-server tzdata git dpkg shellcheck qemu-user musl-tools
native=$(command -v "${REDIS_SERVER:-redis-server}")
arm=$(scripts/unpack-debian.sh arm64 redis-server)
musl=$(scripts/unpack-debian.sh source redis)/src
# Unoptimised, which builds in a fraction of the time. The make that runs this script must not pass its options on.
MAKEFLAGS="" make -C "$musl" -j "$(nproc)" redis-server CC=musl-gcc MALLOC=libc OPTIMIZATION=-O0 DEBUG= USE_SYSTEMD=no \
    >"$musl/log" 2>&1 || { cat "$musl/log" >&2 && exit 1; }

# shellcheck source=scripts/common.sh
. scripts/common.sh
chmod 755 "$tmp"
cd "$tmp"

# check_library FILE LIBC: it needs only that C library, of glibc none after 2.17, and names no folder of this machine.
check_library() {
    if [ "$2" = musl ]; then
        needs=$(objdump -p "$1" | awk '$1 == "NEEDED" { print $2 }')
        [ "$needs" = libc.so ] || fail "$1 needs more than musl: $needs"
    else
        needs=$(objdump -p "$1" | grep -o 'GLIBC_.*' | sort -V | tail -n 1)
        [ -n "$needs" ] || fail "$1 has no glibc symbol versions"
        printf '%s\n' "$needs" GLIBC_2.17 | sort -CV || fail "$1 needs $needs"
    fi
    for folder in "$checkout/src" "$checkout/target" "${CARGO_HOME:-$HOME/.cargo}" "$(rustc --print sysroot)"; do
        ! grep -qF "$folder/" "$1" || fail "$1 holds the path $folder"
    done
    echo "ok: $1 needs $needs, and holds no build path"
}

# issue ROOT PREFIX SERVER ...: runs the command SERVER on the example installed in ROOT, and takes numbers across a crash.
issue() {
    root=$1 prefix=$2
    shift 2
    for file in redis_exporter.lua alerts.yml; do
        cmp "$root$prefix/share/seqno/$file" "$checkout/monitoring/$file" || fail "$root$prefix lacks today's $file"
    done
    data=$(mktemp -d "$tmp/data.XXXXXX")
    chmod 777 "$data"
    sed "s|^loadmodule \"|&$root|; s|^dir .*|dir $data|" "$root$prefix/share/seqno/redis.conf.example" >"$data/redis.conf"
    chmod 644 "$data/redis.conf"
    grep -qxF "loadmodule \"$root$prefix/lib/seqno/libseqno.so\"" "$data/redis.conf" ||
        fail "the example in $root$prefix does not load the library beside it"

    # Without an AOF, only the ledger can carry the count across the crash.
    start "$data" "$@" "$data/redis.conf" --appendonly no
    dated=$(call SEQNO.NEXT ORD%Y%m%d 6 86400 TZ Asia/Shanghai)
    echo "$dated" | grep -qxE 'ORD[0-9]{8}000001' || fail "$root$prefix replied '$dated'"
    before=$(call SEQNO.NEXT INV 4 -1)
    crash
    start "$data" "$@" "$data/redis.conf" --appendonly no
    after=$(call SEQNO.NEXT INV 4 -1)
    [ "$before $after" = "INV0001 INV0002" ] || fail "$root$prefix replied '$before', and after a crash '$after'"
    platform=$(call INFO server | sed -n 's/^os:.* \(.*\)\r/\1/p')
    stop
    echo "ok: $root$prefix issued $dated, $before and after a crash $after, on $platform as $(stat -c %U "$data/seqno.ledger")"
}

# issue_natively ROOT PREFIX: as this user and, if that is root, as one who owns none of the files.
issue_natively() {
    issue "$1" "$2" "$native"
    [ "$(id -u)" != 0 ] || issue "$1" "$2" setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$native"
}

issue_on_arm() {
    issue "$1" "$2" qemu-aarch64 -L "$arm" "$arm/usr/bin/redis-server"
}

# untar PLATFORM LIBC
untar() {
    mkdir -p "$1/usr/local"
    tar -xzf "$checkout"/dist/*-"$1".tar.gz -C "$1/usr/local" --strip-components=1
    check_library "$1/usr/local/lib/seqno/libseqno.so" "$2"
}

# undeb ARCHITECTURE
undeb() {
    dpkg-deb --extract "$checkout"/dist/*_"$1".deb "$1"
    check_library "$1/usr/lib/seqno/libseqno.so" glibc
}

actionlint=$checkout/target/actionlint-1.7.12
[ -d "$actionlint" ] || micromamba create --quiet --yes --prefix "$actionlint" --channel conda-forge actionlint=1.7.12
"$actionlint/bin/actionlint" "$checkout"/.github/workflows/*.yml
echo "ok: actionlint"

(cd "$checkout/dist" && sha256sum -- *.tar.gz *.deb | diff SHA256SUMS -) || fail "SHA256SUMS does not match the packages"
echo "ok: SHA256SUMS"

umask 022
untar x86_64 glibc
issue_natively "$tmp/x86_64" /usr/local
undeb amd64
issue_natively "$tmp/amd64" /usr

untar aarch64 glibc
issue_on_arm "$tmp/aarch64" /usr/local
undeb arm64
issue_on_arm "$tmp/arm64" /usr

untar x86_64-musl musl
issue "$tmp/x86_64-musl" /usr/local "$musl/redis-server"

git clone --quiet "file://$checkout" clone
(umask 077 && make -C clone install PREFIX="$tmp/from source")
make -C clone install PREFIX=/opt/seqno DESTDIR="$tmp/staged"
rm -rf clone
issue_natively "" "$tmp/from source"
issue_natively "$tmp/staged" /opt/seqno
