# No pull_request trigger: code from a fork must never reach a GPU runner.
name: Benchmarks

on:
  push:
    branches: [main]
  workflow_dispatch:

concurrency: benchmarks

permissions:
  contents: read

jobs:
  measure:
    if: vars.HAS_GPU_RUNNER == 'true'
    strategy:
      fail-fast: false
      matrix:
        machine: [gpu] # One runner label per machine.
    runs-on: [self-hosted, "${{ matrix.machine }}"]
    env:
      BENCHPARITY_MACHINE: ${{ matrix.machine }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: |
          python3 -m venv .venv
          .venv/bin/pip install --constraint constraints.txt --editable '.[bench]'
      - run: .venv/bin/benchparity cache refresh
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }} # What succeeded is worth keeping.
        with:
          name: results-${{ matrix.machine }}
          path: benchmarks/results

  publish:
    needs: measure
    if: ${{ !cancelled() && needs.measure.result != 'skipped' }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: results-*
          path: benchmarks/results
          merge-multiple: true
      - name: Commit the new records
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git add benchmarks/results
          if ! git diff --cached --quiet; then
            git commit --message "Refresh the benchmark records"
            git pull --rebase
            git push
          fi
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install '.[docs]'
      - run: benchparity check --format markdown >> "$GITHUB_STEP_SUMMARY"
      - run: sphinx-build -W docs docs/_build/html
        env:
          BENCHPARITY_MODE: cache
