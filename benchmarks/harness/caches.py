"""Whether short jobs that depend on the CPU's caches read as they do in a loop."""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from statistics import geometric_mean, median

from harness import journal, load, tools
from harness.figure import mean_ratio

HEADER = ("Job", "Machine", "Time (ms)", "Our ratio", "In a loop", "Ours over the loop's", "")
JOBS = {
    "looks_up": "Dict lookups",
    "gathers": "A NumPy gather",
    "adds": "NumPy additions",
    "groups": "A pandas groupby",
    "transposes": "A transposed copy",
    "serialises": "`json.dumps`",
}
REFRESHES, LOOPS = 6, 3  # The loops are for each refresh.


def figures() -> Iterator[tuple[str | bool, ...]]:
    for machine, work, agreement in (
        ("As found", nullcontext, 0.05),
        ("Beside other work", load.copying, 0.15),
    ):
        with work():
            runs = [(_ours(), [loops(list(JOBS)) for _ in range(LOOPS)]) for _ in range(REFRESHES)]
        for index, title in enumerate(JOBS.values()):
            ours = [own[index] for own, _ in runs]
            theirs = [median(each[index][1] for each in plain) for _, plain in runs]
            seconds = median(each[index][0] for _, plain in runs for each in plain)
            gap = mean_ratio([own / other for own, other in zip(ours, theirs, strict=True)])
            yield (
                *(title, machine, f"{seconds * 1e3:.2f}"),
                *(f"{geometric_mean(each):.2f}" for each in (ours, theirs)),
                f"{gap.value:.2f} ({gap.low:.2f} to {gap.high:.2f})",
                abs(gap.value - 1) <= agreement,
            )


@journal.kept
def loops(jobs: list[str]) -> list[list[float]]:
    """From one new process: each job's seconds, and its ratio."""
    with tools.scratch() as folder:
        script = f"from harness.jobs.cached import print_loops; print_loops({jobs})"
        return json.loads(tools.python(folder, "-c", script))


def _ours() -> list[float]:
    variants = ['"harness.jobs.cached:spins"', '"harness.jobs.cached:chosen"']
    rows, _ = tools.ours(variants, f"passes = []\nsweep.job = {json.dumps(list(JOBS))}")
    return [row["ratio"] for row in tools.rows_of(rows)]
