"""Define `Result`: a benchmark's samples from one machine, and whether they are fresh."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from ..declaration.keys import CaseValues
from ..model.errors import UserError, unknown
from ..model.metrics import BUILT_IN, PHASE, Metric, statistic_named
from ..model.origin import Columns, Origin
from ..model.record import Case, OwnMetric, Record, Run, case_key
from ..model.text import at_case
from ..model.units import SECONDS

STATISTICS = ("p50", "p99", "mean", "max")  # The usual statistics of `trial.observe` values.


@dataclass(frozen=True)
class Dataset:
    baseline: str
    cases: list[Case]
    source: Record | Origin
    # Imported samples, by variant. There may be too many to store as `Sample` objects.
    columns: Mapping[str, Columns] = field(default_factory=dict)

    @cached_property
    def own_metrics(self) -> dict[str, Metric]:
        metrics = {}
        for name, own in self.source.metrics.items() if isinstance(self.source, Record) else ():
            words = name.removeprefix(PHASE).replace("_", " ")
            title = f"{words} time" if name.startswith(PHASE) else words
            by_mean = own.unit not in SECONDS
            metrics[name] = Metric(name, title, own.unit, own.better, by_mean=by_mean)
        return metrics

    @cached_property
    def observed(self) -> dict[str, OwnMetric]:
        return {block.name: block.kind for case in self.cases for block in case.observed}

    @cached_property
    def counts(self) -> list[str]:
        if isinstance(self.source, Origin):
            count, slash, _ = self.source.metric.partition("/")
            return [count] if slash else []
        samples = (sample for case in self.cases for sample in case.timing)
        return list(dict.fromkeys(name for sample in samples for name in sample.counts))

    def runs(self) -> list[tuple[Case, str, Run]]:
        return [(case, name, run) for case in self.cases for name, run in case.runs.items()]

    @property
    def mismatched(self) -> bool:
        return any(run.outputs == "mismatch" for _, _, run in self.runs())

    @property
    def compares_with_baseline(self) -> bool:
        ran = (case.runs[self.baseline].status == "measured" for case in self.cases)
        return self.compares_anything and any(ran)

    @property
    def compares_anything(self) -> bool:
        ran = [[run.status == "measured" for run in case.runs.values()] for case in self.cases]
        return any(sum(flags) >= min(len(flags), 2) for flags in ran)  # A lone variant counts too.


def metric_named(name: str, datasets: Iterable[Dataset], stated: Iterable[str] = ()) -> Metric:
    """Return the metric with this name, which is built in or reported in one of the datasets.

    Raise `UserError` if there is none. A name may divide by a count, as `time/step` does. `stated`
    names the counts that the declaration gives, besides those in the datasets.
    """
    base, slash, count = name.partition("/")
    metrics, counts = dict(BUILT_IN), set(stated)
    observed: dict[str, OwnMetric] = {}
    for dataset in datasets:
        metrics |= dataset.own_metrics
        observed |= dataset.observed
        counts.update(dataset.counts if slash else ())
    # A count may itself be named `time`. Then it divides a metric, like any other count.
    if count in metrics and metrics[count].is_time and not (base in metrics and count in counts):
        _check_count(base, counts, name, example="token")
        return metrics[count].as_rate(base)
    if base not in metrics:
        statistics = (statistic_named(base, key, o.unit, o.better) for key, o in observed.items())
        if not (statistic := next(filter(None, statistics), None)):
            usual = (f"{key}.{suffix}" for key in observed for suffix in STATISTICS)
            raise UserError(unknown("metric", base, [*metrics, *usual]))
        metrics[base] = statistic
    if slash and (metrics[base].observed or metrics[base].is_error):
        raise UserError(f"{base!r} cannot be divided by a count. Remove '/{count}'.")
    if not slash:
        return metrics[base]
    _check_count(count, counts, name, example="epoch")
    return metrics[base].divided_by(count)


def _check_count(count: str, known: set[str], metric: str, example: str) -> None:
    if count not in known:
        remedy = "" if known else f" Report it with trial.count({count or example}=...)."
        raise UserError(f"in {metric!r}, {unknown('count', count, sorted(known))}{remedy}")


# The last two are for a comparison with another commit.
State = Literal["fresh", "stale", "missing", "failed", "skipped", "unchanged", "new"]


@dataclass(frozen=True)
class Result:
    machine: str | None
    state: State
    reason: str = ""
    data: Dataset | None = None
    path: Path | None = None
    attempts: int = 0  # How many records there are of this same code on this machine.
    stale: Sequence[str] = ()  # What has changed since. A failed result can be stale too.
    later_failure: str = ""  # How a newer measurement of the same code failed.
    # By variant, the day on which this same code gave other outputs than the baseline.
    earlier_mismatches: Mapping[str, str] = field(default_factory=dict)
    dated: bool = False  # Whether it is stale, on a machine that the key `dated` excuses.
    parts: Mapping[bytes, "Result"] = field(default_factory=dict)  # By `case_key`.

    def part(self, values: CaseValues) -> "Result":
        """Return the part of this result that is about the case with these parameter values.

        If there is no such part, as when nothing was measured, return this result itself.
        """
        return self.parts.get(case_key(values), self)

    @property
    def outdated(self) -> bool:
        return bool(self.stale)

    @property
    def on_machine(self) -> str:
        """Return " on a100" for a message, or nothing if no machine has measured this."""
        return f" on {self.machine}" if self.machine else ""

    @property
    def paths(self) -> list[Path]:
        return list(dict.fromkeys(part.path for part in self.parts.values() if part.path))

    @property
    def record(self) -> Record | None:
        return self.data.source if self.data and isinstance(self.data.source, Record) else None

    @property
    def origin(self) -> Origin | None:
        return self.data.source if self.data and isinstance(self.data.source, Origin) else None

    @property
    def suffices(self) -> bool:
        """Return whether this result is enough, so that other machines' results need not be fresh.

        It must be fresh itself, and enough of its variants must have run to give a comparison.
        """
        return self.state == "fresh" and bool(self.data and self.data.compares_anything)

    @property
    def shows_wrong_outputs(self) -> bool:
        parts = self.parts.values() or [self]
        return any(part.data and part.data.mismatched and not part.outdated for part in parts)

    @property
    def is_usable(self) -> bool:
        """Return whether this result is of the current code, and no failure prevents comparing."""
        if self.outdated or not self.data:
            return False
        return self.state == "fresh" or self.data.mismatched or self.data.compares_with_baseline


def judged(machine: str | None, data: Dataset, stale: Sequence[str]) -> Result:
    """Wrap the data in a `Result`, and decide whether its state is failed, stale or fresh.

    `stale` lists what has changed since the measurement.
    """
    failures: dict[tuple[str, str], str] = {}  # A cause that cases share is reported once.
    for case, variant, run in data.runs():
        if run.status == "failed":
            text = f"variant {variant!r}{at_case(case.values)} {run.reason.removesuffix('.')}"
            failures.setdefault((variant, run.reason), text)
    state: State = "failed" if failures else "stale" if stale else "fresh"
    return Result(machine, state, "; ".join([*failures.values(), *stale]), data, stale=stale)


def missing(machine: str) -> Result:
    return Result(machine, "missing", "it has no record there")
