"""Show several machines side by side: how they differ, and where their results disagree."""

from collections.abc import Iterator, Sequence

from ..declaration.keys import Benchmark
from ..model.record import Record
from ..model.text import at_case
from ..results.ranking import machine_flips, variant_flips
from ..results.rows import Row, case_of, grouped, machine_of, varies
from ..results.versions import named_versions
from .document import Block, Column, Paragraph, Table, Text, notice_of
from .numbers import gibibytes
from .places import MOST_NAMED
from .wording import with_error


def differences(rows: Sequence[Row]) -> Iterator[Block]:
    facts = {
        machine: _facts(machine_rows[0].benchmark, record)
        for machine, machine_rows in grouped(rows, machine_of).items()
        if (record := machine_rows[0].result.record)
    }
    names = dict.fromkeys(name for by_name in facts.values() for name in by_name)
    lines: list[list[Text]] = [
        [[name], *([by_name.get(name) or "none"] for by_name in facts.values())]
        for name in names
        if len({by_name.get(name) or "" for by_name in facts.values()}) > 1
    ]
    if lines:
        yield Table([Column("What differs"), *map(Column, facts)], lines)
    elif len(facts) > 1:
        yield Paragraph(["The machines have the same hardware and versions."], small=True)


def flips(rows: Sequence[Row]) -> Iterator[Block]:
    """Yield a notice if a ranking reverses between machines, as when each has another winner."""
    if not varies(rows, machine_of):
        return
    sentences = []
    for first, second in variant_flips(rows):
        one, other = (
            f"{row.variant.label}{with_error([row])} beats {rival.variant.label} on {row.machine}"
            for row, rival in ((first, second), (second, first))
        )
        sentences.append(f"In {first.metric.title}{at_case(first.labelled)}, {one}, but {other}.")
    sentences += (
        f"For {first.variant.label}, {first.machine} has the better {first.metric.title} at "
        f"{case_of(first)}, but {second.machine} at {case_of(second)}. That is no verdict."
        for first, second in machine_flips(rows)
    )
    rest = [f"There are {len(sentences) - MOST_NAMED} more."] if sentences[MOST_NAMED:] else []
    yield from notice_of("The order flips", [*sentences[:MOST_NAMED], *rest], serious=False)


def _facts(benchmark: Benchmark, record: Record) -> dict[str, str | None]:
    host, gpus = record.hardware, record.gpus_used

    def distinct(texts: Iterator[str | None]) -> str:
        return ", ".join(dict.fromkeys(filter(None, texts)))

    return {
        "Device": record.device,
        "GPU": distinct(gpu.name for gpu in gpus),
        "GPU count": str(len(gpus)),
        "GPU memory": distinct(gibibytes(gpu.memory) for gpu in gpus),
        "Link": distinct(gpu.link for gpu in gpus),
        "Power limit": distinct(f"{gpu.power_limit:g} W" for gpu in gpus if gpu.power_limit),
        "Driver": host.driver if gpus else None,
        "CPU": host.cpu,
        "Cores": str(host.cores),
        "Memory": gibibytes(host.memory),
        "System": host.system,
    } | {name: ", ".join(found) for name, found in named_versions(benchmark, record).items()}
