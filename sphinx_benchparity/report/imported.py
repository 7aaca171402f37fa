"""What a page must say of timings that were made elsewhere."""

from collections.abc import Iterator, Sequence

from ..model.origin import Origin
from .blocks import Text, counted, listing
from .rows import Row

_METHODS = {
    "rounds": "Ratios pair the samples of each round",
    "blocks": "Ratios compare the two medians in each block",
    "none": "Ratios compare geometric means",
}


def method(row: Row, origin: Origin) -> str:
    if row.variant.name in origin.summaries or row.benchmark.baseline.name in origin.summaries:
        return "Ratios are those of the medians that the tool stored"
    return _METHODS[origin.pairing[row.variant.name]]


def caveats(row: Row, origin: Origin) -> Iterator[str]:
    yield (
        "This data is imported, and its trials were not interleaved, so a change in the machine's "
        "load can pass for a difference. Measure with call or command variants to rule that out."
    )
    yield from origin.doubts
    if row.variant.name in origin.summaries:
        yield (
            "The file has only summaries and no samples, so there is no interval. "
            "Have the tool save its raw data."
        )
    if row.elsewhere:
        yield (
            f"{row.variant.label} and {row.benchmark.baseline.label} ran on different hardware, so "
            "there is no verdict. Run both on one machine, or state machine if they did."
        )
    if not row.comparison or not row.comparison.blocks:
        return
    if origin.pairing[row.variant.name] == "none":
        yield (
            "The samples have no blocks in common, so the interval is Welch's. It takes samples, "
            "or processes, as independent, and is too narrow if they are not. Add a block column."
        )
    if row.comparison.blocks < 10:
        unit = "sample" if origin.pairing[row.variant.name] == "none" else "block"
        yield (
            f"Only {counted(row.comparison.blocks, unit)}: with fewer than 10, intervals mislead "
            "more often than 1 time in 20. Repeat the run more often."
        )


def fields(rows: Sequence[Row], origin: Origin) -> list[tuple[str, Text]]:
    benchmark, machine = rows[0].benchmark, rows[0].machine
    when = [str(origin.date or "date not stated")]
    when += [f"at commit {listing(origin.commits)}"] if origin.commits else []
    return [
        ("Machine", [hardware(machine, origin)]),
        ("Software", [listing(origin.software)]),
        ("Measured", [" ".join(when)]),
        ("Imported", [f"from {listing(origin.files)} ({listing(origin.tools)}), not interleaved"]),
        ("Source", [benchmark.source]),
    ]


def hardware(machine: str | None, origin: Origin) -> str:
    label = [machine] if machine and machine != "imported" else []
    return ", ".join(label + origin.hardware) or "not stated"
