PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
DATA ?= ../shared/data
SALES ?= $(DATA)/../sales

.PHONY: demo test lint bench

demo: .venv/has-core
	$(BIN)/ridgepole demo

test: .venv/has-dev
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-bench
	for name in accuracy quantiles nist studies; do $(BIN)/python benchmarks/$$name.py $(DATA) || exit; done
	for name in sales constraints screening comparables; do $(BIN)/python benchmarks/$$name.py $(SALES) || exit; done
	for name in small_tables ranges network least_squares reading streaming verbs extremes cores; do $(BIN)/python benchmarks/$$name.py || exit; done
	for name in serving ablation; do $(BIN)/python benchmarks/$$name.py $(DATA) $(SALES) || exit; done

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml .venv/pyvenv.cfg
	$(BIN)/python -m pip install -q -e .
	@touch $@

.venv/has-%: pyproject.toml .venv/pyvenv.cfg
	$(BIN)/python -m pip install -q -e ".[$*]"
	@touch $@
