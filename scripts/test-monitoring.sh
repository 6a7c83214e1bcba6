#!/bin/sh
# Tests the alert rules with Debian's promtool, and the script with Debian's redis_exporter on a real server.
set -eu

cd "$(dirname "$0")/.."
scripts/setup.sh redis-server curl python3
promtool=$(scripts/unpack-debian.sh "$(dpkg --print-architecture)" prometheus)/usr/bin/promtool
exporter=$(scripts/unpack-debian.sh "$(dpkg --print-architecture)" prometheus-redis-exporter)/usr/bin/prometheus-redis-exporter
# shellcheck source=scripts/common.sh
. scripts/common.sh

"$promtool" check rules --lint-fatal monitoring/alerts.yml
"$promtool" test rules monitoring/alerts.test.yml
sed -n 's/.*- alert: //p' monitoring/alerts.yml | while read -r alert; do
    grep -qF "alertname=\"$alert\"" monitoring/alerts.test.yml || fail "no test fires $alert"
done

address=127.0.0.1:$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
"$exporter" -redis.addr "unix://$tmp/socket" -web.listen-address "$address" -script monitoring/redis_exporter.lua \
    >"$tmp/exporter.log" 2>&1 &
helper=$!

scrape() {
    curl --silent --fail --noproxy '*' --max-time 20 --output "$tmp/metrics" "http://$address/metrics"
}

# served FIELD [VALUE]: the last scrape has it.
served() {
    grep -qx "redis_script_values{key=\"$1\"} ${2:-.*}" "$tmp/metrics" ||
        fail "the exporter does not serve $*: $(grep script_values "$tmp/metrics"; cat "$tmp/exporter.log")"
}

start "$tmp" "${REDIS_SERVER:-redis-server}" --dir "$tmp"
await "$helper" scrape || fail "the exporter did not start: $(cat "$tmp/exporter.log")"
served seqno_loaded 0
stop

start "$tmp" scripts/serve.sh "$tmp"
call SEQNO.NEXT A 1 -1 COUNT 9 >/dev/null
call SEQNO.NEXT A 1 -1 2>&1 | grep -q SEQFULL
# As in a failover, when the figures matter most.
call CLIENT PAUSE 60000 WRITE >/dev/null
scrape || fail "the exporter does not answer while writes are paused"
served seqno_loaded 1
served seqno_issued 9
served seqno_refused_seqfull 1
for field in $({ call INFO seqno && cat monitoring/alerts.yml; } | grep -o 'seqno_[a-z_]*'); do
    served "$field"
done
echo "ok: the exporter serves each field of INFO seqno, and all that the alerts use"
