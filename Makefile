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
	$(BIN)/pytest -n 2 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy and import-linter cannot follow the mapping of five folders into one package, so they read a copy
# laid out as the wheel is.
types: setup
	@tree=$$(mktemp -d) && trap 'rm -r "$$tree"' EXIT && \
	cp -Rp phosflow pyproject.toml "$$tree" && cp -Rp flows models schemas tasks warehouse "$$tree/phosflow" && \
	cd "$$tree" && $(BIN)/mypy --cache-dir "$(CURDIR)/.mypy_cache" -p phosflow && $(BIN)/lint-imports --no-cache

bench: setup
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[bench]"
	for script in benchmarks/bench_*.py; do $(BIN)/python $$script || exit; done

dictionary: setup
	$(BIN)/python -m phosflow.schemas.dictionary > docs/tables.md

constraints:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-annotate --no-header \
		--quiet -o constraints.txt
