"""Whether intervals hold, in new workers and kept ones, for whole trials and repeated calls."""

import itertools
from collections.abc import Iterator

from harness import tools
from harness.figure import Rate

HEADER = (
    "Trials",
    "Workers",
    "False alarms, identical code",
    "False alarms, different functions",
    "Coverage, planted +5%",
    "",
)
TRIALS = {"Whole": "", "Repeated calls": "repeated_"}  # With the prefix of their functions.
# Each has refreshes, cases in each, a name, and the value of BENCHPARITY_FORK.
WAYS = [(20, 1, "Forks, alone", 1), (10, 8, "Forks, in sweeps of 8", 1), (10, 8, "Kept for 8", 0)]
COUNT, PLANTED = 100_000, 1.05
MOST_FALSE_ALARMS, LEAST_COVERAGE = 0.07, 0.93


def figures() -> Iterator[tuple[str | bool, ...]]:
    totals: list[list[bool]] = [[], [], []]
    for (trials, prefix), (refreshes, cases, way, forks) in itertools.product(TRIALS.items(), WAYS):
        outcomes: list[list[bool]] = [[], [], []]
        for _ in range(refreshes):
            for own, new in zip(outcomes, _refresh(prefix, cases, forks), strict=True):
                own += new
        yield _row(trials, way, outcomes)
        totals = [old + new for old, new in zip(totals, outcomes, strict=True)]
    yield _row("Both", "All", totals)


def _refresh(prefix: str, cases: int, forks: int) -> list[list[bool]]:
    """For each case: the two false alarms, and whether the planted ratio was covered."""
    keys = f"passes = []\nsweep.case = {list(range(cases))}"
    counts = COUNT, COUNT, round(COUNT * PLANTED)

    def variant(name: str, count: int = 0) -> str:
        call = f'call = "harness.jobs.equals:{prefix}{name}", params.count = {count}'
        return f'{{ {call}, env.BENCHPARITY_FORK = "{forks}" }}'

    loops, _ = tools.ours([variant("loops", count) for count in counts], keys)
    walks, _ = tools.ours([variant("walks_a_set"), variant("walks_another_set")], keys)
    return [
        [row["change"] != "unclear" for row in tools.rows_of(loops, 1)],
        [row["change"] != "unclear" for row in tools.rows_of(walks, 1)],
        [row["ratio_low"] <= PLANTED <= row["ratio_high"] for row in tools.rows_of(loops, 2)],
    ]


def _row(trials: str, way: str, outcomes: list[list[bool]]) -> tuple[str | bool, ...]:
    identical, different, covered = map(Rate, outcomes)
    has_few_alarms = max(identical.value, different.value) <= MOST_FALSE_ALARMS
    met = has_few_alarms and covered.value >= LEAST_COVERAGE
    return trials, way, str(identical), str(different), str(covered), met
