"""Several machines side by side: how they differ, and where their results disagree."""

from collections.abc import Iterator, Sequence

from ..declaration.keys import Benchmark
from ..model.record import Record
from ..model.text import listing, some
from ..results.ranking import Flip, machine_flips, variant_flips
from ..results.rows import Row, case_of, grouped, machine_of
from ..results.versions import named_versions
from .document import Block, Column, Paragraph, Table, Text, notice_of
from .outputs import error_note

_MOST_FLIPS = 6


def differences(rows: Sequence[Row]) -> Iterator[Block]:
    facts = {
        machine: _facts(own[0].benchmark, record)
        for machine, own in grouped(rows, machine_of).items()
        if (record := own[0].result.record)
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
    told = [*map(_of_variants, variant_flips(rows)), *map(_of_machines, machine_flips(rows))]
    if len(told) > _MOST_FLIPS:
        told = [*told[: _MOST_FLIPS - 1], f"There are {len(told) - _MOST_FLIPS + 1} more."]
    yield from notice_of("The order flips", told, serious=False)


def _of_variants(flip: Flip) -> str:
    row, case = flip.rows[0], case_of(flip.rows[0])
    first, second = (row.benchmark.variant(name).label for name in (flip.first, flip.second))
    return (
        f"In {row.metric.title}{case and f' at {case}'}, {first} beats {second} on "
        f"{listing(flip.first_leads)}, but {second} beats {first} on {listing(flip.second_leads)}."
    ) + "".join(
        f" {own[0].variant.label} has an {note}."
        for own in grouped(flip.rows, lambda row: row.variant.name).values()
        if own[0].variant.name in (flip.first, flip.second) and (note := error_note(own))
    )


def _of_machines(flip: Flip) -> str:
    row = flip.rows[0]
    return (
        f"For {row.variant.label}, {flip.first} has the better {row.metric.title} "
        f"at {some(flip.first_leads)}, but {flip.second} at {some(flip.second_leads)}. "
        "That describes these runs; it is not a verdict."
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
