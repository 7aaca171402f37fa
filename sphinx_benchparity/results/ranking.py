"""Rank the variants, and find where a ranking reverses between machines or between cases."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, permutations

from ..analysis.comparison import Comparison, compare
from ..analysis.intervals import CONFIDENCE
from ..analysis.verdicts import is_clearly_better
from .baselines import looser
from .rows import Row, by_place, case_of, grouped, machine_of

Line = dict[str, Row]  # The rows of one case on one machine, by variant.
_Key = Callable[[Row], str]

_NOTICEABLE = 1.05  # Times across machines have no interval, so a smaller lead is ignored.


def lines_of(rows: Sequence[Row]) -> list[Line]:
    return [{row.variant.name: row for row in place} for place in by_place(rows)]


def winner(line: Line) -> Row | None:
    """Return the row of the variant that clearly beats all the others in one case, or None."""
    rivals = [row for row in line.values() if row.comparable]
    if len(rivals) < 2 or any(row.result.outdated or row.elsewhere for row in rivals):
        return None
    ahead = (r for r in rivals if all(_beats(r, other) for other in rivals if other is not r))
    return next(ahead, None)


def best_first(row: Row) -> tuple[bool, float]:
    """Return a key that sorts the best figure first, and a doubtful or missing figure last."""
    sign = 1 if row.metric.better == "lower" else -1
    return not row.level or bool(row.doubts), sign * (row.typical or 0)


def best_tradeoffs(pairs: Sequence[tuple[Row, Row]]) -> set[str]:
    """Return the names of the variants that are Pareto-optimal in two metrics.

    Each pair holds one variant's rows for the two metrics. A variant whose result is stale or has a
    doubt is left out.
    """

    def is_better(pair: tuple[Row, Row], other: tuple[Row, Row]) -> bool:
        is_as_good = all(best_first(a) <= best_first(b) for a, b in zip(pair, other, strict=True))
        return is_as_good and any(map(_beats, pair, other))

    sound = [pair for pair in pairs if all(row.comparable and _is_sound(row) for row in pair)]
    return {p[0].variant.name for p in sound if not any(is_better(other, p) for other in sound)}


def is_complete(line: Line, names: Sequence[str]) -> bool:
    """Return whether a case may count in a mean over cases. `line` has its rows, by variant.

    It may if every variant in `names` has a ratio to the baseline that is fresh, has no doubt, and
    was measured on the baseline's hardware.
    """
    rivals = [row for row in line.values() if not row.is_baseline]
    return {row.variant.name for row in rivals} == set(names) and all(
        row.ratio and _is_sound(row) and not row.elsewhere for row in rivals
    )


def _is_sound(row: Row) -> bool:
    return not (row.result.outdated or row.doubts)


def variant_flips(rows: Sequence[Row]) -> Iterator[tuple[Row, Row]]:
    """Yield each pair of variants whose order reverses from one machine to another.

    A pair is given as two rows: each variant's row from a machine on which it wins.
    """
    valid = (row for row in rows if row.comparable)
    for case_rows in grouped(valid, lambda row: (case_of(row), row.metric.name)).values():
        yield from _flips(case_rows, lambda row: row.variant.name, machine_of, _beats)


def machine_flips(rows: Sequence[Row]) -> Iterator[tuple[Row, Row]]:
    """Yield each pair of machines whose order, for one variant, reverses from case to case.

    A pair is given as two rows: each machine's row from a case in which it is faster.
    """

    def leads(row: Row, other: Row) -> bool:
        less, more = (other, row) if row.metric.rate_of else (row, other)
        return (less.typical or 0) * _NOTICEABLE < (more.typical or 0)

    timed = (row for row in rows if row.comparable and row.metric.meter == "time")
    for variant_rows in grouped(timed, lambda row: (row.variant.name, row.metric.name)).values():
        yield from _flips(variant_rows, machine_of, case_of, leads)


def _flips(
    rows: list[Row], rival: _Key, place: _Key, leads: Callable[[Row, Row], bool]
) -> Iterator[tuple[Row, Row]]:
    pairs = (pair for group in grouped(rows, place).values() for pair in permutations(group, 2))
    ahead = {(rival(row), rival(other)): row for row, other in pairs if leads(row, other)}
    for first, second in combinations(grouped(rows, rival), 2):
        if (first, second) in ahead and (second, first) in ahead:
            yield ahead[first, second], ahead[second, first]


def _beats(row: Row, other: Row) -> bool:
    """Return whether `row` is clearly better than `other`, and neither has a doubt.

    Both rows must be from the same measurement of one case.
    """
    comparison, sound = compared(row, other), not row.doubts and not other.doubts
    return bool(sound and comparison and is_clearly_better(comparison, row.metric))


def compared(row: Row, other: Row) -> Comparison | None:
    """Compare two variants of one case, neither of which need be the baseline."""
    pairing, confidence = looser(row.pairing, other.pairing), row.confidence_for(CONFIDENCE)
    result = compare(other.observations, row.observations, row.metric, pairing, confidence)
    return result and result.between(other.typical or 0, row.typical or 0)
