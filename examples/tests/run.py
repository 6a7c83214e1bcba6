"""Builds and lints the examples, then runs them on real servers. Arguments keep only the checks that name them."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from threading import Timer

import redis
from servers import (
    HOST,
    LIBRARY,
    TODAY,
    ZONE,
    CheckError,
    Cluster,
    Move,
    Server,
    start_cluster,
    start_server,
    wait_until,
)

EXAMPLES = Path(__file__).resolve().parents[1]
TEMPLATE = "ORD%Y%m%d"
# How long a moving slot keeps its counter out of reach.
HOLD_SECONDS = 2

# A check's name, the directory that it runs in, and its shell command.
BUILDS = [
    ("Python: ruff", ".", ".venv/bin/ruff check && .venv/bin/ruff format --check"),
    ("Python: mypy", ".", ".venv/bin/mypy"),
    ("JavaScript: install", ".", "npm ci --no-audit --no-fund"),
    ("JavaScript: eslint, tsc, prettier", ".", "npm run lint"),
    ("Go: build", "go-redis", "go build -buildvcs=false -o target/example ."),
    ("Go: gofmt, vet", "go-redis", 'gofmt -d . && test -z "$(gofmt -l .)" && go vet ./...'),
    ("Rust: build", "redis-rs", "cargo build --locked --target-dir target"),
    (
        "Rust: rustfmt, clippy",
        "redis-rs",
        "cargo fmt --check && cargo clippy --locked --target-dir target -- -D warnings",
    ),
    ("Java: javac -Xlint:all -Werror", ".", "mvn --batch-mode --quiet compile"),
    ("Java: google-java-format", ".", "mvn --batch-mode --quiet spotless:check"),
]


def java(module: str, main: str) -> list[str]:
    target = EXAMPLES / module / "target"
    classpath = f"{target / 'classes'}{os.pathsep}{(target / 'classpath').read_text()}"
    return ["java", "-XX:TieredStopAtLevel=1", f"-Duser.timezone={ZONE}", "-cp", classpath, main]


CLIENTS: dict[str, Callable[[], list[str]]] = {
    "spring-data-redis": lambda: java("spring-data-redis", "SpringExample"),
    "jedis": lambda: java("jedis", "JedisExample"),
    "redisson": lambda: java("redisson", "RedissonExample"),
    "redis-py": lambda: [sys.executable, "redis-py/example.py"],
    "ioredis": lambda: ["node", "ioredis/example.js"],
    "node-redis": lambda: ["node", "node-redis/example.js"],
    "go-redis": lambda: ["go-redis/target/example"],
    "redis-rs": lambda: ["redis-rs/target/debug/seqno-example"],
}


def expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise CheckError(f"{what}: expected {expected!r}, got {actual!r}")


def order(counter: int) -> str:
    return f"ORD{TODAY}{counter:06}"


def build(directory: str, command: str) -> None:
    result = subprocess.run(
        ["sh", "-c", command], cwd=EXAMPLES / directory, capture_output=True, text=True, check=False
    )
    if result.returncode:
        raise CheckError(f"{command}\n{result.stdout}{result.stderr}")


@contextmanager
def start(command: list[str], server: Server, *args: str) -> Iterator["subprocess.Popen[str]"]:
    """Runs a program against a server, for two minutes at most. Its standard error is ours."""
    command = [*command, HOST, str(server.port), *args]
    with subprocess.Popen(command, cwd=EXAMPLES, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        watchdog = Timer(120, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def expect_output(example: "subprocess.Popen[str]", last: int) -> None:
    """An example takes the five numbers after `last`, and is refused ten one-digit tickets."""
    lines = example.communicate()[0].splitlines()
    expect("exit status", example.returncode, 0)
    number, *batch, once = (order(last + step) for step in range(1, 6))
    expect("output", lines[:-1], [f"number {number}", f"batch {' '.join(batch)}", f"once {once}", f"retry {once}"])
    if not lines[-1].startswith("refused SEQFULL ") or f"DESK{TODAY}" not in lines[-1]:
        raise CheckError(f"expected the ticket counter's SEQFULL, got {lines[-1]!r}")


def expect_next(server: Server, counter: int) -> None:
    expect("the next number", server.call("SEQNO.NEXT", TEMPLATE, 6, 86400), order(counter))


def standalone(client: str, server: Server) -> None:
    server.clear()
    with start(CLIENTS[client](), server) as example:
        expect_output(example, 0)
    expect_next(server, 6)


def settled_cluster(client: str, cluster: Cluster) -> None:
    cluster.clear()
    owner = cluster.owner(TEMPLATE)
    entry = next(node for node in cluster.nodes if node is not owner)
    with start(CLIENTS[client](), entry, "cluster") as example:
        expect_output(example, 0)
    expect("calls sent to the wrong node", cluster.errors("MOVED"), 0)
    expect_next(owner, 6)


def moving_slot(client: str, cluster: Cluster) -> str:
    """The first call waits for the counter to arrive, the batch follows ASK, and ONCE waits for the move to end."""
    cluster.clear()
    move = Move(cluster, TEMPLATE)
    expect(
        "the numbers before the move", move.source.call("SEQNO.NEXT", TEMPLATE, 6, 86400, "COUNT", 40)[-1], order(40)
    )
    issued = move.target.issued()
    move.begin()
    with start(CLIENTS[client](), move.bystander, "cluster") as example:

        def wait_for(what: str, holds: Callable[[], bool]) -> None:
            wait_until(what, lambda: holds() or example.poll() is not None)
            if not holds():
                raise CheckError(f"the example ended before {what}, with {example.communicate()[0]!r}")

        try:
            wait_for("the first TRYAGAIN", lambda: move.target.errors("TRYAGAIN") > 0)
            time.sleep(HOLD_SECONDS)
            move.carry_keys()
            refusals = move.target.errors("TRYAGAIN")
            wait_for("four numbers from the importing node", lambda: move.target.issued() >= issued + 4)
            wait_for("a TRYAGAIN for the token", lambda: move.target.errors("TRYAGAIN") > refusals)
        finally:
            move.finish()
        expect_output(example, 40)
    expect_next(move.target, 46)
    if move.source.errors("ASK") < 4:
        raise CheckError(f"expected an ASK for each step of the move, got {move.source.errors('ASK')}")
    return f"{move.source.errors('ASK')} ASK, {move.target.errors('TRYAGAIN')} TRYAGAIN"


def take(programs: list["subprocess.Popen[str]"], count: int) -> list[list[str]]:
    """Has each program take `count` numbers, all at the same time."""
    outputs = []
    for program in programs:
        assert program.stdin
        assert program.stdout
        program.stdin.write("\n" * count)
        program.stdin.flush()
        outputs.append(program.stdout)
    return [[output.readline().strip() for _ in range(count)] for output in outputs]


def rolling_upgrade(server: Server) -> str:
    """The old code alone, then old and new together, then the new alone, then the old again."""
    rounds, size = 20, 200
    server.clear()
    with (
        start(java("rolling-upgrade", "OldRecipe"), server) as old,
        start(java("rolling-upgrade", "WithModule"), server) as new,
    ):
        taken: list[tuple[str, int]] = []
        for programs in [[old], [new], *[[old, new]] * rounds, [new], [old]]:
            for program, numbers in zip(programs, take(programs, size), strict=True):
                taken += [(number, program.pid) for number in numbers]
    taken.sort()
    for counter, (number, _) in enumerate(taken, 1):
        expect(f"number {counter} of {len(taken)}", number, order(counter))
    expect_next(server, len(taken) + 1)
    if server.call("TTL", f"ORD{TODAY}") <= 0:
        raise CheckError("the counter has no expiry")
    # Programs that only took turns would change places at most twice a round, and four times outside the rounds.
    switches = sum(before[1] != after[1] for before, after in pairwise(taken))
    if switches <= 2 * (2 * rounds + 4):
        raise CheckError(f"the programs hardly overlapped: {switches} switches between them")
    return f"{len(taken)} numbers, {switches} switches between the programs"


def checks(server: Server, cluster: Cluster) -> Iterator[tuple[str, Callable[[], str | None]]]:
    for name, directory, command in BUILDS:
        yield name, partial(build, directory, command)
    for client in CLIENTS:
        yield f"{client}: standalone", partial(standalone, client, server)
        yield f"{client}: cluster", partial(settled_cluster, client, cluster)
        yield f"{client}: moving slot", partial(moving_slot, client, cluster)
    yield "rolling upgrade", partial(rolling_upgrade, server)


def main(words: list[str]) -> int:
    if not LIBRARY.is_file():
        sys.exit(f"{LIBRARY} is missing: run `make build`, or set SEQNO_LIBRARY.")
    passed = failed = 0
    with start_server() as server, start_cluster() as cluster:
        for name, check in checks(server, cluster):
            if words and not any(word in name for word in words):
                continue
            try:
                note = check()
            except (CheckError, OSError, redis.RedisError) as error:
                failed += 1
                print(f"FAIL {name}: {error}", flush=True)
            else:
                passed += 1
                print(f"ok   {name}" + (f" ({note})" if note else ""), flush=True)
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
