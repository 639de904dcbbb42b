PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# Tests run in two processes, so each keeps to one thread. They start Python often, so it has to keep its bytecode.
PYTEST := PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 -rfEs
NBVAL := --dist loadfile --no-loadscope-reorder --nbval --nbval-current-env

.PHONY: study models lab site test test-analysis nbval quick lint notebook notebooks benchmark

study: .venv/.analysis  ## The paper's notebooks on the shipped scores, into results/
	$(BIN)/cvu run --jobs 2

models: .venv/.models  ## Add PyTorch and the encoders

lab: .venv/.lab  ## Open the notebooks
	$(BIN)/jupyter lab notebooks

site: .venv/.site  ## The notebooks and the manual as a website, in build/site
	rm -rf build/site build/sphinx
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs/site --doctree-dir build/sphinx . build/site
	cp build/site/README.html build/site/index.html

test: lint .venv/.models .venv/.site .venv/.browser  ## Every check
	$(PYTEST) $(NBVAL) tests notebooks/*.ipynb

test-analysis: .venv/.test .venv/.site .venv/.browser  ## The tests that need no model
	$(PYTEST) -m "not models"

nbval: .venv/.test  ## Execute the committed notebooks, and compare their outputs. It needs no PyTorch.
	$(PYTEST) $(NBVAL) notebooks/*.ipynb

quick: lint  ## The checks that start no kernel and load no model
	$(PYTEST) -m "not slow and not models"

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

# $(1) are the sources. No .ipynb is touched until they have all run.
define execute
	rm -rf build/study
	$(BIN)/cvu run $(1) --jobs 2 --out build/study
	cp build/study/notebooks/*.ipynb notebooks/
	mkdir -p build/study/figures
endef
SOURCE = $(wildcard notebooks/$(N)_*.py notebooks/0$(N)_*.py)

notebook: .venv/.analysis  ## Regenerate one notebook and its figures from its .py: make notebook N=02
	$(if $(and $(N),$(SOURCE)),,$(error Give the number of a notebook, as in make notebook N=02))
	$(call execute,$(SOURCE))
	cp -R build/study/figures .

notebooks: .venv/.analysis  ## Regenerate them all, and drop the figures that none draws
	$(call execute,notebooks/[0-9]*.py)
	rm -rf figures
	cp -R build/study/figures .

benchmark: .venv/.models .venv/.test  ## The ratios in docs/performance.md
	$(BIN)/python tests/benchmark.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and "cvu needs Python 3.11 to 3.14: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.analysis: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	@touch $@
