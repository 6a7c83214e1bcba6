#!/bin/sh
# Shows a few calls on a server that listens only on a socket in a temporary folder.
set -eu

dir=$(mktemp -d)
cli=$(command -v "${REDIS_SERVER:-redis-server}" | sed 's/-server$/-cli/')
server=""
trap '[ -z "$server" ] || { kill "$server"; wait "$server"; } 2>/dev/null; rm -rf "$dir"' EXIT
trap 'exit 130' INT TERM

start() {
    "$(dirname "$0")/serve.sh" "$dir" --port 0 --unixsocket "$dir/socket" >"$dir/log" 2>&1 &
    server=$!
    until [ "$("$cli" -s "$dir/socket" PING 2>/dev/null)" = PONG ]; do
        if ! kill -0 "$server" 2>/dev/null; then
            server=""
            cat "$dir/log" >&2
            echo "The server did not start. seqno needs Redis 7.0 or later, or Valkey; REDIS_SERVER can name one." >&2
            exit 1
        fi
        sleep 0.1
    done
}

show() {
    echo "> $*"
    "$cli" -e --no-raw -s "$dir/socket" "$@"
}

start
printf '\n# A daily order number: template, width, ttl.\n'
show SEQNO.NEXT ORD%Y%m%d 6 86400
show SEQNO.NEXT ORD%Y%m%d 6 86400

printf '\n# Lose all the data, and kill the server. The counter goes on.\n'
show FLUSHALL
echo "kill -9 $server"
kill -9 "$server"
wait "$server" 2>/dev/null || true
start
show SEQNO.NEXT ORD%Y%m%d 6 86400

printf '\n# A retry with the same token gets the same number.\n'
show SEQNO.NEXT ORD%Y%m%d 6 86400 ONCE cart-17 600
show SEQNO.NEXT ORD%Y%m%d 6 86400 ONCE cart-17 600

printf '\n# A fiscal year, and a batch with check digits.\n'
show SEQNO.NEXT 'INV/%(fystart)-%(fyend2)/' 4 -1 FISCAL 04-01 TZ Asia/Kolkata
show SEQNO.NEXT parcel 8 -1 START 47312482 FORMAT 'AA%(n)%(s10)GB' COUNT 2
