"""Word the verdict of `benchparity check`, briefly enough for a pull request."""

from collections.abc import Sequence

from ...model.text import counted
from ...results.report import Report
from ...results.rows import Row, by_variant, case_of, grouped
from .. import summary
from ..caveat_texts import gathered_caveats
from ..document import Block, Column, Heading, Paragraph, Table, Text, notice_of, plain, table_of
from ..gate import budget_of, dated, problems_of, skipped_in_suites
from ..tables.cells import change_text, status_text


def judge(report: Report, damaged: Sequence[str], strict: bool) -> tuple[bool, list[Block]]:
    failing = [problem.message for problem in problems_of(report, strict)]
    failing = list(dict.fromkeys([*failing, *damaged]))
    if_strict = [problem.message for problem in problems_of(report, True)]
    outcome = f"failed with {counted(len(failing), 'problem')}" if failing else "passed"
    if not failing and (skipped := list(skipped_in_suites(report))):
        outcome += f", but {counted(len(skipped), 'benchmark')} did not run in every case"
    by_budget = grouped((row for row in report.binding_rows if row.budget), budget_of)
    unconfirmed = [rows for rows in by_budget.values() if not _is_decided(rows)]
    if not failing and unconfirmed:
        outcome += f", but {counted(len(unconfirmed), 'budget')} could not be confirmed"
    blocks: list[Block] = [Heading(f"Benchmark parity: {outcome}")]
    blocks += notice_of("Problems", failing)
    blocks += dated(report)
    if rows := [row for row in report.binding_rows if not row.is_baseline]:
        blocks.append(_table(rows))
    unsettled = (message for message in if_strict if message not in failing)
    blocks += notice_of("With --strict, these would fail", unsettled, serious=False)
    blocks += notice_of("Caveats", gathered_caveats(report.binding_rows), serious=False)
    if not any(row.budget for row in report.rows):
        blocks.append(Paragraph(["No budget is declared, so no cost is judged."], small=True))
    elif not any(row.budget for row in rows):
        why = "their results are dated, and the code has changed since"
        blocks.append(Paragraph([f"The budgets were not judged, because {why}."], small=True))
    return not failing, blocks


def headlines(report: Report) -> list[str]:
    """Return the lines that a refresh prints about a new record.

    They sum up each variant's result, and give any doubts and any outputs that differ.
    """
    rows = report.rows
    wrong = [problem.message for problem in problems_of(report) if problem.subtype == "mismatch"]
    rivals = list(by_variant(row for row in rows if not row.is_baseline).values())
    news = [summary.in_a_series(summary.leaders(rows))] if rivals[1:] else []
    news += (summary.answer(part if rivals[1:] else rows, advice=True) for part in rivals or [rows])
    lines = [*map(plain, news), *summary.absences(rows, advice=True)]
    return [*filter(None, lines), *gathered_caveats(rows, doubts=True), *wrong]


def _is_decided(rows: Sequence[Row]) -> bool:
    """Return whether one budget, whose cases are `rows`, has a clear verdict in every case.

    A case whose baseline ran out of memory needs no verdict, as long as another case has one.
    """
    verdicts = {row.verdict for row in rows if row.verdict or not row.baseline_out_of_memory}
    return bool(verdicts) and all(verdicts) and "inconclusive" not in verdicts


def _change(row: Row) -> Text:
    if row.out_of_memory:
        return ["OOM"]
    return ["OOM in the baseline"] if row.baseline_out_of_memory else change_text(row)


def _table(rows: Sequence[Row]) -> Table:
    columns: dict[Column, list[Text]] = {
        Column("Benchmark"): [[row.benchmark.name] for row in rows],
        Column("Machine"): [[row.machine or ""] for row in rows],
        Column("Case"): [[case_of(row)] for row in rows],
        Column("Variant"): [[row.variant.label] for row in rows],
        Column("Metric"): [[row.metric.name] for row in rows],
        Column("Change (95% interval)", numeric=True): list(map(_change, rows)),
        Column("Verdict"): list(map(status_text, rows)),
    }
    return table_of(columns.items())
