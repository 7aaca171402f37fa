"""How often `compare` fails a harmless edit, how often it finds a slow row, and what it costs."""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from harness import journal, tools
from harness.figure import Figure, Rate

RUNS, REFRESHES = 20, 3
HARMLESS_ROWS = 20  # The planted one comes after these.
PRECISION = 'precision = "3.33%"'  # What `compare` asks for by itself, at its default budget.
JOB = """
from harness.spin import spin

def run(trial):
    {edit}
    spin(round(100_000 * ({planted} if trial.params["row"] == {last} else 1)))
"""


def figures() -> Iterator[Figure]:
    runs, costs = [], []
    for index in range(RUNS):
        rows, seconds = _run("compare", "HEAD", "--format", "json")
        runs.append([row["verdict"] == "over" for row in rows])
        if index < REFRESHES:
            costs.append(seconds / _run("cache", "refresh")[1])
    rate = Rate([any(run[:HARMLESS_ROWS]) for run in runs])
    name = f"A harmless edit to {HARMLESS_ROWS} rows fails"
    yield Figure(name, str(rate), "", "5%, within sampling error", rate.low <= 0.05)
    rate = Rate([run[HARMLESS_ROWS] for run in runs])
    yield Figure("A planted +15% in one more row fails", str(rate), "", "90%", rate.value >= 0.9)
    told = f"{median(costs):.2f}×; single runs gave {min(costs):.2f} to {max(costs):.2f}"
    name = "Its time, over that of a refresh of the same trials"
    yield Figure(name, told, "", "At most 1.2×", median(costs) <= 1.2)


@journal.kept
def _run(*arguments: str) -> tuple[list[tools.Row], float]:
    """The rows that the command printed, and its seconds, in a repository with an edit."""
    with tools.scratch() as folder:
        _prepare(folder, declares_both_sides="refresh" in arguments)
        started = time.monotonic()
        printed = tools.python(folder, "-m", "sphinx_benchparity", *arguments, may_fail=True)
        return json.loads(printed)[
            "rows"
        ] if "json" in arguments else [], time.monotonic() - started


def _prepare(folder: Path, declares_both_sides: bool) -> None:
    before = 'variants.before = { call = "job:run", revision = "HEAD" }' * declares_both_sides
    precision = PRECISION * declares_both_sides
    keys = f"passes = []\n{precision}\nsweep.row = {list(range(HARMLESS_ROWS + 1))}"
    declaration = f'[benchmarks.job]\n{keys}\n{before}\nvariants.after = "job:run"\n'
    (folder / "benchparity.toml").write_text(declaration)
    (folder / "job.py").write_text(JOB.format(edit="pass", planted=1, last=HARMLESS_ROWS))
    identity = ["-c", "user.name=Harness", "-c", "user.email=harness@example.org"]
    for step in (["init"], ["add", "--all"], [*identity, "commit", "--message", "Before"]):
        subprocess.run(["git", *step], cwd=folder, check=True, capture_output=True)
    (folder / "job.py").write_text(JOB.format(edit="unused = 0", planted=1.15, last=HARMLESS_ROWS))
