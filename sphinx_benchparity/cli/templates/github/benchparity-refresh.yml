# This has no pull_request trigger, since a fork's code must never reach your own runner.
name: Refresh benchmarks
on:
  schedule: [{ cron: "17 2 * * *" }]
  workflow_dispatch:
permissions: { contents: read }
concurrency: benchparity-refresh
env:
  BENCHPARITY_SOURCE: SOURCE # Where to install sphinx-benchparity from, at a fixed commit.
  RECORDS: RESULTS # Their folder, from the repository's root.
defaults: { run: { shell: bash, working-directory: FOLDER } }
jobs:
  measure:
    strategy:
      fail-fast: false
      matrix: { machine: MACHINES } # Each is the label of a runner.
    runs-on: [self-hosted, "${{ matrix.machine }}"]
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
        with: # The newest commit has earlier runs' records, and a `revision` may name any commit.
          ref: ${{ github.ref_name }}
          fetch-depth: 0
          persist-credentials: false
          submodules: recursive
      - run: python3 -m venv "$RUNNER_TEMP/env" && echo "$RUNNER_TEMP/env/bin" >> "$GITHUB_PATH"
      - run: pip install "${BENCHPARITY_SOURCE:?Name it under env in this workflow}"
      - run: pip install pytest --editable . # Add what your benchmarks need.
      - run: benchparity cache refresh --time-limit "90 min"
        env: { BENCHPARITY_MACHINE: "${{ matrix.machine }}" }
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }} # What succeeded is worth keeping.
        with: { name: "records-${{ matrix.machine }}", path: "${{ env.RECORDS }}" }

  publish:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions: { contents: write, pull-requests: write }
    steps:
      - uses: actions/checkout@v7
        with: { ref: "${{ github.ref_name }}", submodules: recursive }
      - uses: actions/download-artifact@v8
        with: { pattern: records-*, path: "${{ env.RECORDS }}", merge-multiple: true }
      - name: Commit the new records, or propose them if the branch is protected
        env: { GH_TOKEN: "${{ github.token }}" }
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git add ":/$RECORDS"
          if ! git diff --cached --quiet; then
            git commit --message "Refresh the benchmark records"
            git pull --rebase
            if ! git push; then
              git switch --create "records-$GITHUB_RUN_ID"
              git push --set-upstream origin HEAD
              gh pr create --fill
            fi
          fi
      - run: pipx install "${BENCHPARITY_SOURCE:?Name it under env in this workflow}"
      - run: benchparity check --format markdown >> "$GITHUB_STEP_SUMMARY"
