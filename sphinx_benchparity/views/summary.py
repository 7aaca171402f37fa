"""Sum up a result in words, starting with a sentence or two on how the variants compare."""

import math
from collections.abc import Callable, Iterator, Sequence

from ..model.text import capitalized, counted, joined, listing
from ..results.ranking import lines_of, winner
from ..results.rows import Row, by_metric, by_variant, grouped, in_doubt, machine_of, varies
from . import numbers, wording
from .document import Block, Paragraph, Styled, Text, separated, strong
from .places import MOST_NAMED, Places
from .tables.cells import scale_of
from .wording import error_note, outputs

_MOST_RIVALS = 4  # The most compared variants that a sentence names one by one.
_ORDER = ("over", "inconclusive", "within")  # Verdicts, worst first.
_ALIKE = 1e-6


def summarise(rows: Sequence[Row], advice: bool) -> Iterator[Block]:
    """Yield a paragraph that sums up the results on each machine."""
    for machine, group in grouped(rows, machine_of).items():
        first, *others = without_echoes(group)
        texts: list[Text] = []
        on_machine = f"on {machine}" if varies(rows, machine_of) else ""
        for part in (first, *others):  # In a scorecard, only some benchmarks may have a metric.
            words, where = answer(part, advice, brief=part is not first), Places(group).where(part)
            where = joined(on_machine if part is first else "", where if words else "")
            texts.append([f"{capitalized(where)}: " if where else "", *words])
        texts.append([staleness(group)])
        absent = dict.fromkeys(why for part in (first, *others) for why in absences(part, advice))
        if text := separated(" ", [*texts, *([why] for why in absent), [outputs(group)]]):
            yield Paragraph(text)


def answer(rows: Sequence[Row], advice: bool = False, brief: bool = False) -> Text:
    """Sum up one metric on one machine. A brief answer omits the winner, cases and interval."""
    if all(row.benchmark.has_one_variant or row.is_baseline for row in rows):
        return _alone(rows)
    if not (compared := [row for row in rows if row.comparison]):
        return []
    footprint = _footprint(compared)
    if len(Places(rows)) == len(compared) == 1:
        text = wording.comparison(compared[0], advice, brief)
        return [*text, _doubt(compared), ".", footprint]
    budgets = _budgets(compared)
    lead = [] if brief or budgets else leaders(rows)
    changes = _changes(rows, with_cases=not brief and len(lead) + 2 <= MOST_NAMED)
    return [*separated(" ", [in_a_series(lead), changes, [budgets]]), footprint]


def leaders(rows: Sequence[Row]) -> list[Text]:
    """Return a clause for each variant that clearly wins a case, like "Counter is fastest".

    Return [] if fewer than half the cases have a clear winner, or if there are too many winners.
    """
    lines, metric = lines_of(rows), rows[0].metric
    winners = list(filter(None, map(winner, lines)))
    won = grouped(winners, lambda row: row.variant.label)
    if 2 * len(winners) < len(lines) or len(won) > MOST_NAMED or metric.is_error:
        return []
    best = f" has the {'lowest' if metric.better == 'lower' else 'highest'} {metric.title}"
    best = " is fastest" if metric.is_speed else best
    return [
        [strong(label), "" if index else best, f" {_where(wins, rows)}" if lines[1:] else ""]
        for index, (label, wins) in enumerate(won.items())
    ]


def staleness(rows: Sequence[Row]) -> str:
    marks = [row.staleness for row in rows if row.comparable]
    return f"{'This' if all(marks) else 'Some of this'} is {max(marks)}." if any(marks) else ""


def absences(rows: Sequence[Row], advice: bool = False) -> Iterator[str]:
    """Say why variants have no result for one metric on one machine."""
    if not any(row.measured for row in rows):
        yield unmeasured(rows, advice)
        return
    for part in by_variant(row for row in rows if row.result.data).values():
        row, label, places = part[0], part[0].variant.label, Places(part)
        if count := sum(r.out_of_memory for r in part):
            where = f" in {counted(count, places.noun)}" if part[1:] else ""
            yield f"{label} runs out of memory{where}."
        elif wrong := [r for r in part if r.verdict == "invalid"]:
            where = f" {places.share(wrong)}" if part[1:] else ""
            baseline = row.as_declared.benchmark.baseline.label
            yield f"{label} gives different outputs from {baseline}{where}."
        elif not row.is_baseline and not any(
            r.comparison or r.baseline_out_of_memory for r in part
        ):
            what = "" if row.has_failed or row.lacks_baseline else f" for {row.metric.title}"
            yield f"{label} has no result{what}: {row.brief_reason}."


def unmeasured(rows: Sequence[Row], advice: bool = False) -> str:
    """Say why a record has no figure at all for one metric."""
    reasons = dict.fromkeys(row.brief_reason for row in rows if row.run and row.reason)
    remedies = dict.fromkeys(f" {row.remedy}." for row in rows if advice and row.remedy)
    lead = f"{capitalized(rows[0].metric.title)} was not measured"
    return f"{lead}: {'; '.join(reasons)}.{''.join(remedies)}" if reasons else ""


def without_echoes(rows: Sequence[Row]) -> list[list[Row]]:
    """Group the rows by metric, leaving out any metric that would only repeat an earlier metric.

    For example, steps per second shows the same speed-up as time.
    """
    kept: list[list[Row]] = []
    for group in by_metric(rows):
        if not any(len(group) == len(other) and all(map(_echoes, group, other)) for other in kept):
            kept.append(group)
    return kept


def _echoes(row: Row, other: Row) -> bool:
    if row.metric.meter != other.metric.meter:
        return False
    if row.as_declared.budget or row.doubts != other.doubts or row.measured != other.measured:
        return False
    if row.speedup and other.speedup:
        return math.isclose(row.speedup.value, other.speedup.value, rel_tol=_ALIKE)
    return not row.comparison and not other.comparison


def _alone(rows: Sequence[Row]) -> Text:
    """State a variant's figure, or its range over the cases, when there is nothing to compare."""
    if not (measured := sorted((r for r in rows if r.measured), key=lambda r: r.typical or 0)):
        return []
    least, most, places = measured[0], measured[-1], Places(rows)
    low, high = (scale_of([row]).quantity(row.typical or 0) for row in (least, most))
    lead = f"The {'mean' if least.metric.by_mean else 'median'} {least.metric.title}"
    text: Text
    if all(row.is_too_small for row in measured):
        under = f" ({wording.under_resolution(least.metric)})"
        text = [f"The {least.metric.title} is ", strong(wording.TOO_SMALL), under]
    elif len(rows) == 1:
        ends = numbers.written(least.level, scale_of(rows).number).ends if least.level else ""
        text = [f"{lead} is ", strong(low), ends and f" (95% interval {ends})"]
    elif low == high:
        text = [f"{lead} is ", strong(low), f" {places.share(measured)}"]
    else:
        start: Text = [f"{lead} ranges from ", strong(low), f" {places.of(least)} to "]
        text = [*start, strong(high), f" {places.of(most)}"]
    return [*text, _doubt(measured), "."]


def _changes(rows: Sequence[Row], with_cases: bool) -> Text:
    """Say in one sentence how each variant differs from the baseline."""
    rivals = grouped((row for row in rows if not row.is_baseline), lambda row: row.variant.label)
    rivals = {label: part for label, part in rivals.items() if any(row.comparison for row in part)}
    compared = [row for part in rivals.values() for row in part if row.comparison]
    metric, baseline = compared[0].metric, compared[0].benchmark.baseline.label
    if varies(compared, lambda row: row.benchmark.baseline.label):
        baseline = "each baseline"
    in_metric = f" in {metric.title}" if metric.is_speed and metric.name != "time" else ""
    lead, every = f"Compared with {baseline}{in_metric}, ", Places(compared)
    clauses: list[Text] = []
    if len(rivals) > _MOST_RIVALS:
        rivals = {f"each of the {len(rivals)} others": compared}
        if ends := _ends(compared, lambda row: f"for {row.variant.label} {every.of(row)}".strip()):
            subject = "the change" if metric.is_speed else metric.title
            return [f"{lead}{subject} ", *ends, *_notes(compared), "."]
    for label, part in rivals.items():
        places, known = Places(part), [row for row in part if row.comparison]
        words = wording.span(known)
        text: Text = [f"{words.verb} ", strong(words.how)]
        if with_cases and len(rivals) == 1 and len(places) > 1:
            always = f" in {'every' if words.kind != 'unclear' else 'any'} {places.noun}"
            text = _ends(known, places.of) or [*text, always * (known == part)]
        whose = "" if metric.is_speed else "that of " if clauses else f"the {metric.title} of "
        share = f"compared {places.share(known)}" * (len(known) < len(part))
        clauses.append([f"{whose}{label} ", *text, *_notes(known, share)])
    return [lead, *in_a_series(clauses)]


def _ends(rows: Sequence[Row], where: Callable[[Row], str]) -> Text:
    """Word the range of the rows' changes, as "ranges from X at n=1 to Y at n=9".

    `where` names the case or variant of a row. Return [] if the ends read the same, or if no change
    is clear.
    """
    (near, least), (far, most) = wording.extremes(rows)
    start: Text = ["ranges from ", strong(least.how), f" {where(near)} to "]
    differ = least.how != most.how and most.is_change
    return [*start, strong(most.how), f" {where(far)}"] if differ else []


def _where(won: Sequence[Row], rows: Sequence[Row]) -> str:
    """Say in which cases a variant wins, like "up to n=100" or "in 5 of 12 cases".

    `won` has the variant's rows from the cases that it wins.
    """
    places = Places(rows)
    for key in won[0].values if 1 < len(won) < len(places) else ():
        sizes = {row.place: row.values.get(key) for row in rows}
        if len({size for size in sizes.values() if type(size) in (int, float)}) == len(sizes):
            wins, ordered = sorted(won, key=lambda row: row.values[key]), sorted(sizes.values())  # type: ignore[type-var]
            if wins[-1].values[key] == ordered[len(wins) - 1]:
                return f"up to {places.name(wins[-1])}"
            if wins[0].values[key] == ordered[-len(wins)]:
                return f"from {places.name(wins[0])} on"
    return places.where(won, most_named=1) or places.share(won)


def _budgets(rows: Sequence[Row]) -> str:
    """Say whether each variant is within its budget, going by its worst case.

    Variants with the same verdict share a clause.
    """
    alike: dict[str, list[str]] = {}
    for cases in by_variant(rows).values():
        if judged := sorted((r for r in cases if r.verdict), key=lambda r: _ORDER.index(r.verdict)):
            worst = [row for row in judged if row.verdict == judged[0].verdict]
            amounts = {row.budget.text for row in worst if row.budget}
            budget = "the budget" if len(amounts) > 1 else f"the budget of {min(amounts)}"
            where = f" {Places(cases).share(worst)}" if len(worst) < len(cases) else ""
            text = f"{wording.budget_status(worst[0])} {budget}{where}"
            alike.setdefault(text, []).append(cases[0].variant.label)
    clauses = [f"{listing(who)} {'are' if who[1:] else 'is'} {text}" for text, who in alike.items()]
    return f"{'; '.join(clauses)}." if clauses else ""


def _footprint(rows: Sequence[Row]) -> str:
    """Return a sentence on the difference in footprints, if peak memory alone would mislead.

    Peak memory is counted from the start of a trial, so it leaves out the memory of imports.
    """
    gaps = [(row.footprint_gap.value, row.variant.label) for row in rows if row.footprint_gap]
    if not gaps:
        return ""
    gap, label = max(gaps, key=lambda pair: abs(pair[0]))
    size = f"{'up to ' * (len(gaps) > 1)}{numbers.quantity(abs(gap), 'B')}"
    besides = "CUDA's context" if rows[0].metric.on_gpu else "imports"
    return (
        f" But the footprint of {label}, which includes {besides} and cached data, is {size} "
        f"{'larger' if gap > 0 else 'smaller'}."
    )


def _notes(rows: Sequence[Row], share: str = "") -> Text:
    has_intervals = all(row.difference and row.difference.bounded for row in rows)
    notes = joined(share, "" if has_intervals else "no interval", error_note(rows))
    return [notes and f" ({notes})", _doubt(rows)]


def _doubt(rows: Sequence[Row]) -> str | Styled:
    return Styled(f" ({mark})", "doubtful") if (mark := in_doubt(rows)) else ""


def in_a_series(clauses: Sequence[Text]) -> Text:
    """Make a sentence of clauses, with "and" before the last."""
    series = separated(", and ", [separated(", ", clauses[:-1]), *clauses[-1:]])
    return [*series, "."] if series else []
