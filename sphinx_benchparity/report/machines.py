"""Several machines side by side: how they differ, and where their results disagree."""

import itertools
from collections.abc import Iterator, Sequence

from ..model.declaration import Benchmark
from ..model.record import Record
from .blocks import Block, Column, Notice, Paragraph, Table, Text, listing
from .provenance import named_versions
from .rows import Row, case_of, grouped, machine_of

_NOTICEABLE = 1.05  # Absolute times have no interval, so a smaller lead is no lead.


def differences(rows: Sequence[Row]) -> Iterator[Block]:
    facts = {
        machine: _facts(own[0].benchmark, record)
        for machine, own in grouped(rows, machine_of).items()
        if (record := own[0].result.record) and not own[0].result.origin
    }
    names = dict.fromkeys(name for each in facts.values() for name in each)
    lines: list[list[Text]] = [
        [[name], *([each.get(name) or "none"] for each in facts.values())]
        for name in names
        if len({each.get(name) or "" for each in facts.values()}) > 1
    ]
    if lines:
        yield Table([Column("What differs"), *map(Column, facts)], lines)
    elif len(facts) > 1:
        yield Paragraph(["The machines have the same hardware and versions."], small=True)


def flips(rows: Sequence[Row]) -> Iterator[Block]:
    valid = [row for row in rows if row.comparison or (row.is_baseline and row.measured)]
    if told := [*_variant_flips(valid), *_machine_flips(valid)]:
        yield Notice("The order flips", [[each] for each in told], serious=False)


def _variant_flips(rows: Sequence[Row]) -> Iterator[str]:
    for (case, _), own in grouped(rows, lambda row: (case_of(row), row.metric.name)).items():
        ahead: dict[tuple[str, str], list[str]] = {}
        for machine, rivals in grouped(own, machine_of).items():
            for row, other in itertools.permutations(rivals, 2) if len(rivals) < len(own) else ():
                if row.clearly_better_than(other):
                    ahead.setdefault((row.variant.name, other.variant.name), []).append(machine)
        for pair in itertools.combinations(own[0].benchmark.variants, 2):
            names = pair[0].name, pair[1].name
            if names in ahead and names[::-1] in ahead:
                yield (
                    f"In {own[0].metric.title}{case and f' at {case}'}, {pair[0].label} beats "
                    f"{pair[1].label} on {listing(ahead[names])}, but {pair[1].label} beats "
                    f"{pair[0].label} on {listing(ahead[names[::-1]])}."
                )


def _machine_flips(rows: Sequence[Row]) -> Iterator[str]:
    timed = (row for row in rows if row.metric.base == "time")
    for own in grouped(timed, lambda row: (row.variant.name, row.metric.name)).values():
        ahead: dict[tuple[str, str], list[str]] = {}
        for case, rivals in grouped(own, case_of).items():
            for row, other in itertools.permutations(rivals, 2):
                if (row.median or 0) * _NOTICEABLE < (other.median or 0):
                    ahead.setdefault((machine_of(row), machine_of(other)), []).append(case)
        for first, second in itertools.combinations(grouped(own, machine_of), 2):
            if (first, second) in ahead and (second, first) in ahead:
                yield (
                    f"For {own[0].variant.label}, {first} has the lower median "
                    f"{own[0].metric.title} at {listing(ahead[first, second])}, but {second} at "
                    f"{listing(ahead[second, first])}. That describes these runs; it is no verdict."
                )


def _facts(benchmark: Benchmark, record: Record) -> dict[str, str | None]:
    host, gpus = record.hardware, record.gpus_used

    def distinct(texts: Iterator[str | None]) -> str:
        return ", ".join(dict.fromkeys(filter(None, texts)))

    return {
        "Device": record.device,
        "GPU": distinct(gpu.name for gpu in gpus),
        "GPU count": str(len(gpus)),
        "GPU memory": distinct(f"{gpu.memory / 2**30:.0f} GiB" for gpu in gpus if gpu.memory),
        "Link": distinct(gpu.link for gpu in gpus),
        "Power limit": distinct(f"{gpu.power_limit:g} W" for gpu in gpus if gpu.power_limit),
        "Driver": host.driver if gpus else None,
        "CPU": host.cpu,
        "Cores": str(host.cores),
        "Memory": f"{host.memory / 2**30:.0f} GiB",
        "System": host.system,
    } | {name: ", ".join(found) for name, found in named_versions(benchmark, record).items()}
