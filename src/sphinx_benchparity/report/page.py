"""Put a report's parts together, for a directive or for the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from . import caveats, charting, explanation, export, problems, sentences
from .blocks import Block, Download, Heading, Notice
from .provenance import provenance
from .selection import Report
from .source import source
from .tables import tables

PARTS = ("summary", "table", "plot", "provenance", "profile", "source")
DEFAULT_PARTS = PARTS[:4]


def compose(report: Report, parts: Sequence[str], plots: Sequence[str] = ("box",)) -> list[Block]:
    blocks: list[Block] = []
    for status in report.statuses:
        if len(report.statuses) > 1:
            blocks.append(Heading(status.benchmark.title))
        blocks += _one_benchmark(report.of(status), parts, plots)
    return blocks


def _one_benchmark(report: Report, parts: Sequence[str], plots: Sequence[str]) -> Iterator[Block]:
    yield from problems.notices(report)
    results = [part for part in parts if part not in ("provenance", "source")]
    for part in results:
        yield from _part(part, report, plots)
    if results and (doubts := caveats.gathered(report.rows) + problems.repeats(report)):
        yield Notice("Caveats", [[doubt] for doubt in doubts], serious=False)
    if "source" in parts:
        yield from source(report)
    if "provenance" in parts:
        yield from provenance(report.rows)
    if {"plot", "provenance"} & set(parts) and any(row.observations for row in report.rows):
        name = report.statuses[0].benchmark.name
        yield Download("Raw samples (CSV)", f"{name}.csv", export.samples_csv(report.rows))


def _part(part: str, report: Report, plots: Sequence[str]) -> Iterator[Block]:
    if part == "summary":
        yield from sentences.summary(report.rows)
    elif part == "table":
        yield from tables(report.rows)
    elif part == "plot":
        for kind in plots:
            yield from charting.charts(kind, report.rows, charting.colours(report.declaration))
    elif part == "profile":
        timed = replace(report, query=replace(report.query, metrics=("time",)))
        yield from explanation.as_blocks(explanation.explanations(timed.rows))
