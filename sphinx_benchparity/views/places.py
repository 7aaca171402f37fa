"""Short names for a subset of a report's benchmarks, machines and cases, however large it is."""

from collections.abc import Sequence

from ..model.text import case_text, joined
from ..results.rows import Row, machine_of, varies

_MOST_LISTED = 6

Place = tuple[str, ...]


class Places:
    def __init__(self, rows: Sequence[Row]) -> None:
        self._titles = varies(rows, lambda row: row.benchmark.title)
        self._machines = varies((row for row in rows if row.machine), machine_of)
        self._cases = varies(rows, lambda row: case_text(row.values))
        self._all = [set(place) for place in dict.fromkeys(map(self._of, rows))]

    def name(self, row: Row) -> str:
        return joined(*self._of(row))

    def covering(self, rows: Sequence[Row]) -> str:
        """Like "dtype=bf16", or "size=1; size=2". Empty if they are everywhere."""
        places = list(dict.fromkeys(map(self._of, rows)))
        if len(places) == len(self._all):
            return ""
        common = [part for part in places[0] if all(part in place for place in places)]
        if sum(place.issuperset(common) for place in self._all) == len(places):
            return joined(*common)
        lead = ""
        if not (names := self._by_one_part(places)):  # What they share is said once.
            names = [joined(*(part for part in place if part not in common)) for place in places]
            lead = f"{joined(*common)} at " if common else ""
        listed, rest = "; ".join(names[:_MOST_LISTED]), len(names) - _MOST_LISTED
        return lead + (f"{listed} and {rest} more" if rest > 0 else listed)

    def _by_one_part(self, places: Sequence[Place]) -> list[str]:
        """The values of one key, if they are fewer and pick out just these places. Or empty."""
        for column in zip(*places, strict=False):
            parts = set(column)
            picked = sum(not place.isdisjoint(parts) for place in self._all)
            if len(parts) < len(places) == picked:
                return list(dict.fromkeys(column))
        return []

    def _of(self, row: Row) -> Place:
        parts = [row.benchmark.title] if self._titles else []
        parts += [row.machine] if self._machines and row.machine else []
        parts += [case_text({key: value}) for key, value in row.labelled.items() if self._cases]
        return tuple(parts)
