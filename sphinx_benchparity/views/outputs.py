"""Say in words whether the variants gave the same outputs."""

from collections.abc import Sequence

from ..declaration.keys import Tolerance, widened
from ..model.metrics import ABSOLUTE_ERROR, RELATIVE_ERROR
from ..model.text import listing, some
from ..results.rows import Row, labels_of
from . import numbers

_MAY_DIFFER = ("reported", "ignored")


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
    """Return a note like "outputs not checked", for a figure that is shown without the summary."""
    compared = [row for row in rows if row.measured and not row.is_baseline]
    unchecked = [row for row in compared if row.outputs in ("unchecked", "ignored", None)]
    if not (unchecked := [row for row in unchecked if row.errors is None]):
        return ""
    labels = labels_of(unchecked)
    whose = f" of {some(labels)}" if len(labels) < len(labels_of(compared)) else ""
    return f"outputs{whose} not checked"


def outputs(rows: Sequence[Row]) -> str:
    """Say how the outputs agree. They are "the same" only within the default tolerance."""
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
