PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-integration lint protos

$(VENV)/.installed: pyproject.toml setup.py
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: $(VENV)/.installed
	$(BIN)/python examples/demo.py demo

test: $(VENV)/.installed
	$(BIN)/python -m pytest -q -n 2 --dist worksteal

# The browser tests also need chromium on PATH.
test-integration: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable '.[dev,integration]'
	$(BIN)/python -m pytest -q -n 2 --dist loadfile tests/integration

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python scripts/typecheck.py

protos: $(VENV)/.installed
	$(BIN)/python scripts/generate_protos.py
