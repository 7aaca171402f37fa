# This has a token that can write, so it never checks out or runs a pull request's code.
name: Comment on benchmarks
on:
  workflow_run: { workflows: [Compare benchmarks], types: [completed] }
permissions: { actions: read, pull-requests: write }
env:
  BENCHPARITY_SOURCE: SOURCE # Where to install sphinx-benchparity from, at a fixed commit.
jobs:
  comment:
    if: contains(fromJSON('["success", "failure"]'), github.event.workflow_run.conclusion)
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - run: pipx install "${BENCHPARITY_SOURCE:?Name it under env in this workflow}"
      - uses: actions/download-artifact@v8
        continue-on-error: true # Then the comment says that there is no report.
        with:
          name: benchparity-report
          path: ${{ runner.temp }}/report
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - run: benchparity comment "$RUNNER_TEMP/report/report.md"
        env: { GITHUB_TOKEN: "${{ github.token }}" }
