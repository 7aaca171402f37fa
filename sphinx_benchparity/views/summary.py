"""The result in words."""

from collections.abc import Iterator, Sequence

from ..model.text import capitalized, counted, listing, sentence
from ..results import numbers
from ..results.gate import settling
from ..results.numbers import interval
from ..results.rows import Row, case_of, grouped, in_doubt, machine_of, varies
from . import gains
from .document import Block, Bullets, Paragraph, Style, Styled, Text, strong
from .places import Places
from .sweeps import across_cases

_SEVERALFOLD = 3  # From this ratio, a percentage is hard to picture.
_TINY = 0.01  # Below this ratio, a percentage rounds to 100.
_LARGE = 1.5  # From this ratio, "no clear difference" would contradict the figure beside it.
_VERDICT_STYLES: dict[str, Style] = {
    "within": "good",
    "over": "bad",
    "invalid": "bad",
    "inconclusive": "doubtful",
}
_VERDICT_WORDS = {
    "within": "within budget",
    "over": "over budget",
    "inconclusive": "inconclusive",
    "invalid": "outputs differ",
}


def summarise(rows: Sequence[Row], advice: bool) -> Iterator[Block]:
    results, checked = results_of(rows, advice), outputs(rows)
    if len(results) == 1:
        yield Paragraph([*results[0], f" {checked}".rstrip()])
    elif results:
        yield Bullets(results)
        if checked:
            yield Paragraph([checked])


def results_of(rows: Sequence[Row], advice: bool = False) -> list[Text]:
    """A sentence for each machine, metric and variant."""
    told: list[Text] = []
    for machine, on_machine in grouped(rows, machine_of).items():
        lead = [f"On {machine}, "] if varies(rows, machine_of) else []
        for of_metric in _without_echoes(on_machine):
            if not any(row.measured for row in of_metric):
                if text := unmeasured(of_metric):
                    told.append([f"{machine}: {text}" if lead else text])
                continue
            for own in grouped(of_metric, lambda row: row.variant.name).values():
                if (result := _result(own, advice)) and [*lead, *result] not in told:
                    told.append([*lead, *result])
    return told


def _without_echoes(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """By metric. A time and its rates have one speed-up, which is told once."""
    told: list[list[Row]] = []
    for own in grouped(rows, lambda row: row.metric.name).values():
        if not any(gains.echoes(own, earlier) for earlier in told):
            told.append(own)
            yield own


def unmeasured(rows: Sequence[Row]) -> str:
    """Why a record has no figure at all for one metric."""
    reasons = dict.fromkeys(row.reason.removesuffix(".") for row in rows if row.run and row.reason)
    title = capitalized(rows[0].metric.title)
    return f"{title} was not measured: {'; '.join(reasons)}." if reasons else ""


def verdict(row: Row) -> Styled | None:
    if not row.verdict:
        return None
    style: Style = "doubtful" if row.out_of_date else _VERDICT_STYLES[row.verdict]
    return Styled(_VERDICT_WORDS[row.verdict], style)


def change(row: Row) -> tuple[str, str, str]:
    assert row.comparison
    return numbers.change(row.comparison.typical, row.metric.unit)


def _result(rows: list[Row], advice: bool) -> Text:
    """For one variant and metric, over one case or several."""
    label, baseline = rows[0].variant.label, rows[0].benchmark.baseline.label
    if rows[0].is_baseline or not rows[0].result.data:
        return []
    if wrong := [row for row in rows if row.verdict == "invalid"]:
        where = f" at {Places(rows).covering(wrong) or 'every case'}" if len(rows) > 1 else ""
        return [f"{label} gives ", strong("different outputs"), f" from {baseline}{where}."]
    compared = [row for row in rows if row.comparison]
    if not compared:
        if out_of_memory := _out_of_memory(rows):
            return [f"{label} cannot be compared with {baseline}.", *out_of_memory]
        reason = rows[0].reason.removesuffix(".")
        return [f"{label} has no result for {rows[0].metric.title}: {reason}."]
    text = across_cases(compared) if len(compared) > 1 else _one_case(compared[0], advice)
    text = [*text, *_footprint(compared)]
    if len(compared) < len(rows):
        covered = f"{len(compared)} of {len(rows)} cases" if compared[1:] else case_of(compared[0])
        text = [*text, f" That covers only {covered}.", *_out_of_memory(rows)]
    if doubt := in_doubt(compared):
        text = [Styled(sentence(doubt), "doubtful"), " ", *text]
    stale = max(row.staleness for row in compared)
    return [*text, f" This is {stale}."] if stale else text


def _footprint(rows: Sequence[Row]) -> list[str]:
    """A peak counts from the trial's start, so it leaves out what the imports hold."""
    gaps = [row.footprint_gap for row in rows if row.footprint_gap]
    if not gaps:
        return []
    largest = max(gaps, key=lambda gap: abs(gap.value))
    size = numbers.quantity(abs(largest.value), "B")
    how = (
        f"{'up to ' if len(rows) > 1 else ''}{size} {'larger' if largest.value > 0 else 'smaller'}"
    )
    besides = "CUDA's context" if rows[0].metric.on_gpu else "imports"
    return [f" But its footprint, which includes {besides} and cached data, is {how}."]


def _out_of_memory(rows: Sequence[Row]) -> list[str]:
    told = []
    for variant in (rows[0].benchmark.baseline, rows[0].variant):
        runs = (row.case.runs.get(variant.name) for row in rows if row.case)
        if count := sum(run.out_of_memory for run in runs if run):
            where = f" in {counted(count, 'case')}" if len(rows) > 1 else ""
            told.append(f" {variant.label} runs out of memory{where}.")
    return told


def _one_case(row: Row, advice: bool) -> Text:
    assert row.difference
    label, baseline, metric = row.variant.label, row.benchmark.baseline.label, row.metric
    texts = change(row)
    ending = f"{_against_budget(row, advice)}."
    if row.below_resolution:
        resolution = numbers.quantity(metric.resolution, metric.unit)
        same = f" {metric.title} as {baseline}, at a resolution of {resolution}"
        return [f"{label} has ", strong("the same"), same + ending]
    higher = row.change == "higher" if row.change != "unclear" else texts[0].startswith("+")
    if row.change == "unclear" and (row.difference.bounded or texts[0][0] not in "+-"):
        detail = f"{texts[0]}, {interval(texts, row.difference)}"
        if row.ratio and not 1 / _LARGE < row.ratio.value < _LARGE:
            maybe = strong(f"may have {'higher' if higher else 'lower'} {metric.title}")
            if metric.base == "time":
                maybe = strong(f"may take {'longer' if higher else 'less time'}")
            why = f" than {baseline}, but the trials vary too much to tell ({detail})"
            return [f"{label} ", maybe, why + ending]
        unclear = f" in {metric.title} from {baseline} ({detail})"
        return [f"{label} shows ", strong("no clear difference"), unclear + ending]
    size, near, far = (text.lstrip("+-") for text in texts)
    detail = interval((size, near, far) if higher else (size, far, near), row.difference)
    per = f" per {metric.per}" if metric.per else ""
    if row.ratio:
        ending = f", or {numbers.difference(row.difference, metric.unit)[0]}{per}{ending}"
    if row.speedup and gains.is_large_gain(row):
        texts = numbers.times(row.speedup)
        how = strong(f"{texts[0]} {gains.better_word(metric)}")
        ending = f" than {baseline} ({interval(texts, row.speedup)}){ending}"
        if metric.name == "time":
            return [f"{label} is ", how, ending]
        if gains.is_speed(metric):
            return [f"In {metric.title}, {label} is ", how, ending]
        return [f"{label} has ", how, f" {metric.title}{ending}"]
    if row.ratio and not _TINY < row.ratio.value < _SEVERALFOLD:
        texts = numbers.times(row.ratio)
        ending = f" {baseline} ({interval(texts, row.ratio)}){ending}"
        if metric.base == "time":
            return [f"{label} takes ", strong(f"{texts[0]} as long"), f" as{ending}"]
        return [f"{label} has ", strong(texts[0]), f" the {metric.title} of{ending}"]
    if metric.base == "time":
        how = strong(f"{size} {'longer' if higher else 'less time'}")
        return [f"{label} takes ", how, f" than {baseline} ({detail}){ending}"]
    how = strong(f"{size} {'higher' if higher else 'lower'}")
    return [f"{label} has ", how, f" {metric.title} than {baseline} ({detail}){ending}"]


def _against_budget(row: Row, advice: bool) -> str:
    if not row.budget or not row.verdict:
        return ""
    if row.verdict == "inconclusive" and advice and not row.doubts:
        return f", inconclusive against the budget of {row.budget.text}: {settling(row)}"
    verdict = "inconclusive against" if row.verdict == "inconclusive" else row.verdict
    return f", {verdict} the budget of {row.budget.text}"


def outputs(rows: Sequence[Row]) -> str:
    runs = [row.run for row in rows if row.run and row.measured and not row.is_baseline]
    states = {run.outputs for run in runs}
    if states == {"match"}:
        everyone = len({row.variant.name for row in rows if row.observations})
        alike = all(run.compared == runs[0].compared for run in runs)
        keys = runs[0].compared if alike and 0 < len(runs[0].compared) <= 3 else ["outputs"]
        complete = all(
            row.observations or not row.run or row.run.status == "measured" for row in rows
        )
        who = "Those that ran" if not complete else "Both" if everyone == 2 else "All"
        return f"{who} give the same {listing(keys)}."
    if "unchecked" in states:
        return "Outputs were not checked." if len(states) == 1 else "Not all outputs were checked."
    return ""
