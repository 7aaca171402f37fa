"""Build a `Report`, which holds the results that a page or a command asks for."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from msgspec import structs

from ..declaration.keys import Benchmark, Declaration
from ..model.errors import UserError, unknown
from ..model.metrics import BUILT_IN, PHASE, Metric
from ..model.units import convertible_to
from .caveats.conditions import unlike_cases
from .comparing import against, make_row
from .history import Entry
from .query import Query
from .result import STATISTICS, Dataset, Result, metric_named
from .rows import Row
from .status import Status

Breadth = Literal["time", "budgeted", "main", "all"]  # Which metrics, if the query names none.
OverBudget = dict[tuple[str, str | None], list[Row]]  # By benchmark and machine.


@dataclass(frozen=True)
class Report:
    declaration: Declaration
    query: Query
    statuses: list[Status]
    breadth: Breadth = "time"
    # `with_files` fills both. History is by benchmark, machine, case; sources by benchmark, target.
    history: dict[str, dict[tuple[str, str], list[Entry]]] = field(default_factory=dict)
    sources: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    known_over_budget: OverBudget = field(default_factory=dict)  # A cache that reports share.

    @staticmethod
    def answering(
        query: Query,
        declaration: Declaration,
        status_of: Callable[[Benchmark], Status],
        breadth: Breadth = "time",
    ) -> "Report":
        names = (f"{name}-*" if name in declaration.suites else name for name in query.names)
        query = replace(query, names=tuple(names))
        statuses = [status_of(benchmark) for benchmark in declaration.select(query.names)]
        query.check([status.benchmark for status in statuses])
        query = replace(query, machines=tuple(" ".join(name.split()) for name in query.machines))
        known = [result.machine for s in statuses for result in s.results if result.machine]
        if known and (wrong := [machine for machine in query.machines if machine not in known]):
            raise UserError(unknown("machine", wrong[0], known))
        return Report(declaration, query, [s.only(query.machines) for s in statuses], breadth)

    @cached_property
    def rows(self) -> list[Row]:
        return [row for status in self.statuses for row in self._rows_of(status, status.results)]

    @cached_property
    def binding_rows(self) -> list[Row]:
        return self.binding(row.as_declared for row in self.rows)

    def binding(self, rows: Iterable[Row]) -> list[Row]:
        """Keep only the rows in which a problem should cause a warning or fail a check.

        Other rows are only shown, like those of a stale machine when one fresh machine is enough.
        """
        binding = {
            (status.benchmark.name, result.machine)
            for status in self.statuses
            for result in (*status.binding, *(r for r in status.results if r.dated))
        }
        rows = (row for row in rows if not row.result.dated)  # The key `dated` excuses these.
        return [row for row in rows if (row.benchmark.name, row.machine) in binding]

    @property
    def over_budget(self) -> list[Row]:
        """List all the rows that are over budget, even those that the query filters out."""
        found = []
        for status in self.statuses:
            benchmark = status.benchmark
            budgeted = {name: None for v in benchmark.variants for name in benchmark.budgets_for(v)}
            for result in status.results if budgeted else ():
                if (key := (benchmark.name, result.machine)) not in self.known_over_budget:
                    whole = replace(self, query=Query(metrics=tuple(budgeted)))
                    rows = whole._rows_of(status, [result])
                    self.known_over_budget[key] = [row for row in rows if row.verdict == "over"]
                found += self.known_over_budget[key]
        return found

    @property
    def is_scorecard(self) -> bool:
        """Return whether to show the benchmarks as one scorecard, and not each in detail.

        That is so if the query has several names or a pattern, or if it selects several benchmarks
        from pytest or asv suites, which may be too large to show in detail.
        """
        in_suites = sum(bool(status.benchmark.suite) for status in self.statuses)
        return self.query.is_scorecard or in_suites > 1

    def of(self, status: Status) -> "Report":
        """Return the part of this report that is about one benchmark."""
        part = replace(self, statuses=[status])
        name = status.benchmark.name
        vars(part)["rows"] = [row for row in self.rows if row.benchmark.name == name]
        return part

    def _rows_of(self, status: Status, results: list[Result]) -> Iterator[Row]:
        benchmark = status.benchmark
        check_budgets(status)
        if benchmark.uncollected:
            return
        names = self.query.metrics or self._default_metrics(status)
        metrics = _disambiguated([self._in_unit(self._metric(name, status)) for name in names])
        cases, variants = self.query.cases_of(benchmark), self.query.variants_of(benchmark)
        baseline = self.query.baseline_of(benchmark)
        for result in results:
            parts = list(map(result.part, cases))
            unlike = unlike_cases(parts)
            for values, part in zip(cases, parts, strict=True):
                rows = [make_row(benchmark, part, values, v, m) for v in variants for m in metrics]
                for row in rows if baseline is benchmark.baseline else against(rows, baseline):
                    has_more = unlike and row.measured
                    yield replace(row, caveats=[*row.caveats, *unlike]) if has_more else row

    def _in_unit(self, metric: Metric) -> Metric:
        fitting = (unit for unit in self.query.units if unit in convertible_to(metric.unit))
        return structs.replace(metric, shown_in=next(fitting, ""))

    def _metric(self, name: str, status: Status) -> Metric:
        # In a report on several benchmarks, it is enough that one of them knows the metric.
        for statuses in ([status], self.statuses):
            try:
                return metric_named(name, _datasets(*statuses), status.benchmark.counts)
            except UserError:
                if name == status.benchmark.metric:  # It may be unmeasured so far, or skipped.
                    break
                if statuses is self.statuses and all(map(_knows_every_metric, statuses)):
                    raise
        return Metric(name, name)

    def _default_metrics(self, status: Status) -> list[str]:
        """List the metrics to show if the query names none.

        `self.breadth` ranges from "time", for only the benchmark's main metric, to "all".
        """
        benchmark, datasets = status.benchmark, _datasets(status)
        cases = [case for dataset in datasets for case in dataset.cases]
        origins = [result.origin for result in status.results if result.origin]
        names = [origins[0].metric if origins else benchmark.metric]
        if self.breadth != "time":
            names += [name for v in benchmark.variants for name in benchmark.budgets_for(v)]
        if benchmark.metric != "time":  # Then no other metric was measured with care.
            return list(dict.fromkeys(names))
        if self.breadth in ("main", "all"):
            samples = (s for case in cases for s in (*case.timing, *case.memory, *case.leak))
            measured = dict.fromkeys(name for sample in samples for name in sample.values)
            names += [
                name
                for name in measured
                if self.breadth == "all"
                or not (name.startswith(PHASE) or metric_named(name, datasets).minor)
            ]
            statistics = STATISTICS if self.breadth == "all" else STATISTICS[:2]
            observed = (key for dataset in datasets for key in dataset.observed)
            names += [f"{key}.{statistic}" for key in observed for statistic in statistics]
            memory = (sample.values for case in cases for sample in case.memory)
            if any("gpu_footprint" in values and "gpu_memory" not in values for values in memory):
                names.append("gpu_footprint")  # Some variant has no other GPU figure.
        if self.breadth == "all" and origins:
            names += [f"{names[0]}/{count}" for count in benchmark.counts if "/" not in names[0]]
            names += [f"{count}/time" for count in benchmark.counts if names[0] == "time"]
        elif self.breadth == "all":
            times = [name for name in names if name == "time" or name.startswith(PHASE)]
            counts = [count for dataset in datasets for count in dataset.counts]
            names += [f"{name}/{count}" for name in times if "/" not in name for count in counts]
            names += [f"{count}/time" for count in counts]
            names += [name for data in datasets for _, _, run in data.runs() for name in run.errors]
            names += ["first_call"] * any(case.first_call for case in cases)
            names += [m.name for m in BUILT_IN.values() if m.measured_in in benchmark.passes]
        elif names.count("time") == 1 and any(name.startswith("time/") for name in names):
            names.remove("time")  # Its ratio would only repeat that of the budgeted time per count.
        return list(dict.fromkeys(names))


def _disambiguated(metrics: list[Metric]) -> list[Metric]:
    """Return the metrics, with the name of the timed phase added to titles that would clash.

    For example, `time/step` and `time.steps/step` both have the title "time per step". The second
    becomes "time per step in steps".
    """
    titles = [metric.title for metric in metrics]
    return [
        structs.replace(metric, title=f"{metric.title} in {metric.base.removeprefix(PHASE)}")
        if titles.count(metric.title) > 1 and metric.base.startswith(PHASE)
        else metric
        for metric in metrics
    ]


def check_budgets(status: Status) -> None:
    """Raise `UserError` if a budget does not fit its metric, or names an unknown metric.

    A budget on a metric that no variant reports would otherwise always pass.
    """
    for variant in status.benchmark.variants:
        for name, budget in status.benchmark.budgets_for(variant).items():
            metric = None
            try:
                metric = metric_named(name, _datasets(status), status.benchmark.counts)
                budget.limit(metric)
            except UserError as error:
                if metric or _knows_every_metric(status):
                    raise UserError(f"{budget.place}: {error}") from None


def _datasets(*statuses: Status) -> list[Dataset]:
    # The preferred machine comes last, so that its units win.
    results = [result for status in statuses for result in reversed(status.results)]
    return [result.data for result in results if result.data]


def _knows_every_metric(status: Status) -> bool:
    """Return whether the results can be trusted to name every metric that the benchmark reports.

    A stale or failed record may lack some metrics.
    """
    timed = any(case.timing for data in _datasets(status) for case in data.cases)
    return status.benchmark.imported or (
        timed and status.fresh and any(r.state == "fresh" for r in status.results)
    )
