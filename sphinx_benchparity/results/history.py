"""One machine's results over all its records."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from ..model.record import Record
from ..model.text import some
from ..store import records
from .comparing import make_row
from .dataset import dataset_of
from .report import Report
from .rows import Row, machine_of
from .status import Result
from .versions import named_versions, versions_of


@dataclass(frozen=True)
class Entry:
    created: datetime
    versions: dict[str, str]
    rows: list[Row]


def entries_of(report: Report, shown: list[Row]) -> list[Entry]:
    benchmark, machine = shown[0].benchmark, machine_of(shown[0])
    paths = records.newest_first(report.declaration.results, benchmark.name, machine)
    entries = []
    for path, record in records.readable(paths[::-1], []):
        result = Result(machine, "fresh", "", dataset_of(record), path)
        rows = (
            make_row(benchmark, result, row.values, case, row.variant, row.metric)
            for row in shown
            for case in record.cases
            if case.values == row.values
        )
        # Without their samples, so that a long history fits in memory.
        light = Result(machine, "fresh")
        kept = [replace(r, result=light, case=None, observations=()) for r in rows if r.comparison]
        if kept:
            entries.append(Entry(record.created, _versions(shown[0], record), kept))
    return entries


def _versions(row: Row, record: Record) -> dict[str, str]:
    """Those that the page names come first."""
    found: dict[str, set[str]] = {name: set() for name in named_versions(row.benchmark, record)}
    for variant in record.stacks:
        for name, version in versions_of(record, variant).items():
            found.setdefault(name, set()).add(version)
    driver = {"driver": record.hardware.driver} if record.hardware.driver else {}
    return driver | {
        name: "/".join(sorted(versions)) for name, versions in found.items() if versions
    }


def version_changes(entries: list[Entry]) -> Iterator[tuple[int, str]]:
    """Each with the position of the first entry that has the new versions."""
    for index in range(1, len(entries)):
        old, new = entries[index - 1].versions, entries[index].versions
        changed = [f"{k} {old[k]} to {v}" for k, v in new.items() if old.get(k, v) != v]
        if changed:
            yield index, some(changed, 6)
