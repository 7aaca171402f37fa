"""Put a report's parts together, for a directive or for the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..results.profile import explanations
from ..results.report import Report
from . import machines, notices, plots, profile, scorecard, source, summary
from .document import Block, Download, Heading, Notice
from .history import history
from .provenance import provenance, shared_provenance
from .scaling import scaling
from .tables import tables

_AFTERWORDS = ("provenance", "source")


def compose(report: Report, parts: Sequence[str], kinds: Sequence[str] = ("box",)) -> list[Block]:
    if report.query.is_scorecard:
        return list(_scorecard(report, parts, kinds))
    return in_detail(report, parts, kinds)


def in_detail(report: Report, parts: Sequence[str], kinds: Sequence[str] = ()) -> list[Block]:
    blocks: list[Block] = []
    for status in report.statuses:
        own = report.of(status)
        blocks += [Heading(status.benchmark.title)] if len(report.statuses) > 1 else []
        blocks += notices.warnings(own)
        blocks += (block for part in parts for block in _part(part, own, parts, kinds))
        blocks += _caveats(own, parts)
        blocks += source.listings(own) if "source" in parts else ()
        blocks += machines.differences(own.rows) if "provenance" in parts else ()
        blocks += provenance(own.rows) if "provenance" in parts else ()
        blocks += _download(own, parts, status.benchmark.name)
    return blocks


def _scorecard(report: Report, parts: Sequence[str], kinds: Sequence[str]) -> Iterator[Block]:
    yield from notices.warnings(report)
    for part in parts:
        if part == "summary":
            yield from scorecard.summarise(report.rows)
        elif part == "table":
            yield from scorecard.scorecards(report.rows)
        elif part not in _AFTERWORDS:
            for status in report.statuses:
                if blocks := list(_part(part, report.of(status), parts, kinds)):
                    yield from (Heading(status.benchmark.title), *blocks)
    yield from _caveats(report, parts)
    yield from source.listings(report) if "source" in parts else ()
    yield from shared_provenance(report.rows) if "provenance" in parts else ()
    yield from _download(report, parts, "samples")


def _part(part: str, report: Report, parts: Sequence[str], kinds: Sequence[str]) -> Iterator[Block]:
    if part == "summary":
        yield from summary.summarise(report.rows)
        yield from machines.flips(report.rows)
    elif part == "table":
        yield from tables(report.rows, summarised="summary" in parts)
        yield from scaling(report.rows)
    elif part == "plot":
        for kind in kinds:
            yield from plots.charts(kind, report.rows, plots.colours(report.declaration))
    elif part == "history":
        yield from history(report, plots.colours(report.declaration))
    elif part == "profile":
        timed = replace(report, query=replace(report.query, metrics=("time",)))
        yield from profile.as_blocks(explanations(timed.rows))


def _caveats(report: Report, parts: Sequence[str]) -> Iterator[Block]:
    shows_results = not set(parts) <= set(_AFTERWORDS)
    if shows_results and (texts := notices.gathered_caveats(report.rows)):
        yield Notice("Caveats", [[text] for text in texts], serious=False)


def _download(report: Report, parts: Sequence[str], name: str) -> Iterator[Block]:
    if {"plot", "provenance"} & set(parts) and any(row.observations for row in report.rows):
        yield Download("Raw samples (CSV)", f"{name}.csv", report.rows)
