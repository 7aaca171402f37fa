"""Statistical warnings."""

from collections.abc import Iterator

from ...analysis.comparison import Comparison
from ...analysis.verdicts import hides_cost
from ...model.caveats import Amount, Caveat
from ...model.text import counted, sentence
from ..rows import Row

ENOUGH_BLOCKS = 10


def caveats(row: Row) -> Iterator[Caveat]:
    if row.comparison:
        yield from _occasional_cost(row, row.comparison)
        yield from _few_blocks(row, row.comparison)
        yield from _paired_difference(row, row.comparison)
    if row.result.attempts > 1:
        told = f"This same code was measured {row.result.attempts} times on {row.machine}."
        yield Caveat("measured-again", f"{told} The newest that gave a result is shown.", "")
    if failure := row.result.later_failure:
        yield Caveat("later-failure", sentence(f"this is an older result, since {failure}"))


def _occasional_cost(row: Row, comparison: Comparison) -> Iterator[Caveat]:
    if comparison.totals and hides_cost(comparison, row.metric):
        ratio, difference = comparison.totals.ratio, comparison.totals.difference
        change = (
            Amount(100 * (ratio.value - 1), "%", signed=True)
            if ratio
            else Amount(difference.value, row.metric.unit, signed=True)
        )
        lead = f"{row.variant.label} has occasional costly trials. Over block totals, its "
        worse = ", which is worse than in the typical trial."
        yield Caveat("occasional-cost", (lead, f"{row.metric.title} changes by ", change, worse))


def _few_blocks(row: Row, comparison: Comparison) -> Iterator[Caveat]:
    imported = row.result.origin
    has_own_caveat = comparison.blocks == 1 and row.pairing == "none"
    if has_own_caveat or row.stopped_early:
        return
    enough = ENOUGH_BLOCKS - (row.metric.measured_in == "first_call")  # It leaves out one block.
    is_timed = row.metric.measured_in in ("timing", "first_call")
    if (imported or is_timed) and 0 < comparison.blocks < enough:
        few = counted(comparison.blocks, "sample" if row.pairing == "none" else "block")
        yield Caveat(
            "few-blocks",
            f"Only {few}: with fewer than {ENOUGH_BLOCKS}, intervals mislead more often than "
            "1 time in 20.",
            "Repeat the run more times." if imported else None,
        )


def _paired_difference(row: Row, comparison: Comparison) -> Iterator[Caveat]:
    found, baseline = comparison.typical.difference, comparison.baseline
    if row.median is None or row.metric.measured_in == "leak":
        return
    gap = row.median - baseline
    far = not found.low <= gap <= found.high and not 0.5 < gap / (found.value or 1) < 2
    impossible = -found.value > 1.01 * baseline > 0  # It would save more than the baseline takes.
    if impossible or (row.change != "unclear" and (far or gap * found.value < 0)):
        medians, pairs = (Amount(x, row.metric.unit, signed=True) for x in (gap, found.value))
        both = f"The medians of {row.variant.label} and {row.benchmark.baseline.label} are "
        why = (
            ". The samples vary widely: a median picks one from each side, while the difference "
            "compares paired samples in every block."
        )
        yield Caveat(
            "paired-difference", (both, medians, " apart, yet the difference is ", pairs, why)
        )
