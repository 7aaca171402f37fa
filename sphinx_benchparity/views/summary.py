"""The result in words: a sentence for each metric, with the first one answering the question."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..model.text import capitalized, counted, listing, sentence
from ..results.rows import Row, case_of, grouped, in_doubt, machine_of, varies
from . import numbers, wording
from .document import Block, Paragraph, Styled, Text, plain, separated, strong
from .leaders import leaders
from .outputs import outputs, with_error
from .places import Places

_PLURALS = {"takes": "take", "is": "are", "shows": "show", "ranges": "range"}
_ALIKE = 1e-6


def summarise(rows: Sequence[Row], advice: bool) -> Iterator[Block]:
    told = []
    for machine, own in grouped(rows, machine_of).items():
        first_metric = [row for row in own if row.metric.name == own[0].metric.name]
        if text := separated(" ", [leaders(first_metric), *sentences(own, advice), [outputs(own)]]):
            told.append([f"On {machine}: ", *text] if varies(rows, machine_of) else text)
    return map(Paragraph, told)


def sentences(rows: Sequence[Row], advice: bool = False, only_results: bool = False) -> list[Text]:
    """For one machine. Only a first sentence about one variant has its interval."""
    told: list[Text] = []
    missing: list[Text] = []
    with_errors: set[str] = set()  # The variants whose output error has been told.
    for of_metric in _without_echoes(rows):
        of_metric = [
            replace(r, errors=None) if r.variant.name in with_errors else r for r in of_metric
        ]
        with_errors |= {row.variant.name for row in of_metric if row.comparison and row.errors}
        if not any(row.measured for row in of_metric):
            missing.append([unmeasured(of_metric)])
            continue
        if rows[0].benchmark.has_one_variant:
            told.append(_alone(of_metric))
        compared = []
        for own in (own for own in _by_variant(of_metric) if own[0].result.data):
            if why := _without_result(own):
                missing.append(why)
            else:
                compared.append(own)
        if compared and of_metric[0].metric.is_error:
            told.append(_errors(compared))
        elif len(compared) == 1:
            told.append(_one_variant(compared[0], advice, brief=bool(told)))
        elif compared:
            told.append(_several_variants(compared, is_first=not told))
    if only_results:
        missing = [text for text in missing if not plain(text).endswith(" failed.")]
    stale = max((row.staleness for row in rows if row.comparable), default="")
    ending = [[f"This is {stale}."]] if stale and told else []
    return [*told, *ending, *{plain(text): text for text in missing if plain(text)}.values()]


def sentence_for_each_variant(rows: Sequence[Row]) -> Iterator[Text]:
    """With its interval and advice, for a terminal that shows no table."""
    if not any(row.measured for row in rows):
        yield [unmeasured(rows)]
        return
    if rows[0].benchmark.has_one_variant:
        yield _alone(rows)
    for own in _by_variant(rows):
        yield _without_result(own) or _one_variant(own, advice=True, brief=False)


def unmeasured(rows: Sequence[Row]) -> str:
    """Why a record has no figure at all for one metric."""
    reasons = dict.fromkeys(row.brief_reason for row in rows if row.run and row.reason)
    title = capitalized(rows[0].metric.title)
    return f"{title} was not measured: {'; '.join(reasons)}." if reasons else ""


def echoes(rows: Sequence[Row], earlier: Sequence[Row]) -> bool:
    """Whether one metric's rows add no more than a unit to another's, as a rate does to a time."""
    metrics = rows[0].metric, earlier[0].metric
    if metrics[0].meter != metrics[1].meter or not any(metric.rate_of for metric in metrics):
        return False
    return len(rows) == len(earlier) and all(map(_same_gain, rows, earlier))


def _same_gain(row: Row, other: Row) -> bool:
    if row.budget or row.doubts != other.doubts or row.measured != other.measured:
        return False
    if row.speedup and other.speedup:
        return math.isclose(row.speedup.value, other.speedup.value, rel_tol=_ALIKE)
    return not row.comparison and not other.comparison


def _without_echoes(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """By metric. A time and its rates have one speed-up, which is told once."""
    told: list[list[Row]] = []
    for own in grouped(rows, lambda row: row.metric.name).values():
        if not any(echoes(own, earlier) for earlier in told):
            told.append(own)
            yield own


def _by_variant(rows: Sequence[Row]) -> list[list[Row]]:
    others = (row for row in rows if not row.is_baseline)
    return list(grouped(others, lambda row: row.variant.name).values())


def _without_result(rows: Sequence[Row]) -> Text:
    """Why one variant has no comparison to tell of. Empty if it has one."""
    label, baseline = rows[0].variant.label, rows[0].benchmark.baseline.label
    if wrong := [row for row in rows if row.verdict == "invalid"]:
        where = f" at {Places(rows).covering(wrong) or 'every case'}" if len(rows) > 1 else ""
        return [f"{label} gives ", strong("different outputs"), f" from {baseline}{where}."]
    if any(row.comparison for row in rows):
        return []
    if out_of_memory := _out_of_memory(rows):
        return [f"{label} cannot be compared with {baseline}.", *out_of_memory]
    if "failed" in rows[0].brief_reason and rows[0].brief_reason != rows[0].reason:
        return [f"{label} has no result: {rows[0].brief_reason}."]
    return [f"{label} has no result for {rows[0].metric.title}: {rows[0].brief_reason}."]


def _alone(rows: Sequence[Row]) -> Text:
    """For a benchmark with one variant, which has only its own figures."""
    measured = sorted((row for row in rows if row.measured), key=lambda row: row.typical or 0)
    least, most = measured[0], measured[-1]
    low, high = (numbers.quantity(row.typical or 0, row.metric.unit) for row in (least, most))
    lead = f"The {'mean' if least.metric.by_mean else 'median'} {least.metric.title}"
    doubt = in_doubt(measured)
    text: Text
    if all(row.is_too_small for row in measured):
        under = f" ({wording.under_resolution(least.metric)})."
        text = [f"The {least.metric.title} is ", strong(wording.TOO_SMALL), under]
    elif len(rows) == 1:
        scale = numbers.Scale.fitting([least.typical or 0], least.metric.unit)
        ends = numbers.level_ends(least.level, scale)
        text = [f"{lead} is ", strong(low), f" (95% interval {ends})." if ends else "."]
    elif low == high:
        where = Places(rows).covering(measured)
        text = [f"{lead} is ", strong(low), f" at {where}." if where else " in every case."]
    else:
        start: Text = [f"{lead} ranges from ", strong(low), f" at {case_of(least)}"]
        text = [*start, " to ", strong(high), f" at {case_of(most)}."]
    return [Styled(sentence(doubt), "doubtful"), " ", *text] if doubt else text


def _errors(variants: Sequence[Sequence[Row]]) -> Text:
    told = []
    for rows in variants:
        sizes = sorted(row.typical or 0 for row in rows if row.comparison)
        least, most = (numbers.quantity(size, "") for size in (sizes[0], sizes[-1]))
        told.append(f"{'' if least == most else 'up to '}{most} for {rows[0].variant.label}")
    return [f"The {variants[0][0].metric.title} is {listing(told)}.", _budgets(variants)]


def _one_variant(rows: Sequence[Row], advice: bool, brief: bool) -> Text:
    compared = [row for row in rows if row.comparison]
    if len(compared) == 1:
        text = [*wording.comparison(compared[0], advice, brief), "."]
    else:
        verb, how = _predicate(compared, with_cases=True)
        budget = _against_budget(compared)
        lead, how = _against(rows[0], verb, how)
        subject = f"{lead}, {rows[0].variant.label} {verb} "
        text = [subject, *how, with_error(compared), f". It is {budget}." if budget else "."]
    text += _footprint(compared, "its footprint")
    if len(compared) < len(rows):
        covered = f"{len(compared)} of {len(rows)} cases" if compared[1:] else case_of(compared[0])
        text += [f" That covers only {covered}.", *_out_of_memory(rows)]
    doubt = in_doubt(compared)
    return [Styled(sentence(doubt), "doubtful"), " ", *text] if doubt else text


def _several_variants(variants: Sequence[Sequence[Row]], is_first: bool) -> Text:
    """Variants of which the same is true are named together."""
    alike: dict[tuple[str | Styled, ...], list[str]] = {}
    for rows in variants:
        compared = [row for row in rows if row.comparison]
        verb, how = _predicate(compared, with_cases=False)
        text: Text = [*how, with_error(compared)]
        if len(compared) < len(rows):
            text = [*text, f" (compared in only {len(compared)} of {len(rows)} cases)"]
        if doubt := in_doubt(compared):
            text = [*text, " ", Styled(f"({doubt})", "doubtful")]
        alike.setdefault((verb, *text), []).append(rows[0].variant.label)
    told: list[str | Styled] = []
    for index, ((action, *rest), labels) in enumerate(alike.items()):
        lead = ", and " if index == len(alike) - 1 else ", "
        if not index and is_first:
            lead, rest = _against(variants[0][0], str(action), rest)
            # With a comma, the baseline would seem one of the list.
            baseline = variants[0][0].benchmark.baseline.label
            lead += ": " if labels[1:] and lead.endswith(f"gainst {baseline}") else ", "
        elif not index:
            lead = f"In {variants[0][0].metric.title}, "
        verb = _PLURALS[str(action)] if labels[1:] else str(action)
        told += [f"{lead}{listing(labels)} {verb} ", *rest]
    every = [row for rows in variants for row in rows]
    out_of_memory = dict.fromkeys(each for rows in variants for each in _out_of_memory(rows))
    footprints = _footprint(every, "the footprint of {}")
    return [*told, ".", _budgets(variants), *out_of_memory, *footprints]


def _against(row: Row, verb: str, how: Text) -> tuple[str, list[str | Styled]]:
    """The start of the sentence, and `how`. Between them, they name the metric and the baseline."""
    metric, baseline = row.metric, row.benchmark.baseline.label
    if metric.name == "time":
        return f"Against {baseline}", list(how)
    is_time_per_count = metric.per and metric.title == f"time per {metric.per}"
    lead = f"Per {metric.per}" if is_time_per_count else f"In {metric.title}"
    if verb in ("ranges", "shows"):
        return f"{lead}, against {baseline}", list(how)
    than = "as" if plain(how[:1]) == "the same" else "than"
    return lead, [how[0], f" {than} {baseline}", *how[1:]]


def _predicate(rows: Sequence[Row], with_cases: bool) -> tuple[str, Text]:
    """The verb and the rest, for one variant and metric. A sweep is told by its two ends."""
    absolute = not all(row.ratio for row in rows) or wording.is_told_as_difference(rows[0])
    told = [wording.worded(row, absolute) for row in rows]
    (near, first), (far, last) = wording.extremes(rows)
    caution = "" if all(words.has_interval for words in told) else " (no interval)"
    kinds = {"changed" if words.kind == "changed" else words.how for words in told}
    if _read_alike(first.how, last.how) and len(kinds) == 1:
        every = " in any case" if first.how.startswith("no ") else " in every case"
        return first.verb, [strong(first.how), every if with_cases else "", caution]
    if "changed" not in (first.kind, last.kind):  # Some are the same, and the others unclear.
        return "shows", [strong("no clear difference"), caution]
    places = [f" at {case_of(row)}" if with_cases else "" for row in (near, far)]
    start, end = ("no difference" if words.kind == "same" else words.how for words in (first, last))
    return "ranges", ["from ", strong(start), f"{places[0]} to ", strong(end), places[1], caution]


def _read_alike(first: str, second: str) -> bool:
    """As "10% longer" and "10.0% longer" do."""
    (a, rest), (b, other) = (re.findall(r"([\d.e-]*)(.*)", each)[0] for each in (first, second))
    return rest == other and (a == b or float(a) == float(b))


def _budgets(variants: Sequence[Sequence[Row]]) -> str:
    """One sentence, in which a budget that several variants share is named once."""
    alike: dict[str, list[str]] = {}
    for rows in variants:
        if told := _against_budget([row for row in rows if row.comparison]):
            alike.setdefault(told, []).append(rows[0].variant.label)
    budgets = {rows[0].budget.text for rows in variants if rows[0].budget}
    clauses = [f"{listing(who)} {'are' if who[1:] else 'is'} {told}" for told, who in alike.items()]
    if len(budgets) == 1:
        clauses[1:] = [each.replace(f"the budget of {min(budgets)}", "it") for each in clauses[1:]]
    return f" {'; '.join(clauses)}." if clauses else ""


def _against_budget(rows: Sequence[Row]) -> str:
    tally = Counter(wording.standing(row) for row in rows if row.verdict)
    if not rows[0].budget or not tally:
        return ""
    budget = f"the budget of {rows[0].budget.text}"
    (first, count), *others = sorted(tally.items(), reverse=True)
    if count == len(rows):
        return f"{first} {budget}"
    rest = [f"{name} it in {count}" for name, count in others]
    return listing([f"{first} {budget} in {counted(count, 'case')}", *rest])


def _footprint(rows: Sequence[Row], subject: str) -> list[str]:
    """A peak counts from the trial's start, so it leaves out what the imports hold."""
    gaps = [(row.footprint_gap.value, row.variant.label) for row in rows if row.footprint_gap]
    if not gaps:
        return []
    gap, _ = max(gaps, key=lambda each: abs(each[0]))
    labels = listing(list(dict.fromkeys(label for size, label in gaps if size * gap > 0)))
    size = f"{'up to ' if len(gaps) > 1 else ''}{numbers.quantity(abs(gap), 'B')}"
    besides = "CUDA's context" if rows[0].metric.on_gpu else "imports"
    return [
        f" But {subject.format(labels)}, which includes {besides} and cached data, is "
        f"{size} {'larger' if gap > 0 else 'smaller'}."
    ]


def _out_of_memory(rows: Sequence[Row]) -> list[str]:
    told = []
    for variant in (rows[0].benchmark.baseline, rows[0].variant):
        runs = (row.case.runs.get(variant.name) for row in rows if row.case)
        if count := sum(run.out_of_memory for run in runs if run):
            where = f" in {counted(count, 'case')}" if len(rows) > 1 else ""
            told.append(f" {variant.label} runs out of memory{where}.")
    return told
