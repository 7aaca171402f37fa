"""Which variant is clearly ahead of which, and where that order flips."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..analysis.comparison import Comparison, compare
from ..analysis.intervals import CONFIDENCE, Estimate, geometric_mean
from ..analysis.verdicts import is_clearly_better
from ..model.origin import Pairing
from .rows import Row, case_of, grouped, machine_of, varies

Line = dict[str, Row]  # The rows of one case on one machine, by variant.

_NOTICEABLE = 1.05  # Absolute times have no interval, so a smaller lead is no lead.


class Flip(NamedTuple):
    """Each of two rivals is ahead somewhere."""

    rows: list[Row]  # Among which it was found.
    first: str
    second: str
    first_leads: list[str]
    second_leads: list[str]


def lines_of(rows: Sequence[Row]) -> list[Line]:
    places = grouped(rows, lambda row: row.place).values()
    return [{row.variant.name: row for row in place} for place in places]


def winner(line: Line) -> Row | None:
    rivals = [row for row in line.values() if row.comparable]
    if len(rivals) < 2 or any(row.out_of_date or row.elsewhere for row in rivals):
        return None
    ahead = (r for r in rivals if all(_beats(r, other) for other in rivals if other is not r))
    return next(ahead, None)


def lead(line: Line) -> Row | None:
    """The winner's row, compared with the next best in place of the baseline."""
    if not (best := winner(line)):
        return None
    others = [row for row in line.values() if row.comparable and row is not best]
    second = (min if best.metric.better == "lower" else max)(others, key=lambda r: r.typical or 0)
    return replace(best, comparison=_compared(best, second), budget=None)


def best_tradeoffs(pairs: Sequence[tuple[Row, Row]]) -> set[str]:
    """Each pair is a variant's rows for two metrics. One in doubt does not take part."""

    def is_as_good(row: Row, other: Row) -> bool:
        gap = (row.typical or 0) - (other.typical or 0)
        return gap <= 0 if row.metric.better == "lower" else gap >= 0

    def is_better(own: tuple[Row, Row], other: tuple[Row, Row]) -> bool:
        return all(map(is_as_good, own, other)) and any(map(_beats, own, other))

    sound = [p for p in pairs if all(r.comparable and not (r.doubts or r.out_of_date) for r in p)]
    return {p[0].variant.name for p in sound if not any(is_better(other, p) for other in sound)}


def is_complete(line: Line, names: Sequence[str]) -> bool:
    """Whether it can enter a mean: every variant has a sound ratio to the first of the names."""
    if line.keys() != set(names) or not line[names[0]].is_baseline:
        return False
    others = [line[name] for name in names[1:]]
    return all(row.ratio and not (row.out_of_date or row.elsewhere or row.doubts) for row in others)


def mean_ratio(lines: Sequence[Line], name: str) -> Estimate | None:
    ratios = [ratio for line in lines if (ratio := line[name].ratio)]
    return geometric_mean(ratios) if ratios else None


def variant_flips(rows: Sequence[Row]) -> Iterator[Flip]:
    """Between machines, for one case and metric."""
    valid = (row for row in rows if row.comparable)
    for own in grouped(valid, lambda row: (case_of(row), row.metric.name)).values():
        if varies(own, machine_of):
            order = [variant.name for variant in own[0].benchmark.variants]
            yield from _flips(own, order, lambda row: row.variant.name, machine_of, _beats)


def machine_flips(rows: Sequence[Row]) -> Iterator[Flip]:
    """Between cases, for one variant's time or rate."""

    def leads(row: Row, other: Row) -> bool:
        less, more = (other, row) if row.metric.rate_of else (row, other)
        return (less.typical or 0) * _NOTICEABLE < (more.typical or 0)

    timed = (row for row in rows if row.comparable and row.metric.meter == "time")
    for own in grouped(timed, lambda row: (row.variant.name, row.metric.name)).values():
        yield from _flips(own, list(grouped(own, machine_of)), machine_of, case_of, leads)


def _flips(
    rows: list[Row],
    order: list[str],
    rival: Callable[[Row], str],
    place: Callable[[Row], str],
    leads: Callable[[Row, Row], bool],
) -> Iterator[Flip]:
    ahead: dict[tuple[str, str], list[str]] = defaultdict(list)
    for where, rivals in grouped(rows, place).items():
        for row, other in itertools.permutations(rivals, 2):
            if leads(row, other):
                ahead[rival(row), rival(other)].append(where)
    for first, second in itertools.combinations(order, 2):
        if ahead[first, second] and ahead[second, first]:
            yield Flip(rows, first, second, ahead[first, second], ahead[second, first])


def _beats(row: Row, other: Row) -> bool:
    """Clearly, for two variants of one case in one dataset."""
    comparison, sound = _compared(row, other), not row.doubts and not other.doubts
    return bool(sound and comparison and is_clearly_better(comparison, row.metric))


def _compared(row: Row, other: Row) -> Comparison | None:
    both = row.pairing, other.pairing
    pairing: Pairing = "none" if "none" in both else "blocks" if "blocks" in both else "rounds"
    confidence = row.confidence_for(CONFIDENCE)
    return compare(other.observations, row.observations, row.metric, pairing, confidence)
