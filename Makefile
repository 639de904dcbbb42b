PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# Tests run in two processes, so each keeps to one thread.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2

.PHONY: study models lab test quick lint notebooks benchmark

study: .venv/.analysis  ## The paper's notebooks on the shipped scores, into results/
	$(BIN)/cvu run

models: .venv/.models  ## Add PyTorch and the encoders

lab: .venv/.lab  ## Open the notebooks
	$(BIN)/jupyter lab notebooks

test: lint  ## Everything that CI checks
	$(PYTEST) --dist loadfile --nbval --nbval-current-env tests notebooks/*.ipynb

quick: lint  ## The checks that start no kernel and load no model
	$(PYTEST) -m "not slow"

lint: .venv/.models .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

notebooks: .venv/.analysis  ## Regenerate notebooks/*.ipynb and figures/ from notebooks/*.py
	$(BIN)/jupytext --quiet --update --to ipynb notebooks/[0-9]*.py
	rm -rf build/study
	$(BIN)/cvu run all --out build/study
	cp build/study/notebooks/*.ipynb notebooks/
	rm -rf figures
	cp -R build/study/figures figures

benchmark: .venv/.models .venv/.test  ## The ratios in docs/performance.md
	$(BIN)/python tests/benchmark.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "cvu needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.analysis: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	@touch $@
