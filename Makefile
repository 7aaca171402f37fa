PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
READY := .venv/.ready

.PHONY: docs test lint golden test-slurm harness fuzz

docs: $(READY)  ## Build the site, measuring whatever is stale.
	$(BIN)/sphinx-build $(SPHINXOPTS) docs docs/_build/html

test: lint
	$(BIN)/pytest --numprocesses 2 -m "not slurm"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

golden: $(READY)  ## Rewrite the golden files and the manual's tables. Their diff is the review.
	$(BIN)/pytest --rewrite tests/test_golden.py tests/test_reference.py

test-slurm: $(READY)  ## Needs root, and Debian's slurmctld, slurmd, slurm-client and munge.
	tests/one-node-slurm.sh $(BIN)/pytest -m slurm

harness: $(READY)  ## Measure this tool beside its peers. Takes about an hour.
	$(INSTALL) --editable '.[harness]'
	cd benchmarks && $(BIN)/python -m harness $(FIGURES)

fuzz: $(READY)
	$(INSTALL) atheris
	$(BIN)/python tests/fuzz.py -max_total_time=$(or $(SECONDS),300)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) torch
	$(INSTALL) --editable '.[dev]'
	touch $@
