"""Combine the timings that were read for each variant into one result per machine and case."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..declaration.cases import MOST_CASES
from ..declaration.keys import Benchmark, CaseValues
from ..model import secrets
from ..model.errors import UserError
from ..model.masking import masked
from ..model.origin import Columns, Origin, Pairing
from ..model.record import Run, case_key
from ..model.text import some
from ..model.units import count_of, kind_of
from .cell_values import split_header
from .reading import ImportedTimings, read
from .row_checks import other_jobs
from .timings import Timings

Readings = Mapping[str, ImportedTimings]  # By the variant's name.

_UNNAMED = "imported"


class Imported(NamedTuple):
    """The imported timings of all of a benchmark's variants, for one case on one machine."""

    values: CaseValues
    runs: dict[str, Run]
    columns: dict[str, Columns]
    origin: Origin


def imported(benchmark: Benchmark, folder: Path) -> dict[str, list[Imported]]:
    """Read the files of a benchmark's variants, and return a list of cases for each machine.

    Every machine's list has all the cases. Where a variant has no timings, it is marked as skipped.
    """
    names = [v.name_in_file for v in benchmark.variants]
    readings = {v.name: read(folder / v.file, v, names) for v in benchmark.variants}
    _check_distinguishable(benchmark, readings)
    metric = _metric(benchmark, readings)
    cases: dict[bytes, CaseValues] = {}
    found: dict[str, dict[tuple[bytes, str], Timings]] = {}
    for name, reading in readings.items():
        for timings in reading.timings:
            machine = masked(timings.machine) or " ".join(benchmark.machine.split()) or _UNNAMED
            secrets.remember(timings.case)
            cases.setdefault(key := case_key(timings.case), timings.case)
            found.setdefault(machine, {})[key, name] = timings
    if len(cases) > MOST_CASES:
        raise UserError(
            f"{_files(benchmark)}: {benchmark.name!r} has {len(cases)} cases, over the limit of "
            f"{MOST_CASES}. Name fewer columns in by, or pick rows with where."
        )
    what = "case" if benchmark.baseline.by else "machine"
    absent = Timings(status="skipped", reason=f"its file has no rows for this {what}")

    def case_on(machine: str, key: bytes) -> Imported:
        results = {name: found[machine].get((key, name), absent) for name in readings}
        runs = {
            name: Run(t.status, masked(t.reason), "unchecked", out_of_memory=t.out_of_memory)
            for name, t in results.items()
        }
        runs[benchmark.baseline.name].outputs = None
        values = {name: cases[key][name] for name in benchmark.baseline.by}
        origin = _origin(benchmark, readings, results, metric)
        return Imported(values, runs, _columns(results), origin)

    return {machine: [case_on(machine, key) for key in cases] for machine in found}


def _metric(benchmark: Benchmark, readings: Readings) -> str:
    all_timings = (timings for reading in readings.values() for timings in reading.timings)
    units = _distinct(t.unit or "" for t in all_timings if t.status == "measured") or ["s"]
    if len(units) > 1:
        kinds = " with ".join(map(kind_of, units[:2]))
        raise UserError(
            f"{_files(benchmark)}: {benchmark.name!r} would compare {kinds}. "
            "Pick one kind, with where if a table holds both."
        )
    named = {"s": "time", "B": f"{benchmark.memory}_memory"}
    return named.get(units[0], f"{count_of(units[0])}/time")


def _files(benchmark: Benchmark) -> str:
    return some(dict.fromkeys(variant.file for variant in benchmark.variants))


def _check_distinguishable(benchmark: Benchmark, readings: Readings) -> None:
    """Raise if two variants with different names were given the same rows of a file.

    This happens with names like `-s` and `-S`, since matching ignores case, dashes and units.
    """
    for pair in itertools.combinations(benchmark.variants, 2):
        first, second = (variant.name_in_file for variant in pair)
        alike = first != second and split_header(first)[0] == split_header(second)[0]
        if alike and readings[pair[0].name] == readings[pair[1].name]:
            raise UserError(
                f"{pair[0].file}: {first!r} and {second!r} differ only in case, spaces, dashes or "
                "a unit, so they pick the same rows. Rename one, there and in the declaration."
            )


def _origin(
    benchmark: Benchmark, readings: Readings, found: Mapping[str, Timings], metric: str
) -> Origin:
    baseline, all_timings = found[benchmark.baseline.name], found.values()
    caveats = [caveat for timings in all_timings for caveat in timings.caveats]
    pairing: dict[str, Pairing] = {name: _pairing(baseline, found[name]) for name in found}
    for v in (v for v in benchmark.variants if v.file != benchmark.baseline.file):
        pairing[v.name] = "none"
        caveats += other_jobs(found[v.name].labels, baseline.labels, set(), v.name_in_file)
    elsewhere = [n for n, t in found.items() if t.hardware not in ("", baseline.hardware)]
    return Origin(
        files=_distinct(masked(Path(variant.file).name) for variant in benchmark.variants),
        tools=_distinct(reading.tool for reading in readings.values()),
        metric=metric,
        digest=" ".join(reading.digest for reading in readings.values()),
        date=benchmark.date or min((t.date for t in all_timings if t.date), default=None),
        hardware=_distinct(masked(t.hardware) for t in all_timings),
        software=_distinct(masked(f"Python {t.python}") for t in all_timings if t.python),
        commits=_distinct(t.commit[:8] for t in all_timings),
        pairing=pairing,
        summaries={name: timings.summary for name, timings in found.items() if timings.summary},
        elsewhere=elsewhere if baseline.hardware and not benchmark.machine else [],
        caveats=list(dict.fromkeys(caveats)),
    )


def _pairing(baseline: Timings, variant: Timings) -> Pairing:
    """Return how a variant's samples can be paired with the baseline's, with none left over.

    The result is "rounds" if both have the same blocks and rounds, "blocks" if they share only
    their blocks, and otherwise "none".
    """
    if not baseline.has_blocks or set(baseline.blocks) != set(variant.blocks):
        return "none"
    if not baseline.rounds or not all(baseline.rounds):
        return "blocks"
    if (baseline.blocks, baseline.rounds) == (variant.blocks, variant.rounds):  # The usual order.
        return "rounds"
    variant_keys, baseline_keys = (
        set(zip(side.blocks, side.rounds, strict=False)) for side in (variant, baseline)
    )
    return "rounds" if variant_keys == baseline_keys else "blocks"


def _columns(found: Mapping[str, Timings]) -> dict[str, Columns]:
    """Return each variant's samples, with the labels of blocks and rounds replaced by numbers.

    A label gets the same number in every variant. A sample with no label is numbered by its
    position.
    """
    blocks, rounds = (defaultdict[str, int](itertools.count().__next__) for _ in range(2))

    def numbered(labels: list[str], known: Mapping[str, int], length: int) -> Sequence[int]:
        numbers = [known[label] if label else index for index, label in enumerate(labels)]
        return numbers or range(length)

    return {
        name: Columns(
            timings.values,
            numbered(timings.blocks, blocks, len(timings.values)),
            numbered(timings.rounds, rounds, len(timings.values)),
        )
        for name, timings in found.items()
    }


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))
