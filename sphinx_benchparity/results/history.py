"""Collect how a benchmark's results on one machine changed from record to record."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from ..model.record import Record, case_key
from ..model.text import some
from ..store import records
from .baselines import dataset_of
from .comparing import make_row
from .result import Result
from .rows import Row, case_of, grouped, machine_of
from .versions import named_versions, versions_of

_SAMPLING_KEYS = {"blocks", "rounds", "precision", "max_time", "passes", "tolerance", "seed"}


@dataclass(frozen=True)
class Entry:
    """Holds one point of a case's history: the date, versions and rows from one record."""

    created: datetime
    versions: dict[str, str]
    job: dict[str, str]  # Digests of the declared keys that say what work is done.
    rows: list[Row]


def entries_of(results: Path, shown: list[Row]) -> dict[str, list[Entry]]:
    """Read the past records in the folder `results`, and return each case's history, oldest first.

    The history covers the cases, variants and metrics of the rows in `shown`, which must all be
    from one machine.
    """
    benchmark, machine = shown[0].benchmark, machine_of(shown[0])
    paths = records.newest_first(results, benchmark.name, machine)
    by_case = grouped(shown, lambda row: case_key(row.values))
    entries = defaultdict(list)
    for _, record in records.readable(paths[::-1], []):
        declared = record.inputs.declaration
        job = {key: digest for key, digest in declared.items() if key not in _SAMPLING_KEYS}
        for case in record.cases:
            result = Result(machine, "fresh", data=dataset_of(record, case, benchmark))
            wanted = by_case.get(case_key(case.values), [])
            rows = (make_row(benchmark, result, r.values, r.variant, r.metric) for r in wanted)
            known = (r for r in rows if r.comparison or (benchmark.has_one_variant and r.level))
            if kept := list(map(_without_samples, known)):
                entry = Entry(record.created, _versions(wanted[0], record), job, kept)
                entries[case_of(wanted[0])].append(entry)
    return entries


def _without_samples(row: Row) -> Row:
    """Return the row without its samples, so that a long history fits in memory."""
    result = Result(row.machine, "fresh")
    light = replace(row, result=result, case=None, observations=(), given_figure=row.typical)
    vars(light)["level"] = row.level if row.benchmark.has_one_variant else None
    return light


def changed_keys(old: Entry, new: Entry, variant: str = "") -> list[str]:
    """List the keys of the declaration that changed between two entries of a history.

    If `variant` is given, ignore changes to variants other than it and the baseline.
    """
    differing = sorted({key for key, _ in old.job.items() ^ new.job.items()})
    kept = (f"variants.{variant}", f"variants.{new.rows[0].benchmark.baseline.name}")
    return [key for key in differing if not variant or key in kept or "variants." not in key]


def _versions(row: Row, record: Record) -> dict[str, str]:
    """Return the record's software versions by name, with the most relevant first.

    The GPU driver comes first, and then the packages that a page names beside the result.
    """
    found: dict[str, set[str]] = {name: set() for name in named_versions(row.benchmark, record)}
    for variant in record.stacks:
        for name, version in versions_of(record, variant).items():
            found.setdefault(name, set()).add(version)
    driver = {"driver": record.hardware.driver} if record.hardware.driver else {}
    return driver | {
        name: "/".join(sorted(versions)) for name, versions in found.items() if versions
    }


def changes_along(entries: list[Entry]) -> Iterator[tuple[int, str]]:
    """Yield the index of each entry whose versions or declaration changed, and what changed."""
    for index in range(1, len(entries)):
        old, new = entries[index - 1].versions, entries[index].versions
        changed = [f"{k} {old[k]} to {v}" for k, v in new.items() if old.get(k, v) != v]
        if keys := changed_keys(entries[index - 1], entries[index]):
            changed.insert(0, f"the declaration's {some(keys)} changed")
        if changed:
            yield index, some(changed, 6)
