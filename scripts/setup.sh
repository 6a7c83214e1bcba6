#!/bin/sh
# Installs those of the named prerequisites that are missing, with the system's package manager.
set -eu

has() {
    case $1 in
    libclang)
        [ -n "${LIBCLANG_PATH:-}" ] && return
        for file in /usr/lib/llvm*/lib*/libclang.so* /usr/lib*/libclang.so* /usr/local/lib/libclang.so*; do
            [ -e "$file" ] && return
        done
        false
        ;;
    redis-server) command -v "${REDIS_SERVER:-redis-server}" >/dev/null ;;
    musl-tools) command -v musl-gcc >/dev/null ;;
    qemu-user) command -v qemu-aarch64 >/dev/null ;;
    tzdata) [ -e "${TZDIR:-/usr/share/zoneinfo}/Asia/Shanghai" ] ;;
    *) command -v "$1" >/dev/null ;;
    esac
}

if has apt-get; then
    install="apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends"
    libclang=libclang-dev redis=redis-server luacheck=lua-check
elif has dnf; then
    install="dnf install -y" libclang=clang-devel redis=redis
elif has zypper; then
    install="zypper --non-interactive install" libclang=clang-devel redis=redis
elif has pacman; then
    install="pacman -S --needed --noconfirm" libclang=clang redis=valkey
else
    install="" libclang=libclang redis=redis-server
fi

packages=""
for need in "$@"; do
    has "$need" && continue
    case $need in
    libclang) packages="$packages $libclang" ;;
    luacheck) packages="$packages ${luacheck:-luacheck}" ;;
    redis-server)
        if [ "${REDIS_SERVER:-redis-server}" != redis-server ]; then
            echo "REDIS_SERVER is '$REDIS_SERVER', which is not a program: mend it, or unset it." >&2
            exit 1
        fi
        packages="$packages $redis"
        ;;
    *) packages="$packages $need" ;;
    esac
done
[ -z "$packages" ] && exit

if [ -z "$install" ]; then
    echo "Install these with your package manager, then try again:$packages" >&2
    exit 1
fi

echo "Missing, and about to be installed:$packages"
if [ "$(id -u)" = 0 ]; then
    sh -c "$install$packages" && exit
elif has sudo; then
    sudo sh -c "$install$packages" && exit
fi
printf 'Run this as root, then try again:\n\n    %s\n\n' "$install$packages" >&2
exit 1
