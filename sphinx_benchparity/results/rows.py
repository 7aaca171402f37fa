"""Define `Row`, the result of one variant for one metric, in one case on one machine.

Every sentence, table and plot is made from rows.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median
from typing import TypeVar

from ..analysis import series
from ..analysis.comparison import Comparison
from ..analysis.intervals import CONFIDENCE, Estimate, after_early_stop, level_interval
from ..analysis.verdicts import Change, Verdict, change_of, judge
from ..declaration.keys import Benchmark, CaseValues, Variant
from ..freshness.changes import needed_tolerance
from ..model.caveats import Caveat
from ..model.metrics import Budget, Metric
from ..model.origin import Pairing, Summary
from ..model.record import Case, Run
from ..model.text import at_case, case_text, value_text
from .result import Result, State

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True)
class Row:
    benchmark: Benchmark
    result: Result
    values: CaseValues  # With secrets masked.
    variant: Variant
    metric: Metric
    state: State
    reason: str = ""
    case: Case | None = None
    budget: Budget | None = None
    observations: Sequence[series.Observation] = field(default_factory=list)
    summary: Summary | None = None  # From an imported file that has no samples.
    comparison: Comparison | None = None  # Also None if outputs differ, so no gain is claimed.
    # For peak memory: the difference in footprints, if that is far from the difference in peaks.
    footprint_gap: Estimate | None = None
    errors: Mapping[str, float] | None = None  # By metric, if the outputs may differ.
    verdict: Verdict | None = None
    caveats: Sequence[Caveat] = ()
    remedy: str = ""  # For the author, where `reason` says why there is no figure.
    given_figure: float | None = None  # Overrides `typical`, as for a total of several rows.
    declared: "Row | None" = None  # The row against the declared baseline, if this uses another.

    @property
    def as_declared(self) -> "Row":
        return self.declared or self

    @property
    def machine(self) -> str | None:
        return self.result.machine

    @property
    def labelled(self) -> CaseValues:
        """Return the case's parameter values, each replaced by its declared label if it has one."""
        labels = self.benchmark.labels
        return {k: labels.get(k, {}).get(value_text(v), v) for k, v in self.values.items()}

    @property
    def is_baseline(self) -> bool:
        return self.variant.name == self.benchmark.baseline.name

    @property
    def run(self) -> Run | None:
        return self.case.runs.get(self.variant.name) if self.case else None

    @property
    def baseline_run(self) -> Run | None:
        return self.case.runs.get(self.benchmark.baseline.name) if self.case else None

    @property
    def out_of_memory(self) -> bool:
        """Return whether the variant ran out of memory, and that counts as no failure."""
        return bool(self.run and self.run.out_of_memory)

    @property
    def has_failed(self) -> bool:
        return bool(self.run and self.run.status == "failed")

    @property
    def was_skipped(self) -> bool:
        return bool(self.run and self.run.status == "skipped")

    @property
    def outputs(self) -> str | None:
        return "unchecked" if self.had_no_reference else self.run.outputs if self.run else None

    @property
    def needed_tolerance(self) -> bool:
        """Return whether the outputs matched only because the tolerance was widened."""
        return bool(self.case and needed_tolerance(self.benchmark, self.case, self.variant))

    @property
    def baseline_out_of_memory(self) -> bool:
        return bool(self.baseline_run and self.baseline_run.out_of_memory)

    @property
    def lacks_baseline(self) -> bool:
        return bool(self.baseline_run and self.baseline_run.status != "measured")

    @property
    def had_no_reference(self) -> bool:
        """Return whether the variant ran but the baseline did not, so outputs are unchecked."""
        return bool(self.run and not self.run.outputs and self.lacks_baseline and self.measured)

    @property
    def stopped_early(self) -> bool:
        """Return whether this row's timing stopped early, because the result was precise enough."""
        is_timed = self.metric.measured_in in ("timing", "first_call")
        return bool(self.case and self.case.conditions.stopped_early and is_timed)

    def confidence_for(self, coverage: float) -> float:
        """Return the confidence level to ask for, so that an interval has the wanted `coverage`.

        The level is higher than `coverage` if timing stopped early, since stopping early favours
        intervals that are narrow by chance.
        """
        return after_early_stop(coverage) if self.stopped_early else coverage

    @cached_property
    def median(self) -> float | None:
        if self.summary:
            return self.summary.median
        return median(series.values_of(self.observations)) if self.observations else None

    @cached_property
    def typical(self) -> float | None:
        """Return the one figure that sentences, tables and plots show for this variant."""
        if self.given_figure is not None:
            return self.given_figure
        if self.comparison:
            return self.comparison.variant
        if self.observations and self.metric.by_mean:
            return series.centre(self.observations, self.metric)
        return self.median

    @cached_property
    def level(self) -> Estimate | None:
        """Return the variant's figure with its interval.

        Return None if there is no figure, or if the variant's outputs differ from the baseline's.
        """
        if self.typical is None or self.outputs == "mismatch":
            return None
        if not self.observations:
            return Estimate(self.typical)
        blocks = series.block_figures(self.observations, self.metric.by_mean)
        level = level_interval(self.typical, blocks, self.confidence_for(CONFIDENCE))
        level = level.at_least_as_wide_as(self.metric.resolution)
        may_be_negative = self.metric.measured_in == "leak" or min(blocks) < 0 or not level.bounded
        return level if may_be_negative else replace(level, low=max(level.low, 0))

    @property
    def is_too_small(self) -> bool:
        """Return whether the variant's figure is smaller than the metric can resolve."""
        return self.typical is not None and abs(self.typical) < self.metric.resolution

    @property
    def measured(self) -> bool:
        return bool(self.observations or self.summary)

    @property
    def comparable(self) -> bool:
        """Return whether the row can be ranked: it is a measured baseline, or has a comparison."""
        return bool(self.comparison or (self.is_baseline and self.measured))

    @property
    def pairing(self) -> Pairing:
        return self.result.origin.pairing[self.variant.name] if self.result.origin else "rounds"

    @property
    def elsewhere(self) -> bool:
        """Return whether the row's imported data is from other hardware than the baseline's."""
        return bool(self.result.origin and self.variant.name in self.result.origin.elsewhere)

    @property
    def ratio(self) -> Estimate | None:
        return self.comparison.typical.ratio if self.comparison else None

    @property
    def speedup(self) -> Estimate | None:
        """Return how many times better the variant is than the baseline."""
        ratio = self.ratio
        return ratio.inverse() if ratio and self.metric.better == "lower" else ratio

    @property
    def difference(self) -> Estimate | None:
        return self.comparison.typical.difference if self.comparison else None

    @property
    def below_resolution(self) -> bool:
        return bool(self.metric.resolution) and self.difference == Estimate.exact(0)

    @property
    def change(self) -> Change | None:
        return change_of(self.comparison) if self.comparison else None

    @property
    def doubts(self) -> list[Caveat]:
        return [caveat for caveat in self.caveats if caveat.is_doubt]

    @property
    def staleness(self) -> str:
        """Return the words to show beside a stale figure, like "out of date", or "" if fresh."""
        if self.result.dated and self.result.record:
            return f"as of {self.result.record.created:%Y-%m-%d}"
        return "out of date" if self.result.outdated else ""

    @property
    def brief_reason(self) -> str:
        """Say briefly why the row has no result, leaving out the error text of a failure.

        A page shows the error text only once, in a notice of its own.
        """
        if self.has_failed:
            return "it failed"
        has_failed = self.measured and self.baseline_run and self.baseline_run.status == "failed"
        return "the baseline failed" if has_failed else self.reason.removesuffix(".")

    @property
    def reason_and_remedy(self) -> str:
        return f"{self.reason}. {self.remedy}" if self.remedy else self.reason

    @property
    def place(self) -> str:
        """Name the row's benchmark, case and machine, for a message."""
        return f"{self.benchmark.name!r}{at_case(self.values)}{self.result.on_machine}"

    def judged_against(self, budget: Budget | None) -> "Row":
        budget = budget and budget.on(self.metric)
        if self.outputs == "mismatch":
            return replace(self, budget=budget, verdict="invalid")
        if not budget or not self.comparison or self.elsewhere:
            return replace(self, budget=budget, verdict=None)
        verdict = judge(self.comparison, self.metric, budget)
        is_doubted = self.doubts and verdict == "within"
        return replace(self, budget=budget, verdict="inconclusive" if is_doubted else verdict)


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Group rows, or anything else, by a key. Groups and their members keep their order."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def varies(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> bool:
    return len(grouped(rows, key)) > 1


def case_of(row: Row, without: str = "") -> str:
    return case_text({key: value for key, value in row.labelled.items() if key != without})


def machine_of(row: Row) -> str:
    return row.machine or ""


def labels_of(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(row.variant.label for row in rows))


def by_variant(rows: Iterable[Row]) -> dict[str, list[Row]]:
    return grouped(rows, lambda row: row.variant.name)


def by_metric(rows: Iterable[Row]) -> list[list[Row]]:
    return list(grouped(rows, lambda row: row.metric.name).values())


def by_place(rows: Iterable[Row]) -> list[list[Row]]:
    """Group rows by their benchmark, machine and case."""
    return list(grouped(rows, lambda row: row.place).values())


def kinds_of_doubt(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(doubt.kind for row in rows for doubt in row.doubts))


def in_doubt(rows: Iterable[Row]) -> str:
    """Return words that name the rows' doubts, like "in doubt: unequal work", or "" if none."""
    kinds = ", ".join(kinds_of_doubt(rows))
    return kinds and f"in doubt: {kinds.replace('-', ' ')}"
