"""Whether intervals hold, with a quick import and a slow one, alone and in a sweep."""

import itertools
from collections.abc import Iterator

from harness import tools
from harness.figure import Rate

HEADER = (
    "Import",
    "Measured",
    "False alarms, identical code",
    "False alarms, different functions",
    "Coverage, planted +5%",
    "",
)
MODULES = {"Quick": "harness.jobs.equals", "Slow": "harness.jobs.slow_equals"}
# Each has refreshes, cases in each, and a name.
WAYS = [(40, 1, "Alone"), (10, 8, "In sweeps of 8")]
COUNT, PLANTED = 100_000, 1.05
MOST_FALSE_ALARMS, LEAST_COVERAGE = 0.07, 0.93


def figures() -> Iterator[tuple[str | bool, ...]]:
    totals: list[list[bool]] = [[], [], []]
    for (speed, module), (refreshes, cases, way) in itertools.product(MODULES.items(), WAYS):
        outcomes: list[list[bool]] = [[], [], []]
        for _ in range(refreshes):
            for own, new in zip(outcomes, _refresh(module, cases), strict=True):
                own += new
        yield _row(speed, way, outcomes)
        totals = [old + new for old, new in zip(totals, outcomes, strict=True)]
    yield _row("Both", "Both", totals)


def _refresh(module: str, cases: int) -> list[list[bool]]:
    """For each case: the two false alarms, and whether the planted ratio was covered."""
    keys = f"passes = []\nsweep.case = {list(range(cases))}"
    counts = COUNT, COUNT, round(COUNT * PLANTED)
    loops, _ = tools.ours(
        [f'{{ call = "{module}:loops", params.count = {n} }}' for n in counts], keys
    )
    walks, _ = tools.ours([f'"{module}:walks_a_set"', f'"{module}:walks_another_set"'], keys)
    return [
        [row["change"] != "unclear" for row in tools.rows_of(loops, 1)],
        [row["change"] != "unclear" for row in tools.rows_of(walks, 1)],
        [row["ratio_low"] <= PLANTED <= row["ratio_high"] for row in tools.rows_of(loops, 2)],
    ]


def _row(speed: str, way: str, outcomes: list[list[bool]]) -> tuple[str | bool, ...]:
    identical, different, covered = map(Rate, outcomes)
    has_few_alarms = max(identical.value, different.value) <= MOST_FALSE_ALARMS
    met = has_few_alarms and covered.value >= LEAST_COVERAGE
    return speed, way, str(identical), str(different), str(covered), met
