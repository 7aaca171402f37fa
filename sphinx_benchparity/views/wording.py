"""Put a comparison into words: its change, its verdict, and whether the outputs agree.

All sentences, tables, plots and messages word a change with `in_words`.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from ..analysis.intervals import Contrast, Estimate
from ..analysis.verdicts import hides_cost, judge
from ..declaration.keys import Tolerance, widened
from ..model.metrics import ABSOLUTE_ERROR, BUILT_IN, RELATIVE_ERROR, Metric
from ..model.text import joined, listing, some
from ..results.rows import Row, labels_of
from . import numbers
from .document import Text, strong
from .numbers import Written

# From these ratios on, a factor is easier to picture than a percentage.
LARGE_GAIN, LARGE_LOSS = 1.5, 2
TOO_SMALL, UNCLEAR = "too small to measure", "no clear difference"
_Kind = Literal["same", "unclear", "better", "worse"]
_MAY_DIFFER = ("reported", "ignored")


class Worded(NamedTuple):
    """Holds the words that follow a variant's name, like "takes", "4.3%" and "longer"."""

    kind: _Kind
    verb: str
    amount: str
    word: str
    ends: str = ""  # The interval, in the same form as `amount`. Empty for a constant.
    is_factor: bool = False  # Whether `amount` is like "3×", and not a percentage or a difference.

    @property
    def how(self) -> str:
        return f"{self.amount} {self.word}".strip()

    @property
    def is_change(self) -> bool:
        return self.kind in ("better", "worse")


def worded(row: Row, absolute: bool = False) -> Worded:
    """Word the change of a row that has been compared."""
    assert row.comparison
    return in_words(row.comparison.typical, row.metric, absolute)


def in_words(change: Contrast, metric: Metric, absolute: bool = False) -> Worded:
    """Word a change from the baseline, like "takes 4.3% longer" or "is 3× faster".

    Use the difference in place of the ratio if there is no ratio, or if `absolute` is set.
    """
    if metric.is_error:
        return Worded("worse", "is", numbers.quantity(change.difference.value, ""), "")
    # Percentages get no ratio: "2% higher accuracy" would be read as two percentage points.
    ratio = None if absolute or metric.unit == "%" else change.ratio
    estimate, no_change = (ratio, 1) if ratio else (change.difference, 0)
    if estimate == Estimate.exact(no_change):
        if metric.resolution:
            return Worded("unclear", "shows", "", f"a difference {TOO_SMALL}")
        verb, word = ("takes", "the same time") if metric.is_time else ("is", "the same")
        return Worded("same", verb, "", word)
    texts = numbers.percent(ratio) if ratio else numbers.difference(estimate, metric.unit)
    bounded, rises = estimate.bounded, estimate.value > no_change
    if not numbers.is_clear(estimate, no_change) and (bounded or estimate.value == no_change):
        return Worded("unclear", "shows", "", UNCLEAR, texts.ends)
    is_gain = rises == (metric.better == "higher")
    kind: _Kind = "better" if is_gain else "worse"
    verb, word = "is", "higher" if rises else "lower"
    word = ("faster" if is_gain else "slower") if metric.is_speed else word
    factor = ratio and (ratio if rises else ratio.inverse())
    if factor and factor.value >= (LARGE_GAIN if is_gain else LARGE_LOSS):
        texts = numbers.times(factor)
        return Worded(kind, verb, texts.value, word, texts.ends, is_factor=True)
    size, low, high = (text.lstrip("+-") for text in texts)
    texts = Written(size, low, high) if rises else Written(size, high, low)
    if metric.is_time:
        verb, word = "takes", "longer" if rises else "less time"
    return Worded(kind, verb, size, word, texts.ends)


def comparison(row: Row, advice: bool = False, brief: bool = False) -> Text:
    """Word a row's comparison as a sentence with no full stop. A brief one omits the interval."""
    assert row.difference
    label, baseline, metric = row.variant.label, row.benchmark.baseline.label, row.metric
    words, ending = worded(row), _against_budget(row, advice)
    how = strong(words.how)
    if metric.is_error:
        return [f"{label} has a {metric.title} of ", how, ending]
    if note := error_note([row]):
        ending = f", with {note}{ending}"
    if row.below_resolution:
        lead = f"The difference in {metric.title} between {label} and {baseline} is "
        return [lead, strong(TOO_SMALL), f" ({under_resolution(metric)}){ending}"]
    interval = f" (95% interval {words.ends})" if words.ends and not brief else ""
    interval = interval if row.difference.bounded else " (no interval)"
    if words.kind == "unclear":
        if row.ratio and not 1 / LARGE_GAIN < row.ratio.value < LARGE_GAIN:
            interval += ", since the trials vary too much"
        return [f"{label} shows ", how, f" from {baseline} in {metric.title}{interval}{ending}"]
    if words.amount and row.ratio and row.budget and not row.budget.relative and metric.unit != "%":
        size = numbers.difference(row.difference, metric.unit).value.lstrip("+-")
        interval += f", or {size} {'more' if row.difference.value > 0 else 'less'}"
    rest = f" {'as' if words.kind == 'same' else 'than'} {baseline}{interval}{ending}"
    if not metric.is_speed:
        return [f"{label} has ", how, f" {metric.title}{rest}"]
    if metric.title in ("time", BUILT_IN["time"].divided_by(metric.per).title):
        return [f"{label} {words.verb} ", how, f"{metric.per and f' per {metric.per}'}{rest}"]
    return [f"In {metric.title}, {label} {words.verb} ", how, rest]


def extremes(rows: Sequence[Row]) -> list[tuple[Row, Worded]]:
    """Return the rows with the lowest and the highest change, each with its change in words.

    The change that is nearer to zero comes first.
    """
    absolute = not all(row.ratio for row in rows)
    changes = [(row, worded(row, absolute)) for row in rows]

    def size(change: tuple[Row, Worded]) -> float:
        row, words = change
        assert row.difference
        rise = row.difference.value if absolute or not row.ratio else math.log(row.ratio.value)
        return rise * words.is_change

    return sorted((min(changes, key=size), max(changes, key=size)), key=lambda end: abs(size(end)))


def span(rows: Sequence[Row]) -> Worded:
    """Word the range of the rows' changes, like "takes 20% to 60% longer"."""
    (_, least), (_, most) = extremes(rows)
    if not most.is_change:
        return next((words for words in map(worded, rows) if words.kind == "unclear"), most)
    if least.how == most.how:
        return most
    if not least.is_change:
        # "Up to" promises a bound, and a row with no clear difference may lie beyond it.
        if any(worded(row).word == UNCLEAR for row in rows):
            return most._replace(verb="ranges", amount=f"from {UNCLEAR} to {most.amount}")
        return most._replace(amount=f"up to {most.amount}")
    if (least.word, least.is_factor) == (most.word, most.is_factor):
        return most._replace(amount=f"{least.amount} to {most.amount}")
    return most._replace(verb="ranges", amount=f"from {least.how} to {most.amount}")


def under_resolution(metric: Metric) -> str:
    scale = numbers.Scale.fitting([metric.resolution], metric.unit)
    return f"under {replace(scale, digits=2).quantity(metric.resolution)}"


def budget_status(row: Row) -> str:
    """Return the verdict as words that go before "the budget", like "within" or "short of"."""
    if row.verdict == "inconclusive":
        return "inconclusive against"
    asks_for_a_gain = row.budget and (row.budget.factor or row.budget.amount < 0)
    return "short of" if row.verdict == "over" and asks_for_a_gain else str(row.verdict)


def _why_inconclusive(row: Row) -> str:
    assert row.comparison
    assert row.budget
    if row.result.origin and not row.comparison.blocks:
        return "the file has no samples, so there is no interval"
    if not row.comparison.typical.difference.bounded:
        return "there is only one value to compare, so there is no interval"
    if row.budget.factor and not row.ratio:
        return "there is no ratio, since a value is too near zero"
    is_typically_within = judge(replace(row.comparison, of_means=None), row.metric, row.budget)
    if hides_cost(row.comparison, row.metric) or is_typically_within == "within":
        return "some trials cost much more than the typical one"
    return "the interval includes the budget"


def _against_budget(row: Row, advice: bool) -> str:
    if not row.budget or not row.verdict:
        return ""
    is_unsettled = row.verdict == "inconclusive" and not row.doubts  # Doubts are worded elsewhere.
    why = f"since {_why_inconclusive(row)}" if advice and is_unsettled else ""
    return ", " + joined(f"{budget_status(row)} the budget of {row.budget.text}", why)


def error_note(rows: Sequence[Row]) -> str:
    """Return a note like "output error 1.2%", for a variant whose outputs may differ."""
    errors = [row.errors for row in rows if row.errors is not None and not row.metric.is_error]
    if not errors:
        return ""
    name = RELATIVE_ERROR if all(RELATIVE_ERROR in error for error in errors) else ABSOLUTE_ERROR
    if not all(name in error for error in errors):
        return "output error unknown"
    sizes = [error[name] for error in errors]
    texts = [numbers.error(size, name == RELATIVE_ERROR) for size in (min(sizes), max(sizes))]
    kind = "output error" if name == RELATIVE_ERROR else "absolute output error"
    return f"{kind} {'' if texts[0] == texts[1] else 'up to '}{texts[1]}"


def with_error(rows: Sequence[Row]) -> str:
    """Return `error_note` in brackets, to follow a figure in a sentence."""
    return f" ({note})" if (note := error_note(rows)) else ""


def unchecked_note(rows: Sequence[Row]) -> str:
    """Return a note like "outputs not checked", or "" if no variant needs it.

    The summary normally says this, so the note is for a plot, table or number that stands alone.
    """
    compared = [row for row in rows if row.measured and not row.is_baseline]
    unchecked = [row for row in compared if row.outputs in ("unchecked", "ignored", None)]
    if not (unchecked := [row for row in unchecked if row.errors is None]):
        return ""
    labels = labels_of(unchecked)
    whose = f" of {some(labels)}" if len(labels) < len(labels_of(compared)) else ""
    return f"outputs{whose} not checked"


def outputs(rows: Sequence[Row]) -> str:
    """Say whether the variants gave the same outputs as the baseline.

    Outputs that match only within a widened tolerance are not called "the same".
    """
    has_other_baseline = any(row.declared for row in rows)
    rows = [row.as_declared for row in rows]
    ran = [row for row in rows if row.run and row.measured and not row.is_baseline]
    ignored = [row for row in ran if row.outputs == "ignored"]
    compared = [row for row in ran if not row.had_no_reference and row.outputs not in _MAY_DIFFER]
    states = {row.outputs for row in compared}
    sentences = []
    if loose := [row for row in compared if row.needed_tolerance]:
        sentences.append(_within_tolerance(loose, has_other_baseline))
        if states == {"match"} and labels_of(compared) != labels_of(loose):
            sentences.append("The others give the same outputs.")
    elif states == {"match"} and any(row.outputs in _MAY_DIFFER for row in ran):
        labels, baseline = labels_of(compared), compared[0].benchmark.baseline.label
        verb = "give" if labels[1:] else "gives"
        sentences.append(f"{listing(labels)} {verb} the same outputs as {baseline}.")
    elif states == {"match"}:
        sentences.append(_the_same(compared, [row for row in rows if not row.lacks_baseline]))
    if any(row.outputs == "unchecked" and not row.needed_tolerance for row in compared):
        is_all = len(states) == 1
        sentences.append("Outputs were not checked." if is_all else "Not all outputs were checked.")
    if ignored:
        whose = f"The outputs of {listing(labels_of(ignored))}" if compared else "Outputs"
        sentences.append(f"{whose} are not compared.")
    if absent := [row.benchmark.baseline.label for row in ran if row.had_no_reference]:
        sentences.append(f"Where {absent[0]} did not run, outputs are unchecked.")
    return " ".join(sentences)


def _the_same(compared: Sequence[Row], rows: Sequence[Row]) -> str:
    keys = [row.run.compared for row in compared if row.run]
    named = keys[0] if keys.count(keys[0]) == len(keys) and 0 < len(keys[0]) <= 3 else ["outputs"]
    complete = all(row.observations or not row.run or row.run.status == "measured" for row in rows)
    two = len({row.variant.name for row in rows if row.observations}) == 2
    who = "Those that ran" if not complete else "Both" if two else "All"
    return f"{who} give the same {listing(named)}."


def _within_tolerance(rows: Sequence[Row], names_baseline: bool) -> str:
    used = (widened(row.benchmark.tolerance_for(row.variant, row.values)) for row in rows)
    stated = (_stated(*item) for tolerances in used for item in tolerances.items())
    tolerance = " or ".join(dict.fromkeys(stated)) or "an earlier tolerance"
    whose = f" those of {rows[0].benchmark.baseline.label}" * names_baseline
    text = f"The outputs of {listing(labels_of(rows))} match{whose} within {tolerance}"
    largest = [row.run.largest_difference for row in rows if row.run]
    if None in largest:
        return f"{text}."
    size = numbers.exact(float(f"{max(filter(None, largest)):.2g}"))
    return f"{text}, and the largest difference is {size}."


def _stated(key: str, tolerance: Tolerance) -> str:
    given, default = vars(tolerance), vars(Tolerance())
    changed = [name for name in ("rtol", "atol") if given[name] != default[name]]
    values = (f"{name} = {numbers.exact(given[name])}" for name in changed or ["rtol"])
    return " and ".join(values) + (f" for {key}" if key else "")
