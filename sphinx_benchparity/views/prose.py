"""Numbers and claims inside a sentence."""

import re
from collections.abc import Callable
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
from .outputs import error_note, unchecked_note
from .provenance import imported_hardware, short_hardware
from .tables.cells import scale_of_figures, verdict_text
from .wording import TOO_SMALL, comparison, extremes

FIELDS = (*FIGURES, "interval", "verdict")
ORIGINS = ("date", "machine")

Ask = Callable[[Query], Report]


@dataclass(frozen=True)
class Phrase:
    text: str
    flaw: str = ""  # Shown beside the text, whichever warnings are suppressed.
    problems: list[Problem] = field(default_factory=list)


def number(reference: str, ask: Ask) -> Phrase:
    """For `benchmark variant metric field [max] [key=value ...]`, or `benchmark date|machine`."""
    words, query = _parse(reference)
    if len(words) == 2:
        return _origin(_preferred(ask(query), query), words[1])
    if len(words) not in (4, 5):
        raise UserError(
            "expected benchmark, variant, metric and field, like 'mnist lightning time change'."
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
    if words[4:]:
        return _over_cases(report, rows, words)
    if len(rows) > 1:
        choices = some((case_text(row.values, " ") for row in rows), 12)
        raise UserError(
            f"it matches {len(rows)} cases. Add one of these filters: {choices}. "
            "Or put max, min, range or mean after the field."
        )
    row, found, name = rows[0], _problems(report, rows), words[3]
    if row.verdict == "invalid":
        if name == "verdict":
            return Phrase("outputs differ", _flaw(report), found)
        return Phrase("?", "outputs differ", found)
    text = _own_figure(row, name, query, ask) if name in OWN_FIGURES else _field(row, name)
    if not text:
        return _unmeasured(row, words, found)
    figures = [figure] if name in FIGURES and (figure := FIGURES[name](row)) else []
    notes = _notes(report, rows, name, _certainty(rows, name, figures))
    return _checked(Phrase(text + notes, _marks(report, rows, name), found), words, figures)


def _over_cases(report: Report, rows: list[Row], words: list[str]) -> Phrase:
    name, how = words[3:]
    if name not in OWN_FIGURES:
        _need_baseline(rows[0])
    over, found = aggregate(rows, name, how), _problems(report, rows)
    if over.figures:
        figures = (_figure(each, name, over.rows[0].metric.unit) for each in over.figures)
        texts = _changes(over.rows, how) if name == "change" else figures
        text, marks = " to ".join(dict.fromkeys(texts)), _marks(report, over.rows, name)
        text += _notes(report, over.rows, name, _certainty(over.rows, name, over.figures))
        if over.coverage and over.leaves_out_only_skipped:
            text += f" ({over.coverage})"
        else:
            marks = joined(marks, over.coverage)
        return _checked(Phrase(text, marks, found), words, over.figures)
    if any(row.verdict == "invalid" for row in rows):
        return Phrase("?", "outputs differ", found)
    if any(row.comparison for row in rows):
        raise _no_ratio(rows[0])
    return _unmeasured(rows[0], words, found)


def _changes(rows: list[Row], how: str) -> list[str]:
    """`max` is the largest change, whether that is a gain or a loss."""
    smallest, largest = (
        words.how for _, words in extremes([mean_row(rows)] if how == "mean" else rows)
    )
    return {"min": [smallest], "range": [smallest, largest]}.get(how, [largest])


def _certainty(rows: list[Row], name: str, figures: list[Estimate]) -> str:
    """What a table's intervals would tell of these figures."""
    if name in OWN_FIGURES:
        return TOO_SMALL if all(row.is_too_small for row in rows) else ""
    if not all(figure.bounded for figure in figures):
        return "no interval"
    no_change = 0 if name == "difference" else 1
    unclear = [figure for figure in figures if not numbers.is_clear(figure, no_change)]
    if all(row.change == "unclear" for row in rows) and len(figures) == len(rows):
        unclear = figures  # By the ratio, which a table goes by.
    if name == "change" or not unclear or rows[0].metric.is_error:
        return ""
    where = " at one end" if len(unclear) < len(figures) else ""
    if all(figure.is_constant for figure in unclear):
        return f"a difference {TOO_SMALL}{where}" if rows[0].metric.resolution else ""
    return f"no clear difference{where}"


def _notes(report: Report, rows: list[Row], name: str, certainty: str = "") -> str:
    """What is no flaw in the figure, but stands beside it on a page."""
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


def _checked(phrase: Phrase, words: list[str], figures: list[Estimate]) -> Phrase:
    """A sentence with a speed-up in it says "faster"."""
    if words[3] != "speedup":
        return phrase
    best = max(figures, key=lambda figure: figure.value)
    if best.high >= 1 and not (best.value <= 1 and (words[4:] == ["max"] or not best.bounded)):
        return phrase
    told = (
        f"{' '.join(words)!r} is {numbers.speedup(best)[0]}, which is no speed-up. "
        "Use the field 'change', which says either faster or slower, or fix the code."
    )
    flaw = joined(phrase.flaw, "not a speed-up")
    return Phrase(phrase.text, flaw, [*phrase.problems, Problem("claim", told)])


def _marks(report: Report, rows: list[Row], name: str) -> str:
    """What a reader must know of a figure that is made from these rows."""
    dated = [row.staleness for row in rows if row.result.dated]
    across = name not in OWN_FIGURES and any(row.elsewhere for row in rows)
    return joined(
        min(dated) if dated else _flaw(report),
        "across different hardware" if across else "",
        in_doubt(rows),
    )


def _unmeasured(row: Row, words: list[str], found: list[Problem]) -> Phrase:
    if row.out_of_memory and words[3] in OWN_FIGURES:  # That is the result.
        return Phrase("OOM", row.staleness, found)
    if row.result.state == "fresh":
        told = f"{row.place} has no {' '.join(words[1:])}: {row.reason.removesuffix('.')}."
        found = [*found, Problem("missing", told)]
    return Phrase("?", "not measured", found)


def claim(text: str, reference: str, ask: Ask) -> Phrase:
    """For `benchmark variant metric budget [key=value ...]`."""
    words, query = _parse(reference)
    if len(words) == 5 and re.fullmatch(r"[-+.\d]+", words[3]):  # "0.3 s", as in a declaration.
        words = [*words[:3], " ".join(words[3:])]
    if words[4:] and words[-1] in AGGREGATES:
        raise UserError(f"a claim is about every case that it matches. Remove {words[-1]!r}.")
    if len(words) != 4 or not text:
        raise UserError(
            "expected text, then benchmark, variant, metric and budget in angle brackets, "
            "like 'under 5% <mnist lightning time 5%>'."
        )
    budget = Budget.parse(words[3])
    report, rows = _rows(words, query, ask)
    _need_baseline(rows[0])
    found = _problems(report, rows)
    judged = (row.judged_against(budget) for row in rows)
    against = [row for row in judged if row.verdict != "within" or row.result.dated]
    # What a stale or missing record lacks is its own warning, which a pull request may suppress.
    for row in against:
        if row.verdict or row.result.state == "fresh" or row.result.dated:
            message = f"the claim {text!r} is not supported: {row.place}: {_objection(row)}."
            ran = row.verdict or len(against) == len(rows)
            remedy = "Reword the claim, or fix the code." if ran else "Leave it out with a filter."
            found.append(Problem("claim", f"{message} {remedy}"))
    flaw = "not supported by the measurements" if against else _flaw(report)
    return Phrase(text + _notes(report, rows, "claim"), flaw, found)


def _parse(reference: str) -> tuple[list[str], Query]:
    first_filter = re.search(r'("[^"=]*"|\S+?)\s*=', reference)
    cut = first_filter.start() if first_filter else len(reference)
    words, pairs = reference[:cut].split(), filters(reference[cut:])
    case = tuple((key, value) for key, value in pairs if key != "machine")
    machines = tuple(value for key, value in pairs if key == "machine")
    return words, Query(tuple(words[:1]), case=case, machines=machines)


def _preferred(report: Report, query: Query) -> Report:
    """Prose speaks of one machine: the one asked for, or the first that is published."""
    if query.machines:
        return report
    return replace(report, statuses=[replace(s, results=s.results[:1]) for s in report.statuses])


def _rows(words: list[str], query: Query, ask: Ask) -> tuple[Report, list[Row]]:
    query = replace(query, variants=(words[1],), metrics=(words[2],))
    report = _preferred(ask(query), query)
    if not (rows := [row for row in report.rows if row.variant.name == words[1]]):
        raise UserError(f"no case of {words[1]!r} matches these filters. Remove one.")
    return report, rows


def _origin(report: Report, what: str) -> Phrase:
    if what not in ORIGINS:
        raise UserError(f"with two words, {unknown('field', what, ORIGINS)}")
    result, found = report.statuses[0].results[0], _problems(report, [])
    if origin := result.origin:
        if what == "date" and not origin.date:
            raise UserError("its file has no date. Set 'date' in the declaration.")
        text = str(origin.date) if what == "date" else imported_hardware(result.machine, origin)
    elif record := result.record:
        text = f"{record.created:%Y-%m-%d}" if what == "date" else short_hardware(record)
    else:
        return Phrase("?", "not measured", found)
    return Phrase(text, _flaw(report), found)


def _own_figure(row: Row, name: str, query: Query, ask: Ask) -> str | None:
    """With the digits that tell it from the other variants' figures."""
    if not (figure := FIGURES[name](row)):
        return None
    every = _preferred(ask(replace(query, metrics=(row.metric.name,))), query).rows
    scale = numbers.Scale.fitting([figure.value], row.metric.unit)
    return replace(scale, digits=scale_of_figures(every).digits).quantity(figure.value)


def _field(row: Row, name: str) -> str | None:
    _need_baseline(row)
    if not row.difference:
        return None
    if name == "interval":
        unit = row.metric.unit
        texts = (
            numbers.percent(row.ratio) if row.ratio else numbers.difference(row.difference, unit)
        )
        ends = numbers.ends(texts, row.difference)
        return ends or (f"exactly {texts[0]}" if row.difference.bounded else "unknown")
    if name == "change":
        return _changes([row], "max")[0]
    if name == "verdict":
        if verdict := verdict_text(row):
            return verdict.text
        raise UserError(f"{row.metric.name} has no budget, so no verdict. Declare one.")
    if not (figure := FIGURES[name](row)):
        raise _no_ratio(row)
    return _figure(figure, name, row.metric.unit)


def _figure(figure: Estimate, name: str, unit: str) -> str:
    if name in OWN_FIGURES:
        return numbers.quantity(figure.value, unit)
    if name == "difference":
        return numbers.difference(figure, unit)[0]
    texts = {"speedup": numbers.speedup, "ratio": numbers.times, "percent": numbers.percent}
    return texts[name](figure)[0]


def _no_ratio(row: Row) -> UserError:
    return UserError(f"{row.metric.name} has no ratio here. Use the field 'difference'.")


def _need_baseline(row: Row) -> None:
    if row.is_baseline:
        raise UserError(
            f"{row.variant.name!r} is the baseline, which has only the fields typical and median."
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


def _problems(report: Report, rows: list[Row]) -> list[Problem]:
    found = [problem for status in report.statuses for problem in problems_of_status(status)]
    rows = [*rows, *report.binding(report.over_budget)]
    return list(dict.fromkeys(found + [each for row in rows if (each := problem_of_row(row))]))


def _flaw(report: Report) -> str:
    results = [result for status in report.statuses for result in status.results]
    if any(result.outdated and not result.dated for result in results):
        return "out of date"
    return "from a run that partly failed" if any(r.state == "failed" for r in results) else ""
