PREFIX ?= /usr/local
DESTDIR ?=
REDIS_SERVER ?= redis-server
PORT ?= 6379
export REDIS_SERVER

LIBRARY := target/release/libseqno.so

.PHONY: help build demo run test simulate guards test-failovers test-matrix test-clients test-packages test-monitoring test-long faults bench fuzz lint install dist server

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-16s %s\n", $$1, $$2 }' Makefile

build: ## Build target/release/libseqno.so
	@scripts/setup.sh libclang
	cargo build --release --locked

server:
	@scripts/setup.sh libclang redis-server tzdata

demo: server build ## Show a few calls on a throw-away server
	@scripts/demo.sh

run: server build ## Run a server from redis.conf.example in the foreground, on PORT, with its data in target/run
	@scripts/serve.sh target/run --port $(PORT)

test: server build ## Run the tests, on REDIS_SERVER
	cargo test --locked --workspace

simulate: ## Run the simulator on the schedules SEEDS, by default 0..1200000; a single seed prints its steps
	SEEDS=$(or $(SEEDS),0..1200000) cargo test --locked --release --package seqno-sim

guards: ## Remove each guard of the rule in turn, and see that the simulator fails
	scripts/guards.sh

# The first few keep the processors busy. The rest mostly wait, so many run at once.
test-failovers: server build ## Run the slow tests of failovers, partitions and the upgrade, on REDIS_SERVER
	scripts/first-release.sh
	cargo test --locked --test servers -- --ignored many_marks::
	cargo test --locked --test servers -- --ignored --test-threads 14 chaos:: failovers:: faults:: \
		--skip many_marks:: --skip faults::table

test-matrix: server build ## Run both of the above on Redis 7.0, 7.2, 7.4 and 8.8 and on Valkey 9 (needs micromamba)
	scripts/test-matrix.sh

test-clients: server build ## Lint and run the client examples (needs Java, Maven, Go, Node.js and Python)
	scripts/test-clients.sh

test-packages: server dist ## Install each package outside the checkout, and take numbers from it (needs Debian and micromamba)
	scripts/test-packages.sh

test-monitoring: server build ## Test the alert rules, and the script in a real redis_exporter (needs Debian)
	scripts/test-monitoring.sh

test-long: server build ## Run the long tests: random faults and commands, a million counters, a failing volume (needs root), a soak, valgrind
	@scripts/setup.sh valgrind
	cargo test --locked --test servers -- --ignored --nocapture --test-threads 1 long::

faults: server build ## Put the module and a Lua script through each fault, and print both results
	cargo test --locked --test servers -- --ignored --nocapture faults::table

bench: server build ## Measure the module beside Lua and the client recipes; ARGS=--help lists the options
	ulimit -n "$$(ulimit -H -n)"; cargo bench --locked --bench compare -- $(ARGS)

fuzz: ## Fuzz each parser for SECONDS, by default 600
	scripts/fuzz.sh $(SECONDS)

lint: ## Check the Rust, the shell scripts, the Lua and the C
	@scripts/setup.sh libclang shellcheck luacheck
	cargo fmt --check --all
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --manifest-path fuzz/Cargo.toml --target-dir target -- -D warnings
	shellcheck .ci/run scripts/*.sh
	luacheck --quiet --std lua51 benches monitoring --read-globals redis KEYS ARGV
	$(CC) -std=c23 -fsyntax-only -Wall -Wextra -Werror tests/servers/harness/preload.c benches/compare/slow_sync.c

# Does not rebuild, so that `sudo make install` works where only the user has Rust.
install: $(LIBRARY) ## Install the library, the example configuration and the monitoring files under DESTDIR and PREFIX
	scripts/install.sh $(LIBRARY) "$(PREFIX)" "$(DESTDIR)"

$(LIBRARY): Cargo.lock $(shell find src -name '*.rs')
	$(MAKE) build

dist: ## Build the tarballs and .debs for x86-64, aarch64 and musl in dist/ (needs rustup)
	scripts/dist.sh
