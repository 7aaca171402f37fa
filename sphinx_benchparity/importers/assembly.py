"""Put the variants' timings together, for each machine."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..declaration.cases import MOST_CASES
from ..declaration.keys import Benchmark, CaseValues
from ..model import secrets
from ..model.caveats import Caveat
from ..model.errors import UserError
from ..model.masking import masked
from ..model.origin import Columns, Origin, Pairing
from ..model.record import Run, case_key
from ..model.text import some
from ..model.units import count_of, kind_of
from .cell_values import name_key
from .pooling import other_jobs
from .reading import Reading, read
from .timings import Timings

_UNNAMED = "imported"


class Imported(NamedTuple):
    """One case on one machine."""

    values: CaseValues
    runs: dict[str, Run]
    columns: dict[str, Columns]
    origin: Origin


def imported(benchmark: Benchmark, folder: Path) -> dict[str, list[Imported]]:
    """By machine. Each has every case that any has."""
    names = [each.entry or each.name for each in benchmark.variants]
    readings = {each.name: read(folder / each.file, each, names) for each in benchmark.variants}
    _check_told_apart(benchmark, readings)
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
        own = {name: found[machine].get((key, name), absent) for name in readings}
        runs = {
            name: Run(
                each.status, masked(each.reason), "unchecked", out_of_memory=each.out_of_memory
            )
            for name, each in own.items()
        }
        runs[benchmark.baseline.name].outputs = None
        values = {name: cases[key][name] for name in benchmark.baseline.by}
        return Imported(values, runs, _columns(own), _origin(benchmark, readings, own, metric))

    return {machine: [case_on(machine, key) for key in cases] for machine in found}


def _metric(benchmark: Benchmark, readings: Mapping[str, Reading]) -> str:
    every = (timings for reading in readings.values() for timings in reading.timings)
    units = _distinct(each.unit or "" for each in every if each.status == "measured") or ["s"]
    if len(units) > 1:
        kinds = " with ".join(map(kind_of, units[:2]))
        raise UserError(
            f"{_files(benchmark)}: {benchmark.name!r} would compare {kinds}. "
            "Pick one kind, with where if a table holds both."
        )
    named = {"s": "time", "B": f"{benchmark.memory}_memory"}
    return named.get(units[0], f"{count_of(units[0])}/time")


def _files(benchmark: Benchmark) -> str:
    return some(dict.fromkeys(each.file for each in benchmark.variants))


def _check_told_apart(benchmark: Benchmark, readings: Mapping[str, Reading]) -> None:
    """A table's names are matched loosely, so `-s` and `-S` would both get the rows of both."""
    for pair in itertools.combinations(benchmark.variants, 2):
        first, second = (each.entry or each.name for each in pair)
        alike = first != second and name_key(first) == name_key(second)
        if alike and readings[pair[0].name] == readings[pair[1].name]:
            raise UserError(
                f"{pair[0].file}: {first!r} and {second!r} differ only in case, spaces or dashes, "
                "so they pick the same rows. Rename one, there and in the declaration."
            )


def _origin(
    benchmark: Benchmark, readings: Mapping[str, Reading], found: Mapping[str, Timings], metric: str
) -> Origin:
    baseline, every = found[benchmark.baseline.name], found.values()
    own_caveats = (caveat for each in every for caveat in each.caveats)
    return Origin(
        files=_distinct(masked(Path(each.file).name) for each in benchmark.variants),
        tools=_distinct(each.tool for each in readings.values()),
        metric=metric,
        digest=" ".join(each.digest for each in readings.values()),
        date=benchmark.date or min((each.date for each in every if each.date), default=None),
        hardware=_distinct(masked(each.hardware) for each in every),
        software=_distinct(masked(each.software) for each in every),
        commits=_distinct(each.commit[:8] for each in every),
        pairing={
            each.name: _pairing(baseline, found[each.name])
            if each.file == benchmark.baseline.file
            else "none"
            for each in benchmark.variants
        },
        summaries={name: each.summary for name, each in found.items() if each.summary},
        elsewhere=[
            name
            for name, each in found.items()
            if len(_distinct([each.hardware, baseline.hardware])) > 1 and not benchmark.machine
        ],
        caveats=list(dict.fromkeys([*own_caveats, *_across_files(benchmark, found)])),
    )


def _across_files(benchmark: Benchmark, found: Mapping[str, Timings]) -> Iterator[Caveat]:
    """Rows of other jobs, where the reader of one file could not see the baseline's."""
    baseline = found[benchmark.baseline.name].labels
    for each in benchmark.variants:
        if each.file != benchmark.baseline.file:
            yield from other_jobs(found[each.name].labels, baseline, set(), each.entry or each.name)


def _pairing(baseline: Timings, variant: Timings) -> Pairing:
    """The closest that leaves no sample out."""
    if not baseline.has_blocks or set(baseline.blocks) != set(variant.blocks):
        return "none"
    if not baseline.rounds or not all(baseline.rounds):
        return "blocks"
    if (baseline.blocks, baseline.rounds) == (variant.blocks, variant.rounds):  # The usual order.
        return "rounds"
    own, theirs = (set(zip(side.blocks, side.rounds, strict=False)) for side in (variant, baseline))
    return "rounds" if own == theirs else "blocks"


def _columns(found: Mapping[str, Timings]) -> dict[str, Columns]:
    """Blocks and rounds are numbered alike for all variants. With none, each value is its own."""
    blocks, rounds = (defaultdict[str, int](itertools.count().__next__) for _ in range(2))

    def numbered(labels: list[str], known: Mapping[str, int], length: int) -> Sequence[int]:
        numbers = [known[label] if label else index for index, label in enumerate(labels)]
        return numbers or range(length)

    return {
        name: Columns(
            each.values,
            numbered(each.blocks, blocks, len(each.values)),
            numbered(each.rounds, rounds, len(each.values)),
        )
        for name, each in found.items()
    }


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))
