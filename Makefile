PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo console test lint docs bench

# Some sample calls are wrong on purpose, so exit status 1 is expected.
demo: $(VENV)/.installed
	$(BIN)/callvet check rules rules/calls.jsonl || [ $$? -eq 1 ]

console: $(VENV)/.installed-console
	$(BIN)/python docs/examples/console/demo.py

test: $(VENV)/.installed-test
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: $(VENV)/.installed-test $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy tests/typing/api.py

docs: $(VENV)/.installed-docs
	$(BIN)/mkdocs serve

bench: $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.conversations.speed
	$(BIN)/python -m benchmarks.proxy
	$(BIN)/python -m benchmarks.serve
	$(BIN)/python -m benchmarks.console

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
