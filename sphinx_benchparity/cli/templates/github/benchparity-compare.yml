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
    timeout-minutes: 60
    defaults: { run: { shell: bash, working-directory: FOLDER } }
    steps:
      - uses: actions/checkout@v7
        with: { fetch-depth: 2, persist-credentials: false, submodules: recursive }
      - uses: actions/setup-python@v7
        with: { python-version: "3.13" }
      # In an environment of its own, so that it changes none of your dependencies.
      - run: pipx install "${BENCHPARITY_SOURCE:?Name it under env in this workflow}"
      - run: pip install pytest --editable . # Add what your benchmarks need.
      # HEAD is the pull request merged into its base, and HEAD^1 is that base.
      - run: >
          benchparity compare HEAD^1 --python python --device cpu --format markdown
          | tee "$RUNNER_TEMP/report.md" >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with: { name: benchparity-report, path: "${{ runner.temp }}/report.md" }
