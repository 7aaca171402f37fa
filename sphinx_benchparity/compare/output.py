"""Write the output of `benchparity compare`: the verdict, the changed rows, and the details."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..model.record import case_key
from ..model.text import capitalized, counted, joined, listing, some
from ..render.export import row_fields
from ..results.rows import case_of, grouped, in_doubt
from ..views import numbers, provenance, wording
from ..views.caveat_texts import gathered_caveats
from ..views.document import (
    Block,
    Bullets,
    CodeBlock,
    Column,
    Fold,
    Paragraph,
    Style,
    Styled,
    Table,
    Text,
    code,
    muted,
    notice_of,
    plain,
    strong,
    table_of,
)
from ..views.tables.cells import change_text
from .report import (
    FAILING,
    PASSING,
    CompareReport,
    EntryStatus,
    OverallVerdict,
    ReportEntry,
    confidence_for,
)

_MOST_OTHER_ROWS = 20
_STYLES: dict[OverallVerdict, Style] = {"passed": "good", "not fully checked": "doubtful"}
_FINDINGS: dict[EntryStatus, tuple[str, str]] = {  # For one row, and for several.
    "other outputs": ("gives different outputs", "give different outputs"),
    "failed": ("fails", "fail"),
    "not compared": ("could not be compared", "could not be compared"),
    "broken": ("fails on both sides", "fail on both sides"),
    "inconclusive": ("is inconclusive", "are inconclusive"),
    "in doubt": ("is in doubt", "are in doubt"),
    "skipped": ("was skipped", "were skipped"),
    "not reached": ("was not reached", "were not reached"),
    "removed": ("was removed", "were removed"),
    "not declared": ("is not declared", "are not declared"),
}


def json_of(report: CompareReport) -> str:
    rows = [
        row_fields(entry.row)
        | {"standing": entry.status, "cause": entry.cause and entry.cause.name}
        for entry in report.entries
    ]
    fields = {"rows": rows, "outcome": report.outcome, "reason": report.obstacle or None}
    return json.dumps({"schema": 1, **fields}, indent=2) + "\n"


def document_of(report: CompareReport, advice: bool) -> Iterator[Block]:
    """Yield the paragraphs and tables that present the report.

    With `advice`, caveats also give the remedies that only the machine's owner can apply.
    """
    yield Paragraph(_verdict(report))
    yield from [CodeBlock(report.log, "text")] if report.log else []
    notable = sorted(_gathered(list(filter(_is_notable, report.entries))), key=_gravity)
    explained = (entry for entry in notable if entry.cause or entry.changed_files)
    by_cause = grouped(explained, lambda e: e.cause.place if e.cause else tuple(e.changed_files))
    if by_cause:
        yield Bullets(list(map(_cause, by_cause.values())))
    if notable:
        yield _table(notable)
    rows = [entry.row for entry in report.entries]
    yield from notice_of("In doubt", gathered_caveats(rows, doubts=True, advice=advice))
    rest = [entry for entry in report.entries if not _is_notable(entry)]
    if len(rest) > _MOST_OTHER_ROWS:  # The verdict counts them, and the JSON lists them.
        rest = [entry for entry in rest if not entry.row.benchmark.suite]
    details: list[Block] = [Paragraph([strong("Other rows")])] if rest and notable else []
    details += [_table(rest)] if rest else []
    if caveats := gathered_caveats(rows, advice=advice):
        # Not a Notice, since GitHub shows no alert inside a fold.
        details += [Paragraph([strong("Caveats")]), Bullets([[text] for text in caveats])]
    if details := [*details, *_method(report)]:
        others = counted(len(rest), "other row" if notable else "row")
        yield Fold(f"{others}, and the method" if rest else "The method", details)


def _verdict(report: CompareReport) -> Text:
    findings = (_named(report.that(status), *verbs) for status, verbs in _FINDINGS.items())
    passing = {
        f"within {_budgets(report.that('within'))}": report.that("within"),
        "unchanged": report.that("unchanged"),
        "new": report.that("new"),
    }
    rest: list[str] = []
    for how, entries in passing.items():
        if entries:
            number = str(len(entries)) if rest else counted(len(entries), "row")
            rest.append(f"{number} {'are' if entries[1:] else 'is'} {how}")
    remarks = dict.fromkeys(e.remark for e in report.entries if e.row.metric.name != "first_call")
    pins = f"{listing(report.pins)} changed, but both sides ran the versions that are installed"
    tests, left_out = some(report.tests), some(report.tests_left_out, 8)
    tracked = (e.row for e in report.timed if e.row.benchmark.metric == "value")
    costs = some(dict.fromkeys(r.benchmark.title for r in tracked if r.metric.better == "lower"))
    sentences = [
        capitalized(report.obstacle),
        _regressions(sorted(report.that("over"), key=_gravity)),
        "; ".join(filter(None, findings)),
        "The run reached its --time-limit" if report.is_out_of_time else "",
        "The run was interrupted" if report.interrupted_with else "",
        capitalized(some(filter(None, remarks))),
        f"{pins}. To check those, give --base-python" if report.pins else "",
        listing(rest),
        _uncompared_outputs(report.timed),
        f"Lower counts as better for {costs}, which higher_is_better does not list" * bool(costs),
        f"Both sides ran the working tree's {tests}, which changed" if tests else "",
        f"The declaration leaves out {left_out}" if left_out else "",
        report.remark.removesuffix("."),
    ]
    lead = f"{capitalized(report.outcome)} against {report.revision}."
    return [
        Styled(lead, _STYLES.get(report.outcome, "bad")),
        *(f" {sentence}." for sentence in sentences if sentence),
    ]


def _uncompared_outputs(timed: Sequence[ReportEntry]) -> str:
    """Return a sentence that says how many cases' outputs could not be compared, or "" if none."""
    cases = {
        (row.benchmark.name, row.variant.name, case_key(row.values))
        for row in (entry.row for entry in timed)
        if row.run and row.run.outputs == "unchecked"
        if row.run.outputs_reason or row.run.baseline_variation
    }
    return f"The outputs of {counted(len(cases), 'case')} could not be compared" if cases else ""


def _regressions(over: Sequence[ReportEntry]) -> str:
    """Return a text that names the rows over budget, and says how much the worst has changed.

    `over` must have the worst row first. The text is "" if `over` is empty.
    """
    if not over:
        return ""
    named = _named(over, f"is over {_budgets(over)}", f"are over {_budgets(over)}")
    worst = f". The worst is {_name(over[0])}" if over[1:] else ""
    return f"{named}{worst}: {plain(change_text(over[0].row))}"


def _budgets(entries: Sequence[ReportEntry]) -> str:
    texts = {entry.row.budget.text for entry in entries if entry.row.budget}
    return f"the budget of {texts.pop()}" if len(texts) == 1 else "their budgets"


def _named(entries: Sequence[ReportEntry], one: str, several: str) -> str:
    names = list(map(_name, entries))
    who = some(names) if names[3:] else listing(names)
    return f"{who} {several if names[1:] else one}" if names else ""


def _name(entry: ReportEntry) -> str:
    row = entry.row
    metric = "" if row.metric.name == "time" else row.metric.title
    details = joined(row.variant.label if entry.is_one_of_several else "", case_of(row), metric)
    return row.benchmark.title + (f" ({details})" if details else "")


def _gathered(entries: list[ReportEntry]) -> list[ReportEntry]:
    """Merge the entries of a suite's benchmark whose cases went untimed for the same reason."""

    def group_of(entry: ReportEntry) -> object:
        row = entry.row
        if not row.benchmark.suite or row.case:
            return id(entry)
        return row.benchmark.name, row.variant.name, entry.status, row.reason

    gathered = []
    for first, *others in grouped(entries, group_of).values():
        if others:
            reason = f"in {1 + len(others)} cases, {first.row.reason}"
            first = replace(first, row=replace(first.row, values={}, reason=reason))
        gathered.append(first)
    return gathered


def _is_notable(entry: ReportEntry) -> bool:
    is_quiet = entry.status in (*PASSING, "not reached")
    return not is_quiet or entry.row.change in ("higher", "lower")


def _gravity(entry: ReportEntry) -> tuple[bool, bool, float]:
    gain = entry.row.speedup
    return entry.status not in FAILING, entry.status in PASSING, gain.value if gain else 1


def _cause(entries: Sequence[ReportEntry]) -> Text:
    """Say where the regression is, for entries that have the same cause."""
    first, *others = entries
    if not (cause := first.cause):
        files = some(first.changed_files, 5)
        where: Text = [f"no single cause was found. It uses {files}, which changed."]
    elif cause.function:
        share = f"about {cause.share:.0%} of the extra time"
        where = [code(cause.function), " at ", code(cause.place)]
        where = [*where, f", with all that it calls, takes {share}."]
    else:
        share = f"about {cause.share:.0%} of the extra memory"
        where = [code(cause.place), f" holds {share}: ", code(cause.code), "."]
    likewise = f" Likewise for {some(map(_name, others))}." if others else ""
    return [strong(_name(first)), ": ", *where, likewise]


def _table(entries: Sequence[ReportEntry]) -> Table:
    rows, figures = [entry.row for entry in entries], list(map(_figures, entries))
    has_metrics = any(row.metric.name != "time" for row in rows)
    columns: dict[Column, list[Text]] = {
        Column("Benchmark"): [[row.benchmark.title] for row in rows],
        Column("Variant"): [[e.row.variant.label if e.is_one_of_several else ""] for e in entries],
        Column("Case"): [[case_of(row)] for row in rows],
        Column("Metric"): [[row.metric.title if has_metrics and row.case else ""] for row in rows],
        Column("Before", numeric=True): [[before] for before, _ in figures],
        Column("After", numeric=True): [[after] for _, after in figures],
        Column("Change", numeric=True): list(map(change_text, rows)),
        Column("Verdict"): [_verdict_cell(entry, has_metrics) for entry in entries],
    }
    return table_of(columns.items())


def _figures(entry: ReportEntry) -> tuple[str, str]:
    row = entry.row
    if not row.comparison or row.typical is None:
        return "", ""
    pair = row.comparison.baseline, row.typical
    scale = numbers.Scale.fitting([min(pair) if row.ratio else max(pair)], row.metric.unit)
    scale = scale.telling_apart([] if row.change == "unclear" else [pair])
    too_small = wording.under_resolution(row.metric)
    before, after = (
        too_small if abs(x) < row.metric.resolution else scale.quantity(x) for x in pair
    )
    return before, after


def _verdict_cell(entry: ReportEntry, with_budget: bool) -> Text:
    row, status = entry.row, entry.status
    why = row.reason.removesuffix(".")
    budget = muted(f" ({row.budget.text})" if row.budget and with_budget else "")
    if status == "over":
        by_estimate = muted("" if row.verdict == "over" else ", by its estimate")
        return [Styled("over budget", "bad"), budget, by_estimate]
    if status == "within":
        return [Styled("within budget", "good"), budget]
    if status == "in doubt":
        return [Styled(in_doubt([row]) or f"in doubt: {entry.remark}", "doubtful")]
    if status == "inconclusive":
        return [Styled(status, "doubtful"), budget]
    if status in (*PASSING, "not reached"):
        return [status, muted(f": {why}" if why else "")]
    if status == "broken":
        return [Styled(_FINDINGS[status][0], "doubtful"), f": {why}"]
    return [Styled(status, "bad" if status in FAILING else "doubtful"), f": {why}"]


def _method(report: CompareReport) -> Iterator[Block]:
    sentences = []
    if timed := report.timed:
        confidence = confidence_for(sum(bool(entry.row.budget) for entry in timed))
        widened = ", which is widened from 95% for the number of rows"
        sentences += [
            "Both sides took turns on one machine, each in a checkout of its own. Intervals are "
            f"{100 * confidence:.4g}%{widened if confidence > confidence_for(1) else ''}.",
            provenance.in_one_line([entry.row for entry in timed]),
        ]
    if report.that("unchanged"):
        sentences.append("An unchanged row uses the same files on both sides, and was not timed.")
    if sentences:
        yield Paragraph([" ".join(sentences)], small=True)
