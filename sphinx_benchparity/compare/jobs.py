"""Decide what a comparison measures, and the budget for each metric."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from msgspec import structs

from ..analysis.intervals import CONFIDENCE
from ..declaration.keys import Benchmark, CaseValues, Declaration, Variant
from ..engine.host import hardware
from ..engine.passes.peaks_and_leaks import LEAK_CALLS
from ..model.errors import UserError
from ..model.metrics import BUILT_IN, Budget, needs_new_worker
from ..model.record import Case, Hardware, Record
from ..results.comparing import make_row, why_unreadable
from ..results.query import Query
from ..results.result import Dataset, judged, metric_named
from ..results.rows import Row, grouped

_USUAL = Budget.parse("5%")
_FOR_PEAKS, _LEAST_FOR_PEAKS = Budget.parse("10%"), Budget.parse("1 MiB")
_LEAST_FOR_FOOTPRINT = Budget.parse("10 MiB")  # Compiling a module's bytecode can leave a few.
_FOR_LEAKS = Budget.parse("0.1 MiB")  # For a trial, however many calls it makes.
_OF_PASS = {
    "memory": ("host_memory", "host_footprint", "gpu_memory"),
    "leak": ("host_leak", "gpu_leak"),
}


@dataclass(frozen=True)
class CompareOptions:
    """Holds the options from the command line."""

    metrics: tuple[str, ...]  # These replace the default metrics.
    budgets: Mapping[str, Budget]
    max_time: float  # The seconds that a noisy case may take after its first blocks.
    time_limit: float  # The seconds for the whole run, less the checkouts and their builds.
    everything: bool  # Whether to time what is unchanged too.
    python: str
    base_python: str
    device: str  # Replaces the declared devices, unless it is empty.
    names_suite: bool  # Whether the command names a suite. If so, declared benchmarks are ignored.


@dataclass(frozen=True)
class CompareJob:
    """Describes how to compare one variant of one benchmark with itself at the other commit."""

    declared: Benchmark
    variant: Variant
    cases: list[CaseValues]
    revision: str
    host: Hardware
    machine: str  # The host's label.
    options: CompareOptions
    chosen: Mapping[str, Budget]  # The budgets from [compare] and from the command line.

    @property
    def name(self) -> str:
        suffix = "" if self.declared.has_one_variant else f"/{self.variant.name}"
        return self.declared.name + suffix

    @cached_property
    def budgets(self) -> dict[str, Budget | None]:
        """Return the metrics to judge, each with its budget from [compare] or the command line.

        The budget is None if neither gives one.
        """
        declared = (name for name in self._declared_budgets if not name.startswith("output."))
        of_passes = [name for kind in self._passes for name in _OF_PASS.get(kind, ())]
        if not self.variant.in_worker:  # A command's footprint is its peak.
            of_passes = [name for name in of_passes if name != "host_footprint"]
        usual = [self.declared.metric, *of_passes, *declared, *self.chosen]
        names = *(self.options.metrics or usual), *self.options.budgets
        return {name: self.chosen.get(name) for name in names}

    @cached_property
    def pair(self) -> Benchmark:
        """Return a benchmark that compares this variant with itself at the other commit."""
        declared, options = self.declared, self.options
        # A variant that may differ from its baseline must still agree with its own past.
        outputs = "ignore" if declared.outputs_for(self.variant) == "ignore" else "match"
        new = replace(
            self.variant,
            budget={},
            outputs="",
            python=self.variant.python or options.python,
            device=options.device or self.variant.device,
        )
        if declared.suite and declared.has_one_variant:  # Its label would be "pytest" or "asv".
            new = replace(new, label="the working tree")
        old = replace(new, name=f"{new.name} at {self.revision}", label=self.revision)
        old = replace(old, python=options.base_python or new.python)
        meters = (BUILT_IN.get(name.partition("/")[0]) for name in self.budgets)
        passes = {str(meter.measured_in) for meter in meters if meter} & {"memory", "leak"}
        needed = (name for name in self.budgets if self._is_asked_for(name))
        if "start" in declared.passes or any(map(needs_new_worker, needed)):
            passes.add("start")
        keys = {"outputs": outputs, "passes": tuple(sorted(passes)), "budget": {}}
        longest = declared.max_time + options.max_time
        return replace(declared, variants=(old, new), max_time=longest, **keys)  # type: ignore[arg-type]

    @property
    def screens_for_leaks(self) -> bool:
        """Return whether a quick check for leaks is enough, as the user asked for no full one."""
        names = (name for name in self.budgets if name.partition("/")[0] in _OF_PASS["leak"])
        return "leak" not in self.declared.passes and not any(map(self._is_asked_for, names))

    def rows(self, record: Record, confidence: float = CONFIDENCE) -> list[Row]:
        """Return a row for each metric that applies, judged against its budget."""
        rows = []
        for name, budget in self.budgets.items():
            if row := self.row(record, name, confidence):
                # Either side's worker may have served another case, and then has no footprint.
                is_known = row.comparison if needs_new_worker(name) else row.measured
                if is_known or why_unreadable(row.metric, row.case) or self._is_asked_for(name):
                    rows.append(row.judged_against(budget or self._usual_budget(row)))
        on_device = [row for row in rows if record.device != "cpu" or not row.metric.on_gpu]
        # With no row at all, the case would seem to have passed.
        return list(self._one_for_each_meter(on_device or rows))

    def row(self, record: Record, name: str, confidence: float = CONFIDENCE) -> Row | None:
        """Return the row of the metric `name`, or None if this benchmark has no such metric."""
        data = Dataset(record.baseline, record.cases, record)
        with suppress(UserError):
            metric = metric_named(name, [data])
            if metric.measured_in == "leak" and not metric.per and _leak_calls(data.cases[0]) > 1:
                title = metric.title.replace("per trial", "per call")
                metric = structs.replace(metric, title=title, per=LEAK_CALLS)
            result = judged(self.machine, data, [])
            new = self.pair.variants[1]
            return make_row(self.pair, result, record.cases[0].values, new, metric, confidence)
        return None

    def _one_for_each_meter(self, rows: list[Row]) -> Iterator[Row]:
        """Yield one row from each group that measures the same thing, like `time` and `time/epoch`.

        Rows that the user asked for are preferred, and all of those are yielded. The whole group is
        yielded if the two commits did different amounts of work, like more epochs.
        """
        asked_for = {*self.options.metrics, *self.chosen}
        for alike in grouped(rows, lambda row: row.metric.meter).values():
            if any(caveat.kind == "unequal-work" for row in alike for caveat in row.caveats):
                yield from alike
            else:
                yield from [row for row in alike if row.metric.name in asked_for] or alike[:1]

    def _is_asked_for(self, metric: str) -> bool:
        named = *self.options.metrics, *self.chosen, *self._declared_budgets
        return metric == self.declared.metric or metric in named

    @property
    def _passes(self) -> tuple[str, ...]:
        """Return the passes, besides timing, whose metrics are judged.

        A suite that declares no `passes` gets the memory and leak passes here, although a refresh
        would not run them.
        """
        declared, suite = self.declared, self.declared.suite
        if declared.metric != "time":
            return ()
        return ("memory", "leak") if suite and "passes" not in suite.declared else declared.passes

    @property
    def _declared_budgets(self) -> dict[str, Budget]:
        return self.declared.budget | self.variant.budget

    def _usual_budget(self, row: Row) -> Budget:
        metric, declared = row.metric, self._declared_budgets.get(row.metric.name)
        if metric.measured_in == "leak":
            calls = _leak_calls(row.case) if row.case else 1
            for_call = Budget.parse(f"{_FOR_LEAKS.amount * 1000 / calls:g} KiB")
            return declared or (for_call if calls > 1 else _FOR_LEAKS)
        if metric.measured_in == "memory":
            level = row.comparison.baseline if row.comparison and not metric.per else float("inf")
            is_beside_peak = metric.name == "host_footprint" and self.declared.metric == "time"
            least = _LEAST_FOR_FOOTPRINT if is_beside_peak else _LEAST_FOR_PEAKS
            return least if _FOR_PEAKS.limit(metric) * level < least.limit(metric) else _FOR_PEAKS
        return declared if declared and not declared.relative and not row.ratio else _USUAL


def _leak_calls(case: Case) -> float:
    """Return how many calls each trial of the leak pass has made."""
    return case.leak[0].counts.get(LEAK_CALLS, 1) if case.leak else 1


def jobs_of(
    declaration: Declaration, query: Query, revision: str, options: CompareOptions
) -> Iterator[CompareJob]:
    machine = hardware.label(None, host := hardware.hardware())
    chosen = {**declaration.compare.budget, **options.budgets}
    for benchmark in declaration.select(query.names):
        variants = (v for v in benchmark.variants if not query.variants or v.name in query.variants)
        for variant in () if benchmark.imported else variants:
            cases = query.cases_of(benchmark)
            yield CompareJob(benchmark, variant, cases, revision, host, machine, options, chosen)
