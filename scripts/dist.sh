#!/bin/sh
# Builds a tarball, a .deb and SHA256SUMS in dist/, for this machine's architecture. Zig links against the old glibc.
set -eu

cd "$(dirname "$0")/.."
umask 022
glibc=2.17
target=$(uname -m)-unknown-linux-gnu
work=$PWD/target/dist

scripts/setup.sh libclang python3 dpkg
python3 -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet --disable-pip-version-check cargo-zigbuild==0.24.1 ziglang==0.17.1

# Panic messages name source files: take this machine's folders out of them. The last match wins.
cargo fetch --locked --target "$target"
flags=$(
    printf -- '--remap-path-prefix=%s=seqno\037' "$PWD"
    printf -- '--remap-path-prefix=%s=crates\037' "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*
    printf -- '--remap-path-prefix=%s=rust' "$(rustc --print sysroot)"
)
# From a folder above its own, Zig names its headers by relative paths, which bindgen cannot follow.
(cd src && PATH=$work/venv/bin:$PATH CARGO_ENCODED_RUSTFLAGS=$flags \
    cargo zigbuild --release --locked --target "$target.$glibc" --target-dir "$work")
library=$work/$target/release/libseqno.so
version=$(cargo pkgid | sed 's/.*[#@]//')

stage=$work/stage
rm -rf dist "$stage"
mkdir dist

# No entries for lib/ and share/, so that unpacking over /usr/local leaves their owners and modes alone.
name=seqno-$version-linux-$(uname -m)
scripts/install.sh "$library" /usr/local "$stage/tar"
tar -czf "dist/$name.tar.gz" -C "$stage/tar/usr/local" --owner=0 --group=0 --transform "s|^|$name/|" lib/seqno share/seqno

scripts/install.sh "$library" /usr "$stage/deb"
mkdir "$stage/deb/DEBIAN"
cat >"$stage/deb/DEBIAN/control" <<EOF
Package: seqno
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: seqno
Installed-Size: $(du -sk "$stage/deb/usr" | cut -f 1)
Depends: libc6 (>= $glibc)
Recommends: tzdata
Enhances: redis-server, valkey-server
Section: database
Priority: optional
Description: Redis module that issues business serial numbers
 For Redis 7.0 or later, or Valkey. To load it, add this line to the server's
 configuration: loadmodule /usr/lib/seqno/libseqno.so
EOF
# Ubuntu's default, zstd, is unreadable before Debian 12.
dpkg-deb --build --root-owner-group -Zxz "$stage/deb" dist

cd dist
sha256sum -- *.tar.gz *.deb >SHA256SUMS
cat SHA256SUMS
