# Each target does its own set-up. It needs Python 3.11 or later, Rust and make.

PYTHON ?= python3
BIN := .venv/bin
CONDA ?= $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))
export PYO3_PYTHON := $(CURDIR)/$(BIN)/python

NATIVE := Cargo.toml Cargo.lock $(shell find rust/core rust/net rust/bindings -type f)
LAUNCHER := --manifest-path rust/launcher/Cargo.toml --target-dir target

.PHONY: dist check-dist differential build serve test lint peers bench clients redis-py mysql-oldest newest-python references fuzz

# Tests start thousands of programs, each of which would otherwise compile the package if it may
# not write bytecode.
build: .venv/built
	$(BIN)/python -m compileall -q python

serve: build
	$(BIN)/russet-server $(ARGS)

# It installs the peers if it can. Its last line names what it had to leave out.
test: build
	-$(if $(CONDA),$(MAKE) --no-print-directory peers)
	cargo test --locked --package russet-core --package russet-net
	$(BIN)/pytest --numprocesses auto $(ARGS)

lint: build
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python -m tests.support.stubtest
	$(BIN)/lint-imports
	cargo fmt --all --check
	cargo fmt --check --manifest-path rust/launcher/Cargo.toml
	cargo clippy --locked $(LAUNCHER) -- --deny warnings
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	cargo fmt --check $(FUZZ)
	cargo clippy $(FUZZ) --target-dir target --no-default-features -- --deny warnings

# Needs `cargo install --locked cargo-fuzz`. ARGS takes libFuzzer's options, such as -max_total_time=20.
FUZZ := --manifest-path rust/fuzz/Cargo.toml
fuzz: build
	$(BIN)/python rust/fuzz/seed.py
	for target in $$(cargo fuzz list --fuzz-dir rust/fuzz); do \
		cargo fuzz run --fuzz-dir rust/fuzz --sanitizer none $$target -- \
			-max_total_time=180 -malloc_limit_mb=64 $(ARGS) || exit; \
	done

# ARGS=--quick takes under five minutes; ARGS=--help lists the groups. REDIS_MODULES names a folder
# with Redis's modules, without which the groups that need one are skipped.
bench: build peers .venv/bench-tools
	$(BIN)/python -m benches $(ARGS)

# The index of features, docs/commands.md and docs/settings.md, from the declarations.
references: build
	$(BIN)/python -m russet.assembly.indexing
	$(BIN)/python -m docs.generate

# A million generated commands, to russet and to Redis.
differential: build .peers/redis
	$(BIN)/python -m tests.differential $(ARGS)

# A wheel, a source archive and the standalone server, in dist/.
dist: .venv/tools
	rm -rf dist build/standalone
	$(BIN)/maturin build --release --locked --out dist
	$(BIN)/maturin sdist --out dist
	cargo build --release --locked $(LAUNCHER)
	$(PYTHON) -m venv build/standalone/venv
	build/standalone/venv/bin/pip install --quiet dist/*.whl 'pyinstaller>=6,<7'
	build/standalone/venv/bin/python deploy/standalone.py target/release/russet-launcher \
		build/standalone dist/russet-server

# It compiles the extension twice more: from the source archive, and from git.
check-dist: build dist
	$(BIN)/pytest tests/deploy/check_artifacts.py $(ARGS)

# `make test` has the newest redis-py, with hiredis. This has the oldest, both without hiredis, and
# version 7, whose pools differ.
OLDEST := PYTHONPATH=.venv/redis-py-5.0.1
NO_HIREDIS := -p tests.compatibility.without_hiredis tests/client/test_results.py
redis-py: build .peers/redis .venv/redis-py-5.0.1 .venv/redis-py-7.0.0
	$(OLDEST) $(BIN)/pytest --quiet tests/client
	$(OLDEST) $(BIN)/pytest --quiet $(NO_HIREDIS)
	$(BIN)/pytest --quiet $(NO_HIREDIS)
	PYTHONPATH=.venv/redis-py-7.0.0 $(BIN)/pytest --quiet tests/client -k 'messages or cache'

.venv/redis-py-%: .venv/tools
	$(BIN)/pip install --quiet --upgrade --target $@ redis==$*
	touch $@

# `make test` has the newest versions that the mysql extra allows. This has the oldest.
mysql-oldest: build .peers/mysql .venv/mysql-oldest
	PYTHONPATH=.venv/mysql-oldest $(BIN)/pytest --quiet tests/patterns/binlog \
		-k 'test_rows or password or settings or lost_position'

.venv/mysql-oldest: .venv/tools
	sed -n '/^mysql = /s/>=/==/gp' pyproject.toml | grep -o '"[^"]*"' | \
		xargs $(BIN)/pip install --quiet --upgrade --target $@
	touch $@

# What depends on the interpreter's insides, on the newest Python. Its build skips the slowest
# optimisations, which would double its time.
NEWEST := .venv/newest
newest-python: export CARGO_PROFILE_RELEASE_LTO := off
newest-python: export CARGO_PROFILE_RELEASE_CODEGEN_UNITS := 16
newest-python: export CARGO_PROFILE_RELEASE_OPT_LEVEL := 1
newest-python: .venv/tools .peers/python .peers/redis
	.peers/python/bin/python -m venv $(NEWEST)
	$(NEWEST)/bin/pip install --quiet hypothesis psutil pytest pytest-timeout pytest-xdist
	VIRTUAL_ENV=$(CURDIR)/$(NEWEST) PYO3_PYTHON=$(CURDIR)/$(NEWEST)/bin/python \
		$(BIN)/maturin develop --release --locked --target-dir target/newest
	$(NEWEST)/bin/python -m compileall -q python
	$(NEWEST)/bin/pytest --quiet --numprocesses auto tests/store tests/client \
		--ignore tests/store/test_disk_faults.py $(ARGS)

# Needs Debian, and unless it runs as root, SUDO=sudo.
clients: build .peers/redis
	$(SUDO) apt-get update --quiet
	$(SUDO) apt-get install --yes --quiet --no-install-recommends \
		nodejs node-redis ruby ruby-redis php-cli php-redis php-predis
	$(BIN)/pytest tests/compatibility/languages/check_exchanges.py

# Needs micromamba, mamba or conda.
peers: .peers/redis .peers/valkey

.peers/redis: PACKAGE := redis-server=8.8.0
.peers/valkey: PACKAGE := valkey-server=9.1.0
.peers/python: PACKAGE := python=3.15
.peers/mysql: PACKAGE := mysql-server=8.4

.peers/redis .peers/valkey .peers/python .peers/mysql:
	$(or $(CONDA),$(error $@ needs micromamba, mamba or conda)) create --yes --quiet \
		--prefix $(CURDIR)/$@ --override-channels --channel conda-forge $(PACKAGE) \
		|| { rm -rf $@; false; }

.venv/tools: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade 'pip>=25.1'
	$(BIN)/pip install --quiet --group dev
	touch $@

.venv/bench-tools: .venv/tools
	$(BIN)/pip install --quiet --group bench
	touch $@

.venv/built: .venv/tools $(NATIVE)
	VIRTUAL_ENV=$(CURDIR)/.venv $(BIN)/maturin develop --release --locked
	touch $@
