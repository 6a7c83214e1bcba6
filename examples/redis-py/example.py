"""Usage: python example.py HOST PORT [cluster]"""

import sys
import time
from typing import Any

from redis import Redis, RedisCluster, ResponseError
from redis.exceptions import ClusterError, TryAgainError

host, port = sys.argv[1], int(sys.argv[2])
client: Redis | RedisCluster
if sys.argv[3:] == ["cluster"]:
    client = RedisCluster(host, port, decode_responses=True)
else:
    client = Redis(host, port, decode_responses=True)


def next_number(request_id: str, *args: str | int) -> Any:
    """Retries for a minute, which outlasts a lost replica. The request's id makes every try get the same number."""
    deadline = time.monotonic() + 60
    while True:
        try:
            return client.execute_command("SEQNO.NEXT", *args, "ONCE", request_id, 600)
        # A cluster client turns repeated TRYAGAINs into a ClusterError.
        except TryAgainError, ClusterError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


print("number", next_number("request-1", "ORD%Y%m%d", 6, 86400))
print("batch", *next_number("request-2", "ORD%Y%m%d", 6, 86400, "COUNT", 3))
print("again", next_number("request-1", "ORD%Y%m%d", 6, 86400))

try:
    # One digit has no room for ten tickets.
    next_number("request-3", "DESK%Y%m%d", 1, 86400, "COUNT", 10)
except ResponseError as error:
    if not str(error).startswith("SEQFULL"):
        raise
    print("refused", error)
