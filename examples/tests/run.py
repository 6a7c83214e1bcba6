"""Builds and lints the examples, then runs them on real servers. Arguments keep only the checks that name them."""

import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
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
    start_stalling_pair,
    start_watched_pair,
    wait_until,
)

EXAMPLES = Path(__file__).resolve().parents[1]
TEMPLATE = "ORD%Y%m%d"
# How long a moving slot keeps its counter out of reach.
HOLD_SECONDS = 2

# A name, and a function that raises or returns a note.
Check = tuple[str, Callable[[], str | None]]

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
def start(command: list[str], server: Server, *args: str) -> Iterator[subprocess.Popen[str]]:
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


def expect_output(client: str, example: subprocess.Popen[str], last: int) -> None:
    """An example takes the four numbers after `last`, gets the first again, and is refused ten one-digit tickets."""
    lines = example.communicate()[0].splitlines()
    expect("exit status", example.returncode, 0)
    number, *batch = (order(last + step) for step in range(1, 5))
    info = [f"last {last + 4}"] if client == "spring-data-redis" else []
    expect("output", lines[:-1], [f"number {number}", f"batch {' '.join(batch)}", f"again {number}", *info])
    if not lines[-1].startswith("refused SEQFULL ") or f"DESK{TODAY}" not in lines[-1]:
        raise CheckError(f"expected the ticket counter's SEQFULL, got {lines[-1]!r}")


def wait_for(program: subprocess.Popen[str], what: str, holds: Callable[[], bool]) -> None:
    wait_until(what, lambda: holds() or program.poll() is not None, 90)
    if not holds():
        raise CheckError(f"the program ended before {what}, with {program.communicate()[0]!r}")


def expect_next(server: Server, counter: int) -> None:
    expect("the next number", server.call("SEQNO.NEXT", TEMPLATE, 6, 86400), order(counter))


def standalone(client: str, server: Server) -> None:
    server.clear()
    with start(CLIENTS[client](), server) as example:
        expect_output(client, example, 0)
    expect_next(server, 5)


def settled_cluster(client: str, cluster: Cluster) -> None:
    cluster.clear()
    owner = cluster.owner(TEMPLATE)
    entry = next(node for node in cluster.nodes if node is not owner)
    with start(CLIENTS[client](), entry, "cluster") as example:
        expect_output(client, example, 0)
    expect("calls sent to the wrong node", cluster.errors("MOVED"), 0)
    expect_next(owner, 5)


def moving_slot(client: str, cluster: Cluster) -> str:
    """The first call follows ASK, and is refused there until the move ends, since its token is new."""
    cluster.clear()
    move = Move(cluster, TEMPLATE)
    expect(
        "the numbers before the move", move.source.call("SEQNO.NEXT", TEMPLATE, 6, 86400, "COUNT", 40)[-1], order(40)
    )
    move.begin()
    with start(CLIENTS[client](), move.bystander, "cluster") as example:
        try:
            wait_for(example, "the first TRYAGAIN", lambda: move.target.errors("TRYAGAIN") > 0)
            time.sleep(HOLD_SECONDS)
            move.carry_keys()
            refusals = move.target.errors("TRYAGAIN")
            wait_for(example, "a TRYAGAIN for the token", lambda: move.target.errors("TRYAGAIN") > refusals)
        finally:
            move.finish()
        expect_output(client, example, 40)
    expect_next(move.target, 45)
    return f"{move.source.errors('ASK')} ASK, {move.target.errors('TRYAGAIN')} TRYAGAIN"


def stalled_replica(client: str, *mode: str) -> str:
    """The replica goes silent for good at the first call, so the example must retry until the primary goes on alone."""
    with start_stalling_pair(f"ORD{TODAY}", clustered=bool(mode)) as primary:
        with start(CLIENTS[client](), primary, *mode) as example:
            # A script would get no TRYAGAIN, so this also shows that the call is direct.
            wait_for(example, "a TRYAGAIN", lambda: primary.figure("refused_tryagain") > 0)
            since = time.monotonic()
            expect_output(client, example, 0)
        waited = time.monotonic() - since
        expect_next(primary, 5)
        return f"{primary.figure('refused_tryagain')} TRYAGAIN in {waited:.0f} s"


def sentinel_failover(*, crash: bool) -> str:
    """Threads share Spring's one connection through a failover. No call fails, and no number comes twice."""
    with (
        start_watched_pair() as (primary, replica, watcher),
        start(java("spring-data-redis", "SentinelLoad"), watcher) as load,
    ):

        def expect_service(server: Server) -> None:
            wait_for(load, f"100 numbers from port {server.port}", lambda: server.figure("issued") >= 100)
            callers = [row for row in server.client.client_list() if str(row["cmd"]).startswith("seqno.")]
            expect("connections that call the module", len(callers), 1)

        expect_service(primary)
        if crash:
            primary.process.kill()
        else:
            watcher.call("SENTINEL", "FAILOVER", "main")
        expect_service(replica)
        numbers = load.communicate()[0].split()
    expect("exit status", load.returncode, 0)
    expect("repeated numbers", [number for number, times in Counter(numbers).items() if times > 1], [])
    invoices = sorted(number for number in numbers if number.startswith("INV"))
    expect("the invoices", invoices, [f"INV{TODAY}{counter:06}" for counter in range(1, len(numbers) // 4 + 1)])
    if len(numbers) < 150:
        raise CheckError(f"expected numbers from both primaries, got only {len(numbers)}")
    return f"{len(numbers)} numbers"


def take(programs: list[subprocess.Popen[str]], count: int) -> list[list[str]]:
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


def quick_checks(server: Server, cluster: Cluster) -> Iterator[Check]:
    for client in CLIENTS:
        yield f"{client}: standalone", partial(standalone, client, server)
        yield f"{client}: cluster", partial(settled_cluster, client, cluster)
        yield f"{client}: moving slot", partial(moving_slot, client, cluster)
    yield "rolling upgrade", partial(rolling_upgrade, server)


def slow_checks() -> Iterator[Check]:
    """These mostly wait, and each has servers of its own, so they can run side by side."""
    yield "spring-data-redis: SENTINEL FAILOVER", partial(sentinel_failover, crash=False)
    yield "spring-data-redis: Sentinel, killed primary", partial(sentinel_failover, crash=True)
    for client in CLIENTS:
        yield f"{client}: stalled replica", partial(stalled_replica, client)
        yield f"{client}: stalled replica in a cluster", partial(stalled_replica, client, "cluster")


def passes(check: Check) -> bool:
    name, run = check
    try:
        note = run()
    except (CheckError, OSError, redis.RedisError) as error:
        print(f"FAIL {name}: {error}\n", end="", flush=True)
        return False
    print(f"ok   {name}" + (f" ({note})\n" if note else "\n"), end="", flush=True)
    return True


def main(words: list[str]) -> int:
    if not LIBRARY.is_file():
        sys.exit(f"{LIBRARY} is missing: run `make build`, or set SEQNO_LIBRARY.")

    def chosen(checks: Iterator[Check]) -> list[Check]:
        return [check for check in checks if not words or any(word in check[0] for word in words)]

    results = [passes(check) for check in chosen((name, partial(build, *how)) for name, *how in BUILDS)]
    with start_server() as server, start_cluster() as cluster:
        results += map(passes, chosen(quick_checks(server, cluster)))
    # More at once would starve the Java programs of a small machine past their connection timeouts.
    with ThreadPoolExecutor(9) as pool:
        results += pool.map(passes, chosen(slow_checks()))
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
