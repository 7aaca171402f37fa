"""One row per benchmark, machine, case, variant and metric. Every output is made from these."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import TypeVar

from ..analysis import series
from ..analysis.comparison import Comparison, compare, of_medians
from ..analysis.intervals import Estimate
from ..analysis.verdicts import Change, Verdict, change_of, hides_cost, judge
from ..model.declaration import Benchmark, CaseValues, Variant, case_text
from ..model.metrics import Budget, Metric
from ..model.origin import Pairing, Summary
from ..model.record import Case, Record, Run
from ..store.status import Result, State

K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True)
class Row:
    benchmark: Benchmark
    result: Result
    values: CaseValues
    variant: Variant
    metric: Metric
    state: State
    reason: str = ""
    case: Case | None = None
    budget: Budget | None = None
    observations: Sequence[series.Observation] = field(default_factory=list)
    summary: Summary | None = None  # In place of observations, from a file that has none.
    comparison: Comparison | None = None  # None also when outputs differ: that is no speed claim.
    verdict: Verdict | None = None
    blocks_needed: int | None = None

    @property
    def machine(self) -> str | None:
        return self.result.machine

    @property
    def is_baseline(self) -> bool:
        return self.variant.name == self.benchmark.baseline.name

    @property
    def run(self) -> Run | None:
        return self.case.runs.get(self.variant.name) if self.case else None

    @property
    def outputs(self) -> str | None:
        return self.run.outputs if self.run else None

    @property
    def median(self) -> float | None:
        if self.summary:
            return self.summary.median
        return median(each.value for each in self.observations) if self.observations else None

    @property
    def measured(self) -> bool:
        return bool(self.observations or self.summary)

    @property
    def elsewhere(self) -> bool:
        """Whether it was imported from other hardware than its baseline."""
        return bool(self.result.origin and self.variant.name in self.result.origin.elsewhere)

    @property
    def ratio(self) -> Estimate | None:
        return self.comparison.typical.ratio if self.comparison else None

    @property
    def difference(self) -> Estimate | None:
        return self.comparison.typical.difference if self.comparison else None

    @property
    def below_resolution(self) -> bool:
        return bool(self.metric.resolution) and self.difference == Estimate(0, 0, 0)

    @property
    def change(self) -> Change | None:
        return change_of(self.comparison) if self.comparison else None

    @property
    def out_of_date(self) -> bool:
        return self.result.outdated

    @property
    def place(self) -> str:
        """Names the row in a message."""
        case = f" at {case_text(self.values)}" if self.values else ""
        machine = f" on {self.machine}" if self.machine else ""
        return f"{self.benchmark.name!r}{case}{machine}"

    def clearly_better_than(self, other: "Row") -> bool:
        """For two variants of one case in one record."""
        pairing: Pairing = "rounds"
        if origin := self.result.origin:
            both = {origin.pairing[row.variant.name] for row in (self, other)}
            pairing = "none" if "none" in both else "blocks" if "blocks" in both else pairing
        comparison = compare(other.observations, self.observations, self.metric, pairing)
        if not comparison or hides_cost(comparison, self.metric):
            return False
        return change_of(comparison) == self.metric.better

    def judged_against(self, budget: Budget | None) -> "Row":
        if self.outputs == "mismatch":
            return replace(self, budget=budget, verdict="invalid")
        if not budget or not self.comparison or self.elsewhere:
            return replace(self, budget=budget, verdict=None, blocks_needed=None)
        judgement = judge(self.comparison, self.metric, budget)
        return replace(
            self, budget=budget, verdict=judgement.verdict, blocks_needed=judgement.blocks_needed
        )


def grouped(rows: Iterable[Row], key: Callable[[Row], K]) -> dict[K, list[Row]]:
    groups: dict[K, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def varies(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> bool:
    return len(grouped(rows, key)) > 1


def case_of(row: Row) -> str:
    return case_text(row.values)


def machine_of(row: Row) -> str:
    return row.machine or ""


def scopes(rows: Sequence[Row]) -> Callable[[Row], str]:
    """Names a row's benchmark, machine and case, as far as they tell it from the others."""
    keys = [key for key in (_title_of, machine_of, case_of) if varies(rows, key)]
    return lambda row: ", ".join(filter(None, (key(row) for key in keys)))


def _title_of(row: Row) -> str:
    return row.benchmark.title


def cases_of(benchmark: Benchmark, result: Result) -> Iterator[tuple[CaseValues, Case | None]]:
    """The record's cases, and then those declared since."""
    recorded = result.record.cases if result.record else []
    yield from ((case.values, case) for case in recorded)
    if not result.record or result.outdated:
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
    return _measured(row).judged_against(benchmark.budgets_for(variant).get(metric.name))


def _measured(row: Row) -> Row:
    record, case, run = row.result.record, row.case, row.run
    if not record or not case or not run:
        return row
    if run.status == "failed":
        return replace(row, state="failed", reason=run.reason)
    observations = series.observe(case, row.variant.name, row.metric)
    summary = _summary(row, row.variant.name)
    if run.status == "skipped" or not (observations or summary):
        state: State = "stale" if row.out_of_date else "skipped"
        return replace(row, state=state, reason=run.reason or _why_absent(row, record))
    metric = series.with_resolution(
        row.metric, series.samples_of(case, row.variant.name, row.metric)
    )
    row = replace(row, observations=observations, summary=summary, metric=metric)
    if row.is_baseline:
        return row
    if run.outputs == "mismatch":
        return replace(row, reason="; ".join(filter(None, [run.outputs_reason, row.reason])))
    baseline = case.runs[record.baseline]
    if record.baseline != row.benchmark.baseline.name:
        return row
    if baseline.status != "measured":
        how = "failed" if baseline.status == "failed" else "was skipped"
        return replace(row, reason=f"the baseline {how}: {baseline.reason}")
    reference = series.observe(case, record.baseline, metric)
    pairing = row.result.origin.pairing[row.variant.name] if row.result.origin else "rounds"
    comparison = compare(reference, observations, metric, pairing)
    if (stored := _summary(row, record.baseline)) or summary:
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


def _why_absent(row: Row, record: Record) -> str:
    metric = row.metric
    if row.result.origin:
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
