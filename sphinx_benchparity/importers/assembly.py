"""Put the variants' timings together, for each machine."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..declaration.keys import Benchmark
from ..model.errors import UserError
from ..model.origin import Columns, Origin, Pairing
from ..model.record import Run
from ..model.text import some
from .cells import name_key
from .reading import Reading, read
from .timings import Timings, without_paths

_UNNAMED = "imported"
_ABSENT = Timings(status="skipped", reason="its file has no rows for this machine")


class Imported(NamedTuple):
    machine: str
    runs: dict[str, Run]
    columns: dict[str, Columns]
    origin: Origin


def imported(benchmark: Benchmark, folder: Path) -> list[Imported]:
    """One for each machine."""
    names = [each.entry or each.name for each in benchmark.variants]
    readings = {each.name: read(folder / each.file, each, names) for each in benchmark.variants}
    _check_told_apart(benchmark, readings)
    machines: dict[str, dict[str, Timings]] = {}
    for name, reading in readings.items():
        for timings in reading.timings:
            machine = timings.machine or " ".join(benchmark.machine.split()) or _UNNAMED
            machines.setdefault(machine, {})[name] = timings
    units = {t.unit for each in readings.values() for t in each.timings if t.status == "measured"}
    if len(units) > 1:
        files = some(dict.fromkeys(each.file for each in benchmark.variants))
        raise UserError(
            f"{files}: {benchmark.name!r} would compare times with sizes. Pick one kind."
        )
    metric = "host_memory" if units == {"B"} else "time"
    results = []
    for machine, found in machines.items():
        complete = {name: found.get(name, _ABSENT) for name in readings}
        origin = _origin(benchmark, readings, complete, metric)
        runs = {name: Run(each.status, each.reason, "unchecked") for name, each in complete.items()}
        runs[benchmark.baseline.name].outputs = None
        results.append(Imported(machine, runs, _columns(complete), origin))
    return results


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
    return Origin(
        files=_distinct(Path(each.file).name for each in benchmark.variants),
        tools=_distinct(each.tool for each in readings.values()),
        metric=metric,
        digest=" ".join(each.digest for each in readings.values()),
        date=benchmark.date or min((each.date for each in every if each.date), default=None),
        hardware=_distinct(without_paths(each.hardware) for each in every),
        software=_distinct(without_paths(each.software) for each in every),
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
        caveats=list(dict.fromkeys(caveat for each in every for caveat in each.caveats)),
    )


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
        return [known[label] if label else index for index, label in enumerate(labels)] or range(
            length
        )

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
