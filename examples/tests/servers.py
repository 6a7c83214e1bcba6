"""Throw-away servers on loopback, with the module loaded."""

import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any

import redis
from proxy import stalling_proxy

HOST = "127.0.0.1"
SLOTS = 16384
SERVER = os.environ.get("REDIS_SERVER", "redis-server")
LIBRARY = Path(os.environ.get("SEQNO_LIBRARY", Path(__file__).parents[2] / "target/release/libseqno.so")).resolve()

# The servers run in a zone where it is about noon, so that no test crosses midnight.
_NOW = datetime.now(UTC)
_OFFSET = 12 - _NOW.hour
ZONE = f"GMT{_OFFSET:+d}"
TODAY = f"{_NOW + timedelta(hours=_OFFSET):%Y%m%d}"


class CheckError(Exception):
    """A check did not hold."""


def wait_until(what: str, holds: Callable[[], bool], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise CheckError(f"waited {seconds} s for {what}")
        time.sleep(0.05)


@dataclass
class Server:
    port: int
    bus_port: int
    client: redis.Redis
    process: subprocess.Popen[bytes]

    def call(self, *args: str | int) -> Any:
        return self.client.execute_command(*args)

    def errors(self, code: str) -> int:
        """How many replies with this error code the server has sent since `clear`."""
        return int(self.client.info("errorstats").get(f"errorstat_{code}", {}).get("count", 0))

    def figure(self, name: str) -> int:
        return int(self.client.info("seqno")[f"seqno_{name}"])

    def wait_for_replica(self, replica: Server) -> None:
        wait_until("the replica to join", lambda: self.figure("replicas") == 1 and replica.figure("caught_up") == 1)

    def epochs(self) -> frozenset[tuple[str, str]]:
        """Each node's id and configuration epoch, as this one knows them."""
        rows = (line.split() for line in self.call("CLUSTER", "NODES").splitlines())
        return frozenset((row[0], row[6]) for row in rows)

    def clear(self) -> None:
        self.call("FLUSHALL")
        self.call("SEQNO.FLUSH")
        self.call("SCRIPT", "FLUSH")
        self.call("CONFIG", "RESETSTAT")


# Below the kernel's own range, so that no connection of another check takes a port before its server does.
_PORTS = count(10000 + os.getpid() % 40 * 200)


def free_port() -> int:
    while True:
        port = next(_PORTS)
        with suppress(OSError), socket.create_server((HOST, port)):
            return port


@contextmanager
def start_process(config: str, *options: str) -> Iterator[Server]:
    port, bus_port = free_port(), free_port()
    with tempfile.TemporaryDirectory(prefix="seqno-clients-") as directory:
        file, log = Path(directory, "conf"), Path(directory, "log")
        file.write_text(f"bind {HOST}\nport {port}\nlogfile log\n{config}\n")
        command = [SERVER, str(file), *options, "--dir", directory, "--cluster-port", str(bus_port)]
        with (
            subprocess.Popen(command, cwd=directory) as process,
            redis.Redis(HOST, port, decode_responses=True, socket_timeout=30) as client,
        ):

            def is_listening() -> bool:
                if process.poll() is not None:
                    raise CheckError(f"{SERVER} did not start\n{log.read_text() if log.exists() else ''}")
                with socket.socket() as probe:
                    return probe.connect_ex((HOST, port)) == 0

            try:
                wait_until("the server to listen", is_listening)
                yield Server(port, bus_port, client, process)
            finally:
                process.kill()


def start_server(*, clustered: bool = False) -> AbstractContextManager[Server]:
    config = f'save ""\nrepl-diskless-sync-delay 0\nloadmodule "{LIBRARY}"\nseqno.timezone {ZONE}'
    return start_process(config, "--cluster-enabled", "yes" if clustered else "no")


@contextmanager
def start_stalling_pair(trigger: str, *, clustered: bool) -> Iterator[Server]:
    """A primary whose replica goes silent at the first write of `trigger`. A cluster has just this shard."""
    with (
        start_server(clustered=clustered) as primary,
        start_server(clustered=clustered) as replica,
        stalling_proxy(HOST, primary.port, trigger.encode()) as proxy_port,
    ):
        if clustered:
            primary.call("CONFIG", "SET", "cluster-announce-port", proxy_port)
            Cluster([primary])
            replica.call("CLUSTER", "MEET", HOST, primary.port, primary.bus_port)
            wait_until("the replica to know the proxy", lambda: f":{proxy_port}@" in replica.call("CLUSTER", "NODES"))
            replica.call("CLUSTER", "REPLICATE", primary.call("CLUSTER", "MYID"))
        else:
            replica.call("REPLICAOF", HOST, proxy_port)
        primary.wait_for_replica(replica)
        yield primary


@contextmanager
def start_watched_pair() -> Iterator[tuple[Server, Server, Server]]:
    """A primary, its replica, and a Sentinel that knows them as `main`."""
    with start_server() as primary, start_server() as replica:
        replica.call("REPLICAOF", HOST, primary.port)
        primary.wait_for_replica(replica)
        config = f"sentinel monitor main {HOST} {primary.port} 1\nsentinel down-after-milliseconds main 5000"
        with start_process(config, "--sentinel") as watcher:
            wait_until(
                "Sentinel to know the replica",
                lambda: any(row["master-link-status"] == "ok" for row in watcher.client.sentinel_slaves("main")),
            )
            yield primary, replica, watcher


class Cluster:
    """Primaries that share the slots evenly at first."""

    def __init__(self, nodes: list[Server]) -> None:
        self.nodes = nodes
        for index, node in enumerate(nodes):
            first, end = SLOTS * index // len(nodes), SLOTS * (index + 1) // len(nodes)
            node.call("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
            node.call("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
        for index, node in enumerate(nodes):
            for other in nodes[:index]:
                node.call("CLUSTER", "MEET", HOST, other.port, other.bus_port)
        wait_until("the cluster to form", lambda: all("cluster_state:ok" in n.call("CLUSTER", "INFO") for n in nodes))

    def errors(self, code: str) -> int:
        return sum(node.errors(code) for node in self.nodes)

    def clear(self) -> None:
        for node in self.nodes:
            node.clear()

    def slot(self, key: str) -> int:
        return int(self.nodes[0].call("CLUSTER", "KEYSLOT", key))

    def owner(self, key: str) -> Server:
        slot = self.slot(key)
        port = next(row[2][1] for row in self.nodes[0].call("CLUSTER", "SLOTS") if row[0] <= slot <= row[1])
        return next(node for node in self.nodes if node.port == port)


@contextmanager
def start_cluster() -> Iterator[Cluster]:
    with ExitStack() as stack:
        yield Cluster([stack.enter_context(start_server(clustered=True)) for _ in range(3)])


class Move:
    """The migration of one key's slot to the next node, a step at a time."""

    def __init__(self, cluster: Cluster, key: str) -> None:
        self.slot = cluster.slot(key)
        self.source = cluster.owner(key)
        at = cluster.nodes.index(self.source)
        self.target, self.bystander = (cluster.nodes[(at + step) % 3] for step in (1, 2))

    def begin(self) -> None:
        self.target.call("CLUSTER", "SETSLOT", self.slot, "IMPORTING", self.source.call("CLUSTER", "MYID"))
        self.source.call("CLUSTER", "SETSLOT", self.slot, "MIGRATING", self.target.call("CLUSTER", "MYID"))

    def carry_keys(self) -> None:
        while keys := self.source.call("CLUSTER", "GETKEYSINSLOT", self.slot, 100):
            self.source.call("MIGRATE", HOST, self.target.port, "", 0, 30000, "KEYS", *keys)

    def finish(self) -> None:
        self.carry_keys()
        for node in (self.target, self.source, self.bystander):
            node.call("CLUSTER", "SETSLOT", self.slot, "NODE", self.target.call("CLUSTER", "MYID"))
        # The next move must not race with the news of this one.
        nodes = (self.target, self.source, self.bystander)
        wait_until("the nodes to agree", lambda: len({node.epochs() for node in nodes}) == 1)
