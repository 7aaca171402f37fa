# Runs on GitHub's machines alone, so it is safe for pull requests from forks.
name: Checks

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  docs:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: pip install '.[docs]'
      - run: sphinx-build -W docs docs/_build/html
        env:
          BENCHPARITY_MODE: preview # A contributor may have no GPU. Pages keep their notices.

  tests:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        include:
          - { python: "3.11", sphinx: "sphinx==8.2.*", fork: "1" }
          - { python: "3.13", sphinx: sphinx, fork: "1" }
          - { python: "3.13", sphinx: sphinx, fork: "0" }
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - run: make lint
      - run: .venv/bin/pip install '${{ matrix.sphinx }}'
      - run: .venv/bin/pytest --numprocesses 2
        env:
          BENCHPARITY_FORK: ${{ matrix.fork }}

  quick-start:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
      - run: pip install .
      - run: python tests/quick_start.py

  old-versions:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        target: [test-floors, test-sphinx7] # The Makefile holds the versions of each.
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.10"
      - run: make ${{ matrix.target }}

  cuda-stub:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: make test-cuda
