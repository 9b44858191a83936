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

# TFX and Airflow get venvs of their own, of a few gigabytes, so CI leaves this out. It needs micromamba on PATH.
ORCHESTRATORS := $(CURDIR)/.venv-orchestrators
.PHONY: test-orchestrators
test-orchestrators:
	PYTHON="$(PYTHON)" scripts/orchestrator_venvs.sh "$(ORCHESTRATORS)"
	LD_LIBRARY_PATH="$(ORCHESTRATORS)/libstdcxx/lib" GRAPHGATE_AIRFLOW="$(ORCHESTRATORS)/airflow/bin/airflow" \
		"$(ORCHESTRATORS)/tfx/bin/python" -m pytest -q tests/orchestrators
