# Every target installs what it needs into .venv first.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
QUICK := tests/readers tests/server/test_store.py tests/server/test_datasets.py tests/client/test_options.py \
	$(patsubst %,tests/engine/test_%.py,numerics cases result sweep trend responses spod critical)
# The tests start hundreds of processes, and each would compile the whole source again.
unexport PYTHONDONTWRITEBYTECODE
# In the order of the folders, whose tests share servers and a browser that each change of folder would restart.
SPREAD := --dist loadfile --no-loadscope-reorder

.PHONY: demo test quick lint bench soak openapi

demo: .venv/.base  ## Send the bundled flame through a real server and print what it finds
	$(BIN)/hhodmd demo

# Each test process has one core, where idle BLAS threads would spin.
test quick: export OPENBLAS_NUM_THREADS = 1

test: .venv/.dev
	$(BIN)/pytest -n 2 $(SPREAD)

quick: .venv/.dev  ## The numerics' core, the readers and the store, in under a minute
	$(BIN)/pytest -n 2 $(SPREAD) $(QUICK)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench  ## make bench ONLY="engine accuracy" runs some of the benchmarks
	$(BIN)/python -m benchmarks $(ONLY)

soak: .venv/.dev
	$(BIN)/python -m benchmarks.soak

openapi: .venv/.base
	$(BIN)/python -m hhodmd_service.contract > openapi/openapi.json

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("hhodmd needs Python 3.11 or newer: try make PYTHON=python3.12" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e '.[dev]'
	touch $@

.venv/.bench: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e '.[dev,bench]'
	touch $@
