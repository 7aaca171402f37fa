"""Assemble a report's summary, tables and plots into a document, for a page or the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..model.errors import UserError, unknown
from ..model.text import counted, joined, sentence, some
from ..model.units import convertible_to
from ..results.explanation import explanations
from ..results.ranking import best_first
from ..results.report import Report
from ..results.rows import Row, by_place, by_variant, case_of, grouped, machine_of
from . import code_listing, gate, machines, profile_tables, provenance, summary
from .caveat_texts import gathered_caveats
from .document import Block, Download, Fields, Fold, Heading, Paragraph, Text
from .places import Places, titles_of
from .plots import catalogue as plots
from .plots.trends import history
from .tables import long
from .tables.scorecard import scorecards
from .view import View
from .wording import unchecked_note


def compose(report: Report, view: View) -> list[Block]:
    plots.check(view, report)
    _check_units(report)
    return list(_section(report, view)) if report.is_scorecard else in_detail(report, view)


def in_detail(report: Report, view: View) -> list[Block]:
    """Give each benchmark a section of its own."""
    if len(report.statuses) == 1:
        return list(_section(report, view, is_scorecard=False))
    return [
        block
        for title, single in _each_benchmark(report)
        for block in (Heading(title), *_section(single, view, is_scorecard=False))
    ]


def _section(report: Report, view: View, is_scorecard: bool = True) -> Iterator[Block]:
    ran = _shown(report.rows, view)
    has_summary = "summary" in view.parts
    in_table = "table" in view.parts and view.has_verdicts
    yield from gate.notices(report, view.advice)
    yield from gate.over_budget(report, in_table or (has_summary and not report.query.baseline))
    for part in view.parts:
        if not is_scorecard or part in ("summary", "table"):
            yield from _part(part, report, view, is_scorecard)
            continue
        if part == "plot" and "ratio" in view.plots:
            yield from _part(part, report, view._replace(plots=("ratio",)))
        others = view._replace(plots=tuple(kind for kind in view.plots if kind != "ratio"))
        if part != "plot" or others.plots or not view.plots:
            for title, single in _each_benchmark(report):
                if blocks := list(_part(part, single, others._replace(title=view.title or title))):
                    yield from blocks if part == "plot" else (Heading(title), *blocks)
    if not {"summary", "table", "plot", "profile", "history"}.isdisjoint(view.parts):
        is_said = has_summary or {"table", "profile", "history"}.isdisjoint(view.parts)
        if not is_said and (note := unchecked_note(ran)):
            yield Paragraph([sentence(note)], small=True)
        yield from _skipped_lines(report.rows)
    yield from code_listing.listings(report) if "source" in view.parts else ()
    if view.parts != ("source",) and (fold := _fold(ran or report.rows, view)).blocks:
        yield fold


def _each_benchmark(report: Report) -> Iterator[tuple[str, Report]]:
    titles = titles_of(status.benchmark for status in report.statuses)
    return ((titles[status.benchmark.name], report.of(status)) for status in report.statuses)


def _part(part: str, report: Report, view: View, is_scorecard: bool = False) -> Iterator[Block]:
    ran = _shown(report.rows, view)
    if part == "history":
        yield from history(report, plots.colours(report.declaration), view.title)
    elif not ran:
        return
    elif part == "summary":
        yield from summary.summarise(ran, view.advice)
        yield from () if is_scorecard else machines.flips(ran)
    elif part == "table":
        if view.layout == "matrix" or (is_scorecard and view.layout != "wide"):
            yield from scorecards(ran, view, with_titles=is_scorecard)
        else:
            yield from long.tables(ran, view)
        yield from () if is_scorecard else long.scaling(ran)
    elif part == "plot":
        yield from plots.charts(ran, view, plots.colours(report.declaration))
    elif part == "profile":
        timed = replace(report, query=replace(report.query, metrics=("time",)))
        yield from profile_tables.as_blocks(explanations(timed.rows))


def _fold(rows: Sequence[Row], view: View) -> Fold:
    """Build the collapsed section under a result: its caveats, method, origin and downloads."""
    caveats = gathered_caveats(rows, advice=view.advice)
    notes: list[tuple[str, Text]] = [("Caveat", [text]) for text in caveats]
    if measured := [row for row in rows if row.measured or row.out_of_memory]:
        notes.append(("Method", [provenance.method(measured)]))
    blocks: list[Block] = [Fields(notes)]
    origin = "How these figures were found."
    if "provenance" in view.parts:
        blocks += [*machines.differences(rows), *provenance.provenance(rows)]
        origin = provenance.in_one_line(rows)
    blocks = [block for block in blocks if not isinstance(block, Fields) or block.items]
    line = f"{counted(len(caveats), 'caveat')}." if caveats else ""
    return Fold(line, [*blocks, Download(measured)] if measured else blocks, origin)


def _shown(rows: Sequence[Row], view: View) -> list[Row]:
    """Return the rows to show, grouped by machine, without the cases that every variant skipped."""
    places = [group for group in by_place(rows) if not _was_skipped(group)]
    for group in places if view.best_first else ():  # By each variant's first metric.
        ranks = {name: best_first(parts[0]) for name, parts in by_variant(group).items()}
        group.sort(key=lambda row: ranks[row.variant.name])
    by_machine = grouped((row for group in places for row in group), machine_of)
    return [row for group in by_machine.values() for row in group]


def _was_skipped(rows: Sequence[Row]) -> bool:
    """Return whether every variant was skipped. Running out of memory does not count as a skip."""
    return all(row.was_skipped and not row.out_of_memory for row in rows)


def _skipped_lines(rows: Sequence[Row]) -> Iterator[Paragraph]:
    """Yield a note in small print of the cases that every variant skipped, and of the reason."""
    places = Places(rows)
    skipped = (row for part in by_place(rows) if _was_skipped(part) for row in part)
    for reason, part in grouped(skipped, lambda row: row.reason.removesuffix(".")).items():
        in_suites = part[0].benchmark.suite and len(places.titles) > 1
        at = f"for {some(_skipped_benchmarks(part, rows), 8)}" if in_suites else places.where(part)
        lead = joined(f"Not run {at}".strip(), max(row.staleness for row in part))
        yield Paragraph([f"{lead}: {reason}."], small=True)


def _skipped_benchmarks(skipped: Sequence[Row], rows: Sequence[Row]) -> Iterator[str]:
    every = grouped(rows, lambda row: row.benchmark.name)
    for name, group in grouped(skipped, lambda row: row.benchmark.name).items():
        cases, total = len(grouped(group, case_of)), len(grouped(every[name], case_of))
        yield f"{cases} of the {total} cases of " * (cases < total) + group[0].benchmark.title


def _check_units(report: Report) -> None:
    metrics = {row.metric for row in report.rows if row.measured or row.metric.built_in}
    known = [unit for metric in metrics for unit in convertible_to(metric.unit) if unit]
    for unit in report.query.units:
        if metrics and unit not in known:
            raise UserError(f"in :unit:, {unknown('unit', unit, sorted(known))}")
