#!/bin/sh
# Builds the tarballs, the .debs and SHA256SUMS in dist/. Zig cross-links them, and against the old glibc.
set -eu

cd "$(dirname "$0")/.."
umask 022
glibc=2.17
work=$PWD/target/dist
stage=$work/stage

scripts/setup.sh libclang python3 dpkg
python3 -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet --disable-pip-version-check cargo-zigbuild==0.25.1 ziglang==0.17.1
version=$(cargo pkgid | sed 's/.*[#@]//')

# build TARGET [GLIBC]: sets $library.
build() {
    rustup target add "$1"
    cargo fetch --locked --target "$1"
    flags=$(
        # Panic messages name source files: take this machine's folders out of them. The last match wins.
        printf -- '--remap-path-prefix=%s=seqno\037' "$PWD"
        printf -- '--remap-path-prefix=%s=crates\037' "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*
        printf -- '--remap-path-prefix=%s=rust\037' "$(rustc --print sysroot)"
        # For musl Rust links statically by default, and then makes no shared library.
        printf -- '-Ctarget-feature=-crt-static'
    )
    # From a folder above its own, Zig names its headers by relative paths, which bindgen cannot follow.
    (cd src && PATH=$work/venv/bin:$PATH CARGO_ENCODED_RUSTFLAGS=$flags \
        cargo zigbuild --release --locked --target "$1${2:+.$2}" --target-dir "$work")
    library=$work/$1/release/libseqno.so
}

# tarball PLATFORM
tarball() {
    name=seqno-$version-linux-$1
    rm -rf "$stage"
    scripts/install.sh "$library" /usr/local "$stage"
    # No entries for lib/ and share/, so that unpacking over /usr/local leaves their owners and modes alone.
    tar -czf "dist/$name.tar.gz" -C "$stage/usr/local" --owner=0 --group=0 --transform "s|^|$name/|" lib/seqno share/seqno
}

# deb ARCHITECTURE
deb() {
    rm -rf "$stage"
    scripts/install.sh "$library" /usr "$stage"
    mkdir "$stage/DEBIAN"
    cat >"$stage/DEBIAN/control" <<END
Package: seqno
Version: $version
Architecture: $1
Maintainer: seqno
Installed-Size: $(du -sk "$stage/usr" | cut -f 1)
Depends: libc6 (>= $glibc)
Recommends: tzdata
Enhances: redis-server, valkey-server
Section: database
Priority: optional
Description: Redis module that issues business serial numbers
 For Redis 7.0 or later, or Valkey. To load it, add this line to the server's
 configuration: loadmodule /usr/lib/seqno/libseqno.so
END
    # Ubuntu's default, zstd, is unreadable before Debian 12.
    dpkg-deb --build --root-owner-group -Zxz "$stage" dist
}

rm -rf dist
mkdir dist

build x86_64-unknown-linux-gnu "$glibc"
tarball x86_64
deb amd64

build aarch64-unknown-linux-gnu "$glibc"
tarball aarch64
deb arm64

build x86_64-unknown-linux-musl
tarball x86_64-musl

cd dist
sha256sum -- *.tar.gz *.deb >SHA256SUMS
cat SHA256SUMS
