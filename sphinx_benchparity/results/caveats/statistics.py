"""Find the caveats about samples: too few blocks, occasional costs and repeated measurements."""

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
    if row.result.attempts > 1:  # This is a caveat so that `check` reports it too.
        text = f"This same code was measured {row.result.attempts} times on {row.machine}."
        yield Caveat("measured-again", f"{text} The newest that gave a result is shown.")
    if failure := row.result.later_failure:
        yield Caveat("later-failure", sentence(f"this is an older result, since {failure}"))
    for variant in row.variant, row.benchmark.baseline:
        if (day := row.result.earlier_mismatches.get(variant.name)) and row.outputs != "mismatch":
            text = f"On {day}, this same code of {variant.label} gave outputs that did not match."
            yield Caveat("earlier-mismatch", text)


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
        text = lead, f"{row.metric.title} changes by ", change, worse
        yield Caveat("hidden-cost", text, subject=row.variant.label)


def _few_blocks(row: Row, comparison: Comparison) -> Iterator[Caveat]:
    imported = row.result.origin
    has_own_caveat = comparison.blocks == 1 and row.pairing == "none"
    if has_own_caveat or row.stopped_early:
        return
    enough = ENOUGH_BLOCKS - (row.metric.measured_in == "first_call")  # First calls skip one block.
    is_timed = row.metric.measured_in in ("timing", "first_call")
    if (imported or is_timed) and 0 < comparison.blocks < enough:
        few = counted(comparison.blocks, "sample" if row.pairing == "none" else "block")
        yield Caveat(
            "few-samples",
            f"Only {few}: with fewer than {ENOUGH_BLOCKS}, intervals mislead more often than "
            "1 time in 20.",
            "Repeat the run more times." if imported else None,
        )
