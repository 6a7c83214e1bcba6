#!/bin/sh
# Shows a few calls on a server that listens only on a socket in a temporary folder.
set -eu

scripts=$(dirname "$0")
# shellcheck source=scripts/common.sh
. "$scripts/common.sh"

show() {
    echo "> $*"
    call --no-raw "$@"
}

start "$tmp" "$scripts/serve.sh" "$tmp"
printf '\n# A daily order number: template, width, ttl.\n'
show SEQNO.NEXT ORD%Y%m%d 6 86400
show SEQNO.NEXT ORD%Y%m%d 6 86400

printf '\n# Lose all the data, and kill the server. The counter goes on.\n'
show FLUSHALL
echo "kill -9 $server"
crash
start "$tmp" "$scripts/serve.sh" "$tmp"
show SEQNO.NEXT ORD%Y%m%d 6 86400

printf '\n# A retry with the same token gets the same number.\n'
show SEQNO.NEXT ORD%Y%m%d 6 86400 ONCE cart-17 600
show SEQNO.NEXT ORD%Y%m%d 6 86400 ONCE cart-17 600

printf '\n# A fiscal year, and a batch with check digits.\n'
show SEQNO.NEXT 'INV/%(fystart)-%(fyend2)/' 4 -1 FISCAL 04-01 TZ Asia/Kolkata
show SEQNO.NEXT parcel 8 -1 START 47312482 FORMAT 'AA%(n)%(s10)GB' COUNT 2
