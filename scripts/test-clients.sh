#!/bin/sh
# Builds and lints the client examples, then runs them on REDIS_SERVER with SEQNO_LIBRARY loaded.
# Arguments keep only the checks that name them, such as `Java jedis`.
set -eu

missing=""
for tool in python3 java mvn node npm go cargo; do
    command -v "$tool" >/dev/null || missing="$missing $tool"
done
if [ -n "$missing" ]; then
    echo "The client examples need these on PATH (docs/clients.md gives the versions):$missing" >&2
    exit 1
fi

examples=$(cd "$(dirname "$0")/../examples" && pwd)
venv=$examples/.venv
# The copy of the requirements marks a finished install.
if ! cmp -s "$examples/requirements.txt" "$venv/requirements.txt"; then
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$examples/requirements.txt"
    cp "$examples/requirements.txt" "$venv/requirements.txt"
fi

exec "$venv/bin/python" "$examples/tests/run.py" "$@"
