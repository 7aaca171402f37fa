"""Making a row: its samples, their comparison with the baseline's, its verdict and caveats."""

from collections.abc import Iterator
from dataclasses import replace

from ..analysis import series
from ..analysis.comparison import compare, of_medians
from ..declaration.keys import Benchmark, CaseValues, Variant
from ..model.metrics import Metric
from ..model.origin import Summary
from ..model.record import Case
from .caveats import caveats_of
from .rows import Row
from .status import Result, State


def cases_of(benchmark: Benchmark, result: Result) -> Iterator[tuple[CaseValues, Case | None]]:
    """The dataset's cases, and then those declared since."""
    recorded = result.data.cases if result.data else []
    yield from ((case.values, case) for case in recorded)
    if not result.data or result.outdated:
        seen = [case.values for case in recorded]
        yield from ((values, None) for values in benchmark.cases() if values not in seen)


def make_row(
    benchmark: Benchmark,
    result: Result,
    values: CaseValues,
    case: Case | None,
    variant: Variant,
    metric: Metric,
) -> Row:
    row = Row(benchmark, result, values, variant, metric, result.state, result.reason, case)
    row = _measured(row)
    row = replace(row, caveats=caveats_of(row))
    return row.judged_against(benchmark.budgets_for(variant).get(metric.name))


def _measured(row: Row) -> Row:
    data, case, run = row.result.data, row.case, row.run
    if not data or not case or not run:
        return row
    if run.status == "failed":
        return replace(row, state="failed", reason=run.reason)
    observations = series.observe(case, row.variant.name, row.metric)
    summary = _summary(row, row.variant.name)
    if run.status == "skipped" or not (observations or summary):
        state: State = "stale" if row.out_of_date else "skipped"
        return replace(row, state=state, reason=run.reason or _why_absent(row))
    metric = series.with_resolution(
        row.metric, series.samples_of(case, row.variant.name, row.metric)
    )
    row = replace(row, observations=observations, summary=summary, metric=metric)
    if row.is_baseline:
        return row
    if run.outputs == "mismatch":
        return replace(row, reason="; ".join(filter(None, [run.outputs_reason, row.reason])))
    baseline = case.runs[data.baseline]
    if data.baseline != row.benchmark.baseline.name:
        return row
    if baseline.status != "measured":
        how = "failed" if baseline.status == "failed" else "was skipped"
        return replace(row, reason=f"the baseline {how}: {baseline.reason}")
    reference = series.observe(case, data.baseline, metric)
    comparison = compare(reference, observations, metric, row.pairing)
    if (stored := _summary(row, data.baseline)) or summary:
        levels = replace(row, observations=reference, summary=stored).median, row.median
        comparison = of_medians(levels[0] or 0, levels[1] or 0)
    if row.elsewhere:
        row = replace(row, reason="it ran on other hardware than the baseline")
    if comparison is None:
        return replace(row, reason=f"the baseline has no {metric.name}")
    return replace(row, comparison=comparison)


def _summary(row: Row, variant: str) -> Summary | None:
    origin, metric = row.result.origin, row.metric
    if not origin or metric.base != origin.metric or variant not in origin.summaries:
        return None
    count = row.benchmark.counts.get(metric.per) if metric.per else 1
    return origin.summaries[variant].scaled(1 / count) if count else None


def _why_absent(row: Row) -> str:
    metric, record = row.metric, row.result.record
    if not record:
        return f"the imported data has no {metric.name}"
    if row.variant.command and metric.base == "host_memory" and "memory" in row.benchmark.passes:
        return "the command ended too soon for its memory to be seen"
    if row.variant.command and metric.measured_in != "timing" and metric.base != "host_memory":
        return "that cannot be seen from outside a command"
    if metric.on_gpu and record.device == "cpu":
        return "it ran on the CPU, where GPU memory does not apply"
    if metric.measured_in != "timing" and metric.measured_in not in row.benchmark.passes:
        return f'it needs "{metric.measured_in}" in passes'
    if metric.on_gpu and record.device == "mps":
        return "torch keeps no peak for an mps device"
    return f"the variant does not report {metric.name}"
