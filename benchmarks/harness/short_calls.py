"""Whether `trial.repeat` reads what `timeit` reads, with intervals that hold."""

import timeit
from collections.abc import Iterator
from statistics import median

from harness import load, tools
from harness.accuracy import FASTER, SLOWER, Scenario
from harness.figure import Figure, Rate
from harness.spin import count_for, spin
from sphinx_benchparity.views.numbers import quantity

LENGTHS = (2e-7, 2e-6, 5e-5)  # Seconds.
COMPARISONS = 100


def figures() -> Iterator[Figure]:
    yield from map(_beside_timeit, LENGTHS)
    count = count_for(LENGTHS[-1])
    with load.bursts():
        identical = Scenario(1, "repeated", count).run(COMPARISONS, peers=False)
    rate, _ = identical.rates(SLOWER, FASTER)
    name = "False alarms on identical calls of 50 µs, under load"
    yield Figure(name, str(rate), "", "5%, within sampling error", rate.low <= 0.05)
    rate = Rate(Scenario(1.05, "repeated", count).run(COMPARISONS, peers=False).covered())
    name = "Coverage of the 95% interval, for a planted +5%"
    yield Figure(name, str(rate), "", "93%", rate.value >= 0.93)


def _beside_timeit(length: float) -> Figure:
    """A call against one with four times its count."""
    count = max(count_for(length - 1e-7), 1)  # Calling it takes about 0.1 µs.
    counts = count, 4 * count
    variants = [f'{{ call = "harness.spin:repeated", params.count = {n} }}' for n in counts]
    rows, _ = tools.ours(variants)
    ours, ratio = tools.row(rows, 0)["median"], tools.row(rows)["ratio"]
    timers = [timeit.Timer(f"spin({n})", globals={"spin": spin}) for n in counts]
    calls = round(0.005 / length)
    pairs = [[timer.timeit(calls) / calls for timer in timers] for _ in range(50)]
    theirs, their_ratio = median(old for old, _ in pairs), median(new / old for old, new in pairs)
    return Figure(
        f"A call of about {length * 1e6:g} µs, and the ratio of a longer one",
        f"{quantity(ours, 's')}; {ratio:.2f}×",
        f"`timeit`: {quantity(theirs, 's')}; {their_ratio:.2f}×",
        "The ratio within 10%",
        abs(ratio / their_ratio - 1) <= 0.1,
    )
