# Each target sets up what it needs in $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo test lint docs notebooks

install: $(VENV)/.installed

demo: $(VENV)/.installed
	$(BIN)/python experiments/fig1b.py --data=sample --out=out/demo

# The methods' tests run on both backends. tests/conftest.py adds XLA.
METHOD_TESTS := tests/feature_model tests/ada tests/dann
NOTEBOOK_TESTS := tests/test_notebooks.py
PYTEST := $(BIN)/pytest -q -p no:cacheprovider

test: $(VENV)/.installed-dev
	$(MAKE) --jobs=3 --keep-going test-tensorflow test-jax test-workbench test-notebooks

.PHONY: test-tensorflow test-jax test-workbench test-notebooks
test-tensorflow test-jax: test-%: $(VENV)/.installed-dev
	KERAS_BACKEND=$* $(PYTEST) $(METHOD_TESTS)

test-workbench: $(VENV)/.installed-dev
	KERAS_BACKEND=tensorflow $(PYTEST) $(addprefix --ignore=,$(METHOD_TESTS) $(NOTEBOOK_TESTS))

test-notebooks: $(VENV)/.installed-dev
	KERAS_BACKEND=tensorflow $(PYTEST) $(NOTEBOOK_TESTS)

# Rewrites the pages that are made from the code.
docs: $(VENV)/.installed
	$(BIN)/python tools/flags_page.py
	$(BIN)/python tools/api_page.py

# Runs the notebooks, and saves them with their new pictures.
notebooks: $(VENV)/.installed-dev
	$(BIN)/python tools/run_notebooks.py notebooks/*.ipynb

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml setup.py | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml setup.py | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/.installed
