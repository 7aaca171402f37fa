"""Cases in which no variant ran, as with a job for a GPU on a CPU. They get one quiet line."""

from collections.abc import Iterator, Sequence

from ..model.text import joined
from ..results.rows import Row, grouped
from .document import Paragraph
from .places import Places


def without_skipped(rows: Sequence[Row]) -> list[Row]:
    skipped = _skipped_places(rows)
    return [row for row in rows if row.place not in skipped]


def skipped_lines(rows: Sequence[Row]) -> Iterator[Paragraph]:
    places = Places(rows)
    skipped = (row for own in _skipped_places(rows).values() for row in own)
    for reason, own in grouped(skipped, lambda row: row.reason.removesuffix(".")).items():
        where = places.covering(own)
        lead = f"Not run for {where}" if where else "Not run"
        stale = max(row.staleness for row in own)
        yield Paragraph([f"{joined(lead, stale)}: {reason}."], small=True)


def _skipped_places(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Running out of memory is a result, so it stays in the table."""
    return {
        place: own
        for place, own in grouped(rows, lambda row: row.place).items()
        if all(r.run and r.run.status == "skipped" and not r.run.out_of_memory for r in own)
    }
