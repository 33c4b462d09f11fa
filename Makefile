PYTHON ?= python3
JOBS ?= 3
BIN := .venv/bin

export STREAMS_TEST_DATA ?= $(abspath $(wildcard ../shared/data))
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test chaos lint format dev

demo: .venv/.installed
	$(BIN)/streams demo

test: dev
	$(BIN)/pytest -n $(JOBS) --dist worksteal -ra $(ARGS)

chaos: dev
	$(BIN)/python -m tests.chaos $(ARGS)

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

dev: .venv/.installed-dev

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/.installed

.PHONY: bench
bench: dev
	$(BIN)/python -m benchmarks.race $(ARGS)

.PHONY: docs
docs: dev
	$(BIN)/python -m tests.docs.generated
