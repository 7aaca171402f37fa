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
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.ref_name }} # The newest commit, with the records of earlier runs.
          fetch-depth: 0 # A variant's `revision` may name any commit.
          persist-credentials: false
      - run: |
          python3 -m venv .venv
          .venv/bin/pip install --constraint constraints.txt --editable '.[bench,inference]'
      - name: Fail if the GPU is unusable, since our benchmarks would take the CPU
        run: .venv/bin/python -c "import torch; torch.ones(1, device='cuda')"
      - run: .venv/bin/benchparity cache refresh
      - uses: actions/upload-artifact@v7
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
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.ref_name }}
      - uses: actions/download-artifact@v8
        with:
          pattern: results-*
          path: benchmarks/results
          merge-multiple: true
      - name: Commit the new records, or propose them if main is protected
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git add benchmarks/results
          if ! git diff --cached --quiet; then
            git commit --message "Refresh the benchmark records"
            git pull --rebase
            if ! git push; then
              git switch --create "records-$GITHUB_RUN_ID"
              git push --set-upstream origin HEAD
              gh pr create --fill
            fi
          fi
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: pip install '.[docs]'
      - run: benchparity check --format markdown >> "$GITHUB_STEP_SUMMARY"
      - run: sphinx-build -W docs docs/_build/html
        env:
          BENCHPARITY_MODE: cache
