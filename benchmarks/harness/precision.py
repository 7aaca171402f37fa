"""Whether `precision` finds a small difference soon, with an interval that still holds."""

from collections.abc import Iterator
from statistics import median

from harness.accuracy import SLOWER, Scenario
from harness.figure import Figure, Rate


def figures() -> Iterator[Figure]:
    fine = Scenario(1.01).run(20, 'precision = "0.5%"\nmax_time = "28 s"', peers=False)
    rate, _ = fine.rates(SLOWER)
    typical, longest = median(fine.seconds), max(fine.seconds)
    told = f"{rate}, in a median of {typical:.0f} s and at most {longest:.0f}"
    met = rate.value >= 0.8 and longest <= 30
    yield Figure("A planted +1% detected, with `precision`", told, "", "80%, in 30 s", met)
    rate = Rate(fine.covered())
    target = "95%, within sampling error"
    yield Figure("Coverage of those intervals", str(rate), "", target, rate.high >= 0.95)
