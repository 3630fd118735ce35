PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

.PHONY: setup demo test lint types bench constraints dictionary

setup: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

demo: setup
	$(BIN)/phosflow demo

test: setup
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# .package/phosflow links the six folders together as the wheel lays them out, for tools that do not run Python.
types: setup
	cd .package && $(BIN)/mypy --config-file ../pyproject.toml --cache-dir ../.mypy_cache -p phosflow
	cd .package && $(BIN)/lint-imports --no-cache --no-logo ../pyproject.toml
	$(BIN)/pyright --pythonpath $(BIN)/python

bench: setup
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[bench]"
	for script in benchmarks/bench_*.py; do $(BIN)/python $$script || exit; done

dictionary: setup
	$(BIN)/python docs/generate.py

constraints:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-annotate --no-header \
		--quiet -o constraints.txt
