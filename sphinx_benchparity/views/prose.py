"""Fill in the numbers, and check the claims, that an author puts inside a sentence."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from ..analysis.intervals import Estimate
from ..model.errors import Problem, UserError, unknown
from ..model.metrics import Budget
from ..model.text import case_text, joined, listing, some
from ..results.aggregates import AGGREGATES, FIGURES, OWN_FIGURES, aggregate, mean_row
from ..results.query import Query, filters
from ..results.report import Report
from ..results.rows import Row, in_doubt
from . import numbers
from .caveat_texts import text_of
from .document import plain
from .gate import problem_of_row, problems_of_status
from .provenance import imported_hardware, short_hardware
from .tables.cells import scale_of, verdict_text
from .wording import TOO_SMALL, comparison, error_note, extremes, span, unchecked_note

FIELDS = (*FIGURES, "interval", "verdict")
ORIGINS = ("date", "machine")
_IN_WORDS = ("change", "phrase")

Ask = Callable[[Query], Report]

_CLAIM_IN_A_ROLE = "'under 5% <mnist lightning time 5%>'"


@dataclass(frozen=True)
class Phrase:
    text: str
    flaw: str = ""  # Shown beside the text, whichever warnings are suppressed.
    problems: list[Problem] = field(default_factory=list)
    rows: Sequence[Row] = ()  # The rows that it was made from.
    machines: tuple[str, ...] = ()
    names_machine: bool = False  # Whether the author knows which machine it is about.


def with_machines(phrases: Sequence[Phrase]) -> list[Phrase]:
    """Add the machine's name to each number that a paragraph quotes, if the machines differ."""
    if len({machine for phrase in phrases for machine in phrase.machines}) < 2:
        return list(phrases)
    return [
        replace(phrase, text=f"{phrase.text} (on the machine {listing(phrase.machines)})")
        if phrase.machines and not phrase.names_machine
        else phrase
        for phrase in phrases
    ]


def number(reference: str, ask: Ask) -> Phrase:
    """Return the text that replaces a `:parity:` role, like "is 1.6× faster".

    `reference` is `benchmark variant metric field [max] [key=value ...]`, or a benchmark followed
    by `date` or `machine`. `ask` returns the report for a query.
    """
    words, query = _parse(reference)
    if len(words) == 2:
        report = _preferred(ask(query))
        return _sourced(report, _origin(report, words[1]), has_figures=False)
    if len(words) not in (4, 5):
        raise UserError(
            "expected benchmark, variant, metric and field, like 'mnist lightning time phrase'."
        )
    if words[3] not in FIELDS:
        raise UserError(unknown("field", words[3], FIELDS))
    if words[4:] and words[4] not in AGGREGATES:
        raise UserError(f"after the field, {unknown('aggregate', words[4], AGGREGATES)}")
    if words[4:] and words[3] not in FIGURES:
        raise UserError(f"{words[3]} has no {words[4]}. Use it with one of: {', '.join(FIGURES)}.")
    report, rows = _rows(words, query, ask)
    if len({row.benchmark.name for row in rows}) > 1:
        raise UserError(f"{words[0]!r} matches several benchmarks. Name one.")
    if rows[1:] and not words[4:]:
        choices = some((case_text(row.values, " ") for row in rows), 12)
        raise UserError(
            f"it matches {len(rows)} cases. Add one of these filters: {choices}. "
            "Or put max, min, range or mean after the field."
        )
    return _sourced(report, _quoted(report, rows, words))


def _sourced(report: Report, phrase: Phrase, has_figures: bool = True) -> Phrase:
    """Return the phrase with the report's rows, machines and problems attached."""
    rows = report.rows if has_figures else []
    judged = [*(row.as_declared for row in rows), *report.binding(report.over_budget)]
    found = [problem for status in report.statuses for problem in problems_of_status(status)]
    found += [*filter(None, map(problem_of_row, judged)), *phrase.problems]
    results = (result for status in report.statuses for result in status.results if result.data)
    machines = tuple(dict.fromkeys(result.machine for result in results if result.machine))
    is_named = phrase.names_machine or bool(report.query.machines)
    return Phrase(phrase.text, phrase.flaw, list(dict.fromkeys(found)), rows, machines, is_named)


def _quoted(report: Report, rows: list[Row], words: list[str]) -> Phrase:
    name, how = words[3], "".join(words[4:])
    if name not in OWN_FIGURES:
        _need_baseline(rows[0])
    over = aggregate(rows, name if name in FIGURES else "difference", how or "max")
    if not over.figures:
        return _without_figure(report, rows, words)
    if name in _IN_WORDS:
        text = _change(over.rows, name, how)
    elif name in FIGURES:
        text = " to ".join(dict.fromkeys(_figure(f, name, report) for f in over.figures))
    else:
        text = _interval(rows[0]) if name == "interval" else _verdict(rows[0])
    certainty = _certainty(over.rows, name, over.figures) if name in FIGURES else ""
    text, marks = text + _notes(report, over.rows, name, certainty), _marks(report, over.rows, name)
    if over.coverage and over.leaves_out_only_skipped:
        text += f" ({over.coverage})"
    else:
        marks = joined(marks, over.coverage)
    return _checked_speedup(Phrase(text, marks), words, over.figures)


def _change(rows: list[Row], name: str, how: str) -> str:
    """Word the rows' change from the baseline, for the field `name` ("change" or "phrase").

    `how` says how to combine several cases: "min", "max", "mean" or "range". "max" takes the change
    that is largest in size, whether it is a gain or a loss.
    """
    (_, least), (_, most) = extremes([mean_row(rows)] if how == "mean" else rows)
    words = least if how == "min" else most
    if name == "change":
        return " to ".join(dict.fromkeys([least.how, most.how])) if how == "range" else words.how
    if how == "range" or {least.kind, most.kind} == {"better", "worse"}:  # Show gain and loss.
        return f"{span(rows).verb} {span(rows).how}"
    return f"{words.verb} {'up to ' * (how == 'max' and words.is_change)}{words.how}"


def _certainty(rows: list[Row], name: str, figures: list[Estimate]) -> str:
    """Return a warning for an uncertain number, like "no clear difference", or else "".

    A number in a sentence is shown without its interval, so words must give the warning.
    """
    if name in OWN_FIGURES:
        return TOO_SMALL if all(row.is_too_small for row in rows) else ""
    if not all(figure.bounded for figure in figures):
        return "no interval"
    no_change = 0 if name == "difference" else 1
    unclear = [figure for figure in figures if not numbers.is_clear(figure, no_change)]
    if name in _IN_WORDS or not unclear or rows[0].metric.is_error:
        return ""
    where = " at one end" if len(unclear) < len(figures) else ""
    if all(figure.is_constant for figure in unclear):
        return f"a difference {TOO_SMALL}{where}" if rows[0].metric.resolution else ""
    return f"no clear difference{where}"


def _notes(report: Report, rows: list[Row], name: str, certainty: str = "") -> str:
    """Return the notes to put in brackets after a quoted number, like its output error.

    These notes only inform the reader. `_marks` gives the reasons to distrust the number.
    """
    shown = {(row.place, row.variant.name) for row in rows}
    broken = dict.fromkeys(
        row.metric.title.replace("(", "").replace(")", "")
        for row in report.over_budget
        if (row.place, row.variant.name) in shown
        if name != "verdict" or row.metric.name != rows[0].metric.name
    )
    budgets = f"over its budget for {listing(list(broken))}" if broken else ""
    notes = joined(certainty, error_note(rows), unchecked_note(rows), budgets)
    return f" ({notes})" if notes else ""


def _checked_speedup(phrase: Phrase, words: list[str], figures: list[Estimate]) -> Phrase:
    """Return the phrase, with a warning added if it quotes a `speedup` that is not a gain.

    The author's sentence presumably says "faster", which would then be untrue.
    """
    if words[3] != "speedup":
        return phrase
    best = max(figures, key=lambda figure: figure.value)
    if best.high >= 1 and not (best.value <= 1 and (words[4:] == ["max"] or not best.bounded)):
        return phrase
    message = (
        f"{' '.join(words)!r} is {numbers.speedup(best).value}, which is no speed-up. "
        "Use the field 'phrase', which says either faster or slower, or fix the code."
    )
    return Phrase(phrase.text, joined(phrase.flaw, "not a speed-up"), [Problem("claim", message)])


def _marks(report: Report, rows: list[Row], name: str) -> str:
    """Return the reasons to distrust a number made from these rows, like "out of date", or ""."""
    dated = [row.staleness for row in rows if row.result.dated]
    across = name not in OWN_FIGURES and any(row.elsewhere for row in rows)
    return joined(
        min(dated) if dated else _flaw(report),
        "across different hardware" if across else "",
        in_doubt(rows),
    )


def _without_figure(report: Report, rows: list[Row], words: list[str]) -> Phrase:
    row, name = rows[0], words[3]
    if any(row.verdict == "invalid" for row in report.rows):
        differ = "outputs differ"
        return Phrase(differ, _flaw(report)) if name == "verdict" else Phrase("?", differ)
    if any(row.comparison for row in rows):
        raise UserError(f"{row.metric.name} has no ratio here. Use the field 'difference'.")
    if row.out_of_memory and name in OWN_FIGURES:  # Running out of memory is the result.
        return Phrase("OOM", row.staleness)
    why = row.reason_and_remedy.removesuffix(".")
    problem = Problem("missing", f"{row.place} has no {' '.join(words[1:])}: {why}.")
    return Phrase("?", "not measured", [problem] if row.result.state == "fresh" else [])


def claim(text: str, reference: str, ask: Ask, example: str = _CLAIM_IN_A_ROLE) -> Phrase:
    """Check that the measurements support the author's `text`, and return it, marked if not.

    `reference` is `benchmark variant metric budget [key=value ...]`. The claim holds if every case
    that matches is within that budget. An error shows `example`, which is a well-formed claim.
    """
    words, query = _parse(reference)
    if len(words) == 5 and re.fullmatch(r"[-+.\d]+", words[3]):  # A budget like "0.3 s".
        words = [*words[:3], " ".join(words[3:])]
    if words[4:] and words[-1] in AGGREGATES:
        raise UserError(f"a claim is about every case that it matches. Remove {words[-1]!r}.")
    if len(words) != 4 or not text.strip():
        raise UserError(
            f"a claim needs text, a benchmark, a variant, a metric and a budget, like {example}."
        )
    budget = Budget.parse(words[3])
    report, rows = _rows(words, query, ask)
    _need_baseline(rows[0])
    found = []
    judged = (row.judged_against(budget) for row in rows)
    against = [row for row in judged if row.verdict != "within" or row.result.dated]
    # A stale or missing record gets a warning of its own, which a pull request may suppress.
    for row in against:
        if row.verdict or row.result.state == "fresh" or row.result.dated:
            message = f"the claim {text!r} is not supported: {row.place}: {_objection(row)}."
            ran = row.verdict or len(against) == len(rows)
            remedy = "Reword the claim, or fix the code." if ran else "Leave it out with a filter."
            found.append(Problem("claim", f"{message} {remedy}"))
    flaw = "not supported by the measurements" if against else _flaw(report)
    return _sourced(report, Phrase(text + _notes(report, rows, "claim"), flaw, found))


def _parse(reference: str) -> tuple[list[str], Query]:
    first_filter = re.search(r'("[^"=]*"|\S+?)\s*=', reference)
    cut = first_filter.start() if first_filter else len(reference)
    words, pairs = reference[:cut].split(), filters(reference[cut:])
    case = tuple((key, value) for key, value in pairs if key != "machine")
    machines = tuple(value for key, value in pairs if key == "machine")
    return words, Query(tuple(words[:1]), case=case, machines=machines)


def _preferred(report: Report) -> Report:
    """Keep only the preferred machine's result for each benchmark, unless the query names machines.

    The preferred machine is the first in `Status.results`.
    """
    if report.query.machines:
        return report
    return replace(report, statuses=[replace(s, results=s.results[:1]) for s in report.statuses])


def _rows(words: list[str], query: Query, ask: Ask) -> tuple[Report, list[Row]]:
    others = tuple(pair for pair in query.case if pair[0] != "against")
    statuses = ask(replace(query, case=others)).statuses if others != query.case else []
    if statuses and not any("against" in status.benchmark.sweep for status in statuses):
        if len(query.case) > len(others) + 1 or not dict(query.case)["against"]:
            raise UserError("against needs the name of one variant to compare with.")
        query = replace(query, case=others, baseline=dict(query.case)["against"])
    query = replace(query, variants=(words[1],), metrics=(words[2],))
    report = _preferred(ask(query))
    if not (rows := [row for row in report.rows if row.variant.name == words[1]]):
        raise UserError(f"no case of {words[1]!r} matches these filters. Remove one.")
    if query.baseline not in ("", rows[0].benchmark.baseline.name):
        raise UserError("an output error is against the declared baseline. Remove against.")
    return report, rows


def _origin(report: Report, what: str) -> Phrase:
    if what not in ORIGINS:
        raise UserError(f"with two words, {unknown('field', what, ORIGINS)}")
    result = report.statuses[0].results[0]
    if origin := result.origin:
        if what == "date" and not origin.date:
            raise UserError("its file has no date. Set 'date' in the declaration.")
        hardware = imported_hardware(result.machine, origin) or "not stated"
        text = str(origin.date) if what == "date" else hardware
    elif record := result.record:
        text = f"{record.created:%Y-%m-%d}" if what == "date" else short_hardware(record)
    else:
        return Phrase("?", "not measured")
    return Phrase(text, _flaw(report), names_machine=what == "machine")


def _interval(row: Row) -> str:
    assert row.difference
    gap, unit = row.difference, row.metric.unit
    texts = numbers.percent(row.ratio) if row.ratio else numbers.difference(gap, unit)
    return texts.ends or (f"exactly {texts.value}" if gap.bounded else "unknown")


def _verdict(row: Row) -> str:
    if row.declared:
        raise UserError("a budget is against the declared baseline. Remove the filter against.")
    if verdict := verdict_text(row):
        return verdict.text
    raise UserError(f"{row.metric.name} has no budget, so no verdict. Declare one.")


def _figure(figure: Estimate, name: str, report: Report) -> str:
    unit = report.rows[0].metric.unit
    if name in OWN_FIGURES:  # Show enough digits to tell it from other variants' figures.
        digits = scale_of(replace(report, query=replace(report.query, variants=())).rows).digits
        scale = numbers.Scale.fitting([figure.value], unit)
        return replace(scale, digits=digits).quantity(figure.value)
    if name == "difference":
        return numbers.difference(figure, unit, report.rows[0].typical or 0).value
    texts = {"speedup": numbers.speedup, "ratio": numbers.times, "percent": numbers.percent}
    return texts[name](figure).value


def _need_baseline(row: Row) -> None:
    if row.is_baseline:
        raise UserError(
            f"{row.variant.name!r} is the baseline, which has only the fields typical and median. "
            "To compare it with another variant, add a filter like against=NAME."
        )


def _objection(row: Row) -> str:
    assert row.budget
    if row.result.dated:
        return f"its result is {row.staleness}, and the code has changed since"
    if not row.comparison or row.elsewhere:
        return row.reason.removesuffix(".")
    if row.doubts and row.verdict != "over":
        doubts = " ".join(map(text_of, row.doubts)).removesuffix(".")
        return f"{plain(comparison(row))}, since it is in doubt. {doubts}"
    return plain(comparison(row, advice=True))


def _flaw(report: Report) -> str:
    """Return the words to show beside a number if any result is stale or failed, or else "".

    A stale result that the declaration's key `dated` excuses does not count.
    """
    results = [result for status in report.statuses for result in status.results]
    if any(result.outdated and not result.dated for result in results):
        return "out of date"
    return "from a run that partly failed" if any(r.state == "failed" for r in results) else ""
