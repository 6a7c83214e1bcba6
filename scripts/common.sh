# shellcheck shell=sh
# For the scripts that run throw-away servers: a temporary folder, $tmp, and processes that end with the script.

tmp=$(mktemp -d)
server="" helper=""

clean_up() {
    for pid in $helper $server; do
        { kill "$pid" && wait "$pid"; } 2>/dev/null || :
    done
    rm -rf "$tmp"
}
trap clean_up EXIT
trap 'exit 130' INT TERM

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# call ARGUMENT ...: runs the server's command-line client.
call() {
    "$(command -v "${REDIS_SERVER:-redis-server}" | sed 's/-server$/-cli/')" -e -s "$socket" "$@"
}

# await PID COMMAND ...: repeats COMMAND until it succeeds. Fails once the process has ended, or after a minute.
await() {
    awaited=$1 tries=0
    shift
    until "$@" >/dev/null 2>&1; do
        kill -0 "$awaited" 2>/dev/null && [ $((tries += 1)) -le 600 ] || return 1
        sleep 0.1
    done
}

# start DIR COMMAND ...: runs a server that listens only on a socket in DIR.
start() {
    socket=$1/socket log=$1/log
    shift
    "$@" --port 0 --unixsocket "$socket" >"$log" 2>&1 &
    server=$!
    await "$server" call PING || fail "the server did not start. seqno needs Redis 7.0 or later, or Valkey; \
REDIS_SERVER can name one. Its log:
$(cat "$log")"
}

crash() {
    kill -9 "$server"
    wait "$server" 2>/dev/null || :
    server=""
}

stop() {
    kill "$server"
    wait "$server" || fail "the server did not stop cleanly: $(cat "$log")"
    server=""
}
