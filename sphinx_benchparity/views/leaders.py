"""The answer that a sweep's summary opens with: which is fastest, by how much, and where."""

import itertools
from collections.abc import Sequence

from ..model.text import listing, value_text
from ..results.ranking import lead, lines_of
from ..results.rows import Row, case_of, grouped, varies
from . import wording
from .document import Styled, Text, strong
from .places import Places

_MOST_CHANGES = 3


def leaders(rows: Sequence[Row]) -> Text:
    """For one metric on one machine. Empty where no variant is clearly ahead in any case."""
    lines, rivals = lines_of(rows), len(grouped(rows, lambda row: row.variant.name))
    is_asked = lines[1:] or (rivals > 2 and rows[0].variant.function)
    if not is_asked or not wording.is_speed(rows[0].metric):
        return []
    if not (leads := list(filter(None, map(lead, lines)))):
        return []
    key, by_variant = _size_key(rows), grouped(leads, lambda row: row.variant.name)
    told: list[str | Styled] = []
    for own in by_variant.values():
        where = "in every case" if len(own) == len(lines) else _where(own, rows, key)
        margin = _margin(own) if rivals > 2 else ""  # For two, the next sentence says by how much.
        place = f" {where}" if lines[1:] else ""
        told += [strong(own[0].variant.label), f" is fastest{place}{margin}. "]
    changes = _changes(leads, key) if key else []
    if changes[_MOST_CHANGES:]:
        told.append(f"The lead changes in {len(changes)} places. ")
    elif changes:
        told.append(f"The lead changes {listing(changes)}. ")
    return [*told[:-1], str(told[-1]).rstrip()]


def _size_key(rows: Sequence[Row]) -> str:
    """Of the keys whose values are numbers, the one with the most. Empty if there is none."""
    counts = {
        key: len({row.values[key] for row in rows})
        for key in rows[0].values
        if all(type(row.values.get(key)) in (int, float) for row in rows)
    }
    return max((key for key in counts if counts[key] > 1), key=counts.__getitem__, default="")


def _where(own: Sequence[Row], rows: Sequence[Row], key: str) -> str:
    if key and not varies(rows, lambda row: case_of(row, without=key)):
        sizes = sorted({row.values[key] for row in rows})
        won = dict(sorted((row.values[key], value_text(row.labelled[key])) for row in own))
        if len(won) > 2 and list(won) == sizes[sizes.index(min(won)) :][: len(won)]:
            return f"from {key}={won[min(won)]} to {won[max(won)]}"
        return f"at {key}={listing(list(won.values()))}"
    return f"at {Places(rows).covering(own)}"


def _margin(own: Sequence[Row]) -> str:
    (_, least), (_, most) = wording.extremes(own)
    up_to = "" if least.how == most.how else "up to "
    return f" ({up_to}{most.how} than the next)"


def _changes(leads: Sequence[Row], key: str) -> list[str]:
    """Each between the nearest sizes that have different winners."""
    groups = grouped(leads, lambda row: case_of(row, without=key))
    found: dict[str, list[str]] = {}
    for others, own in groups.items():
        for before, after in itertools.pairwise(sorted(own, key=lambda row: row.values[key])):
            if before.variant is not after.variant:
                ends = f"{key}={before.labelled[key]} and {after.labelled[key]}"
                found.setdefault(f"between {ends}", []).append(others)
    return [
        told if len(where) == len(groups) else f"{told} at {'; '.join(where)}"
        for told, where in found.items()
    ]
