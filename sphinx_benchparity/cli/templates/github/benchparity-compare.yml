# This runs a pull request's code, so its token can only read. The other workflow comments.
name: Compare benchmarks
on: pull_request
permissions: { contents: read }
concurrency: { group: "benchparity-${{ github.ref }}", cancel-in-progress: true }
env:
  BENCHPARITY_SOURCE: SOURCE # Where to install sphinx-benchparity from, at a fixed commit.
jobs:
  compare:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with: { fetch-depth: 2, persist-credentials: false }
      - uses: actions/setup-python@v7
        with: { python-version: "3.13" }
      # Add what your benchmarks need.
      - run: pip install "${BENCHPARITY_SOURCE:?Name it under env in this workflow}" pytest --editable .
      # HEAD is the pull request merged into its base, and HEAD^1 is that base.
      - run: benchparity compare HEAD^1 --format markdown | tee report.md >> "$GITHUB_STEP_SUMMARY"
        shell: bash
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with: { name: benchparity-report, path: report.md }
