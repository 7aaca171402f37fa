"""Put a report's parts together, for a page or for the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..model.text import joined, sentence, some
from ..results.explanation import explanations
from ..results.report import Report
from ..results.rows import Row, case_of, grouped, machine_of, varies
from . import code_listing, machines, notices, profile_tables, provenance, summary
from .caveat_texts import gathered_caveats
from .document import Block, Download, Fold, Heading, Paragraph, notice_of
from .outputs import unchecked_note
from .places import Places
from .plots import catalogue as plots
from .plots.trends import history
from .tables import scorecard
from .tables.efficiency import scaling
from .tables.long import tables
from .tables.method import timing_method
from .tables.wide import wide_table
from .view import View

_AFTERWORDS = ("provenance", "source")


def compose(report: Report, view: View) -> list[Block]:
    plots.check(view, report)
    return list(_scorecard(report, view)) if report.is_scorecard else in_detail(report, view)


def in_detail(report: Report, view: View) -> list[Block]:
    blocks: list[Block] = []
    for status in report.statuses:
        own = report.of(status)
        ran = _without_skipped(own.rows)
        blocks += [Heading(status.benchmark.title)] if len(report.statuses) > 1 else []
        blocks += notices.warnings(own, view.advice)
        blocks += notices.over_budget(own, "summary" in view.parts or "table" in view.parts)
        blocks += (block for part in view.parts for block in _part(part, own, ran, view))
        blocks += _footnotes(own.rows, view)
        blocks += code_listing.listings(own) if "source" in view.parts else ()
        blocks += machines.differences(ran) if "provenance" in view.parts else ()
        fields = list(provenance.provenance(own.rows if view.advice else ran))
        blocks += _origin(ran or own.rows, fields, view, status.benchmark.name)
    return blocks


def _scorecard(report: Report, view: View) -> Iterator[Block]:
    by_machine = grouped(_without_skipped(report.rows), machine_of).values()
    ran = [row for own in by_machine for row in own]  # One machine after another.
    yield from notices.warnings(report, view.advice)
    yield from notices.over_budget(report, "table" in view.parts)
    for part in view.parts:
        if part == "summary":
            yield from scorecard.summarise(ran)
        elif part == "table" and view.layout == "wide":
            yield from wide_table(ran, summarised=False)
        elif part == "table":
            yield from scorecard.scorecards(ran)
        elif part == "plot":
            if "ratio" in view.plots:
                yield from plots.overview(ran, view, plots.colours(report.declaration))
            others = tuple(kind for kind in view.plots if kind != "ratio")
            if others or not view.plots:
                yield from _for_each_benchmark(part, report, view._replace(plots=others))
        elif part not in _AFTERWORDS:
            yield from _for_each_benchmark(part, report, view)
    yield from _footnotes(report.rows, view)
    yield from code_listing.listings(report) if "source" in view.parts else ()
    yield from _origin(ran, list(provenance.shared_provenance(ran)), view, "samples")


def _for_each_benchmark(part: str, report: Report, view: View) -> Iterator[Block]:
    for status in report.statuses:
        own = report.of(status)
        if blocks := list(_part(part, own, _without_skipped(own.rows), view)):
            yield from (Heading(status.benchmark.title), *blocks)


def _part(part: str, report: Report, ran: Sequence[Row], view: View) -> Iterator[Block]:
    if part == "history":
        yield from history(report, plots.colours(report.declaration))
    elif not ran:
        return
    elif part == "summary":
        yield from summary.summarise(ran, view.advice)
        yield from machines.flips(ran)
    elif part == "table":
        if view.layout == "matrix":
            yield from scorecard.scorecards(ran, with_titles=False)
        else:
            layout = wide_table if view.layout == "wide" else tables
            yield from layout(ran, summarised="summary" in view.parts)
        yield from scaling(ran)
    elif part == "plot":
        yield from plots.charts(ran, view, plots.colours(report.declaration))
    elif part == "profile":
        timed = replace(report, query=replace(report.query, metrics=("time",)))
        yield from profile_tables.as_blocks(explanations(timed.rows))


def _footnotes(rows: Sequence[Row], view: View) -> Iterator[Block]:
    if set(view.parts) <= {"source"}:
        return
    if not set(view.parts) <= set(_AFTERWORDS):
        if "table" not in view.parts and (method := timing_method(rows)):  # A table says it.
            yield Paragraph([method], small=True)
        is_said = "summary" in view.parts or set(view.parts) <= {"plot", *_AFTERWORDS}
        if not is_said and (note := unchecked_note(rows)):
            yield Paragraph([sentence(note)], small=True)
        yield from _skipped_lines(rows)
    yield from notice_of("Caveats", gathered_caveats(rows, advice=view.advice), serious=False)


def _origin(rows: Sequence[Row], fields: list[Block], view: View, name: str) -> list[Block]:
    samples: list[Block] = []
    if any(row.observations for row in rows):
        samples.append(Download("Raw samples (CSV)", f"{name}.csv", rows))
    if "provenance" in view.parts and fields:
        return [Fold(provenance.in_one_line(rows), [*fields, *samples])]
    return samples if "plot" in view.parts else []


def _without_skipped(rows: Sequence[Row]) -> list[Row]:
    skipped = _skipped_places(rows)
    return [row for row in rows if row.place not in skipped]


def _skipped_lines(rows: Sequence[Row]) -> Iterator[Paragraph]:
    """Cases in which no variant ran, as with a job for a GPU on a CPU, get one quiet line."""
    places = Places(rows)
    skipped = (row for own in _skipped_places(rows).values() for row in own)
    for reason, own in grouped(skipped, lambda row: row.reason.removesuffix(".")).items():
        in_suites = own[0].benchmark.suite and varies(rows, lambda row: row.benchmark.name)
        where = some(_skipped_benchmarks(own, rows), 8) if in_suites else places.covering(own)
        lead = f"Not run for {where}" if where else "Not run"
        stale = max(row.staleness for row in own)
        yield Paragraph([f"{joined(lead, stale)}: {reason}."], small=True)


def _skipped_benchmarks(skipped: Sequence[Row], rows: Sequence[Row]) -> Iterator[str]:
    every = grouped(rows, lambda row: row.benchmark.name)
    for name, own in grouped(skipped, lambda row: row.benchmark.name).items():
        cases, total = len(grouped(own, case_of)), len(grouped(every[name], case_of))
        yield f"{cases} of the {total} cases of " * (cases < total) + own[0].benchmark.title


def _skipped_places(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Running out of memory is a result, so it stays in the table."""
    return {
        place: own
        for place, own in grouped(rows, lambda row: row.place).items()
        if all(r.run and r.run.status == "skipped" and not r.run.out_of_memory for r in own)
    }
