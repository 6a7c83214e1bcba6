#!/bin/sh
# unpack-debian.sh ARCHITECTURE PACKAGE: unpacks a package of this Debian release, with all that it depends on, under
# target/debian, and prints the folder. The architecture `source` gives its source. Installing it instead would need
# root, start its service, and displace the machine's own build of it.
set -eu

debian=$(cd "$(dirname "$0")/.." && pwd)/target/debian
folder=$debian/$2-$1
if [ -d "$folder" ]; then
    echo "$folder"
    exit
fi

# shellcheck source=/dev/null
. /etc/os-release
if [ "$ID" != debian ]; then
    echo "This test runs Debian's build of $2, and so needs Debian, in a container if need be. This is $NAME." >&2
    exit 1
fi

work=$debian/apt-$2-$1
rm -rf "$work"
mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/root"
cd "$work"
type="deb [arch=$1]" architecture=$1
[ "$1" != source ] || type=deb-src architecture=$(dpkg --print-architecture)
# The machine's own mirror.
apt-get indextargets --no-release-info --format "$type \$(REPO_URI) \$(RELEASE) main" "Release: $VERSION_CODENAME" |
    sort -u >sources.list

apt() {
    apt-get -qq -o Dir::State="$work" -o Dir::State::status=/dev/null -o Dir::Cache="$work" \
        -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=/dev/null \
        -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" -o APT::Sandbox::User="$(id -un)" \
        -o Debug::NoLocking=true "$@" >&2
}

apt update
if [ "$1" = source ]; then
    apt source --download-only "$2"
    tar -xf ./*.orig.tar.* -C root --strip-components=1
else
    apt install --download-only --no-install-recommends "$2"
    for package in archives/*.deb; do
        dpkg-deb --extract "$package" root
    done
fi
mv root "$folder"
rm -rf "$work"
echo "$folder"
