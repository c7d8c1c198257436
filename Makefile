PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LAYERS := common board nn search engine uci arena data training model
CODE := app $(LAYERS) tests benchmarks
# cython-lint looks for pycodestyle on the PATH.
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: run build test lint format clean

# Set-up reports on stderr, so that stdout carries nothing but UCI.
run: build
	@$(BIN)/batchmate $(ARGS)

build: $(VENV)/.installed
	@$(BIN)/python setup.py --quiet build_ext --inplace >&2

test: build $(VENV)/.installed-dev
	$(BIN)/python -m pytest $(ARGS)

# mypy and import-linter need the folders laid out as they are imported.
lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $$(find $(CODE) -name '*.pyx' -o -name '*.pxd')
	rm -rf build/lint && mkdir -p build/lint
	cp -pR app build/lint/batchmate && cp -pR $(LAYERS) build/lint/batchmate
	MYPYPATH=build/lint $(BIN)/mypy -p batchmate
	PYTHONPATH=build/lint $(BIN)/lint-imports --no-cache

format: $(VENV)/.installed-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

clean:
	rm -rf build dist *.egg-info
	find $(LAYERS) -name '*.so' -delete

$(BIN)/python:
	@$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	@echo "Setting up $(VENV); the first time takes a few minutes." >&2
	@$(BIN)/python -m pip install --quiet "setuptools>=77" "Cython>=3.1" >&2
	@$(BIN)/python -m pip install --quiet --no-build-isolation --editable . >&2
	@touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	@$(BIN)/python -m pip install --quiet --no-build-isolation --editable ".[dev,train]" >&2
	@touch $@
