PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
READY := .venv/.ready
OLD_TESTS := $(foreach name,builders command_line declaration directive golden importers machines \
	promises roles scorecard sheets sync versions views,$(shell find tests -name test_$(name).py))
OLD_TOOLS := beautifulsoup4 pytest pytest-xdist sphinx-multiversion

.DELETE_ON_ERROR:
.PHONY: docs test test-cuda test-old test-floors test-sphinx7 test-newest test-windows test-gvisor lint golden test-slurm harness fuzz

docs: $(READY)  ## Build the site, measuring whatever is stale.
	$(BIN)/sphinx-build $(SPHINXOPTS) docs docs/_build/html

test: lint
	$(BIN)/python -m compileall -q sphinx_benchparity # Or every worker may compile it anew.
	OLDEST_PYTHON=$$(.ci/find-python 3.9) \
		$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not (slurm or gpu or stub)"

test-cuda: .venv-cuda/.ready  ## The GPU tests on a stub driver. Needs 6 GB and a C compiler.
	.venv-cuda/bin/python -m compileall -q sphinx_benchparity
	tests/cuda_stub/run pytest --numprocesses 2 -m "gpu or stub" tests/gpu

.venv-cuda/.ready: pyproject.toml tests/cuda_stub/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement tests/cuda_stub/requirements.txt --editable .
	touch $@

test-old: test-floors test-sphinx7  ## Needs Python 3.10.

# The package is installed anew each time, and beside the pins, so that pip must keep them.
test-floors test-sphinx7: test-%: .venv-%/pins.txt
	.venv-$*/bin/pip install --quiet --requirement $< . $(OLD_TOOLS)
	.venv-$*/bin/pytest --numprocesses 2 $(OLD_TESTS)

# Every dependency at its floor. Lightning's and TorchMetrics' docs use this Sphinx.
.venv-floors/pins.txt: pyproject.toml Makefile .ci/floors.py
	python=$$(.ci/find-python 3.10) && "$$python" -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet packaging tomli
	$(@D)/bin/python .ci/floors.py > $@

# PyTorch's docs use this Sphinx.
.venv-sphinx7/pins.txt: pyproject.toml Makefile
	python=$$(.ci/find-python 3.10) && "$$python" -m venv --clear $(@D)
	printf '%s\n' sphinx==7.2.6 myst-parser==3.0.1 docutils==0.18.1 > $@

test-newest:  ## The quick start on the newest Python.
	python=$$(.ci/find-python 3.14) && "$$python" -m venv .venv-newest
	.venv-newest/bin/pip install --quiet .
	.venv-newest/bin/python tests/quick_start.py

test-windows: $(READY)  ## The quick start on Windows' own Python. Needs Wine and micromamba.
	tests/wine/run tests/quick_start.py

test-gvisor: $(READY)  ## The quick start and `doctor` under gVisor. Needs root and Debian's runsc.
	for arguments in tests/quick_start.py "-m sphinx_benchparity doctor"; do \
		runsc --network=none --ignore-cgroups do $(BIN)/python $$arguments || exit; \
	done

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

golden: $(READY)  ## Rewrite the golden files and the manual's tables. Their diff is the review.
	$(BIN)/pytest --rewrite tests/test_golden.py tests/test_reference.py

test-slurm: $(READY)  ## Needs root, and Debian's slurmctld, slurmd, slurm-client and munge.
	tests/one-node-slurm.sh $(BIN)/pytest -m slurm

harness: $(READY)  ## Measure this tool beside its peers. Takes over an hour.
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
