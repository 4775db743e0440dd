# Unless PYTHON is given, python3 only installs uv, which then picks a Python that is new enough.
WITH_PYTHON := $(if $(PYTHON),--python $(PYTHON))
PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin
# Without cached bytecode, every process compiles all its libraries as it starts.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run setup test test-sqlite test-postgresql lint lint-server chaos setup-client test-client lint-client screenshots bench record-release

run: setup
	$(BIN)/sayso serve --demo

setup: $(UV)
	$(UV) sync --quiet --locked --all-extras $(WITH_PYTHON)

# What depends on the database runs twice: SQLite ignores row locks, and PostgreSQL refuses what SQLite stores.
# The three passes run side by side, so that each has the cores while another waits.
test:
	$(MAKE) -j 3 test-sqlite test-postgresql test-client

test-sqlite: setup
	$(BIN)/pytest -n 3

test-postgresql: setup
	TEST_DATABASE=postgresql $(BIN)/pytest

# WITHOUT=fencing or WITHOUT=claim takes that safeguard out of the run's own workers, and it must then fail.
SEED ?= 1
RUNS ?= 1000
chaos: setup
	$(BIN)/python -m tests.chaos --seed $(SEED) --runs $(RUNS) $(if $(WITHOUT),--without $(WITHOUT))

lint: lint-server lint-client

lint-server: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The client has an environment of its own: the OpenAI Agents SDK also has a package named `agents`.
setup-client: $(UV)
	$(UV) sync --quiet --locked --all-extras --project client $(WITH_PYTHON)

test-client: setup setup-client
	cd client && $(BIN)/pytest

lint-client: setup-client
	cd client && $(BIN)/mypy

screenshots: setup
	$(BIN)/pytest -q tests/screenshots.py

# In an environment of its own, so that the server's never holds the peers. ONLY="cost pages" picks; QUICK=1 shrinks.
bench: $(UV)
	UV_PROJECT_ENVIRONMENT=.venv-bench $(UV) sync --quiet --locked --group bench --extra usd $(WITH_PYTHON)
	.venv-bench/bin/python -m benchmarks $(if $(QUICK),--quick) $(ONLY)

record-release: setup
	$(BIN)/pytest -q tests/releases/record.py

.tools/bin/uv:
	$(PYTHON) -m venv .tools && .tools/bin/pip install --quiet uv || $(PYTHON) -m pip install --quiet --upgrade --target .tools uv
