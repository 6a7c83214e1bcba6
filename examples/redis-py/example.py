"""Usage: python example.py HOST PORT [cluster]"""

import sys
from typing import Any

from redis import Redis, RedisCluster, ResponseError
from redis.backoff import ConstantBackoff
from redis.exceptions import ClusterError
from redis.retry import Retry

host, port = sys.argv[1], int(sys.argv[2])
client: Redis | RedisCluster
if sys.argv[3:] == ["cluster"]:
    client = RedisCluster(host, port, decode_responses=True)
else:
    client = Redis(host, port, decode_responses=True)

# redis-py soon stops waiting for a moving slot, and raises ClusterError.
while_moving = Retry(ConstantBackoff(0.1), 100, (ClusterError,))


def next_number(*args: str | int) -> Any:
    return while_moving.call_with_retry(lambda: client.execute_command("SEQNO.NEXT", *args), lambda _: None)


print("number", next_number("ORD%Y%m%d", 6, 86400))

print("batch", *next_number("ORD%Y%m%d", 6, 86400, "COUNT", 3))

# A retry with the same token gets the same number.
print("once", next_number("ORD%Y%m%d", 6, 86400, "ONCE", "request-42", 3600))
print("retry", next_number("ORD%Y%m%d", 6, 86400, "ONCE", "request-42", 3600))

try:
    # One digit has no room for ten tickets.
    next_number("DESK%Y%m%d", 1, 86400, "COUNT", 10)
except ResponseError as error:
    if not str(error).startswith("SEQFULL"):
        raise
    print("refused", error)
