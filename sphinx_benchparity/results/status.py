"""Which result stands for each machine, and in what state."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timezone
from pathlib import Path
from typing import Literal

from ..declaration.keys import Benchmark
from ..freshness import changes
from ..freshness.checkout import Checkout
from ..model.errors import UserError
from ..model.origin import Origin
from ..model.record import Case, Conditions, Record
from ..model.text import case_text
from ..store import records
from .dataset import Dataset, dataset_of

State = Literal["fresh", "stale", "missing", "failed", "skipped"]

_NO_RECORD = "it has no record there"


@dataclass(frozen=True)
class Result:
    """What one machine has to show for one benchmark."""

    machine: str | None
    state: State
    reason: str = ""
    data: Dataset | None = None
    path: Path | None = None
    attempts: int = 0  # How many records have this one's key.
    outdated: bool = False  # Whether it is stale, which a failed one can be too.
    later_failure: str = ""  # What became of a newer measurement of the same code.

    @property
    def record(self) -> Record | None:
        return self.data.source if self.data and isinstance(self.data.source, Record) else None

    @property
    def origin(self) -> Origin | None:
        return self.data.source if self.data and isinstance(self.data.source, Origin) else None

    @property
    def suffices(self) -> bool:
        """Whether it can stand in for other machines. One where all was skipped cannot."""
        return self.state == "fresh" and bool(self.data and self.data.compares_anything)

    @property
    def shows_wrong_outputs(self) -> bool:
        return bool(self.data and self.data.mismatched and not self.outdated)


@dataclass(frozen=True)
class Status:
    benchmark: Benchmark
    results: list[Result]  # The published ones, the preferred first.
    damaged: list[str]
    all_required: bool  # Otherwise one fresh result is enough.

    def only(self, machines: Sequence[str]) -> "Status":
        """For a reader who asked for these machines: each of them must then be fresh."""
        known = {result.machine: result for result in self.results if result.machine}
        if not machines or not known:
            return self
        results = [known.get(each) or Result(each, "missing", _NO_RECORD) for each in machines]
        return replace(self, results=results, all_required=True)

    @property
    def binding(self) -> list[Result]:
        """The results whose problems give a warning, or fail a check."""
        if self.all_required or not any(result.suffices for result in self.results):
            return self.results
        return [each for each in self.results if each.state == "fresh" or each.shows_wrong_outputs]

    @property
    def fresh(self) -> bool:
        return all(result.state == "fresh" for result in self.binding)


def status_of(benchmark: Benchmark, folder: Path, checkout: Checkout) -> Status:
    damaged: list[str] = []
    try:
        labels = benchmark.machines or records.machines(folder, benchmark.name)
        results = [result_of(benchmark, label, folder, checkout, damaged) for label in labels]
    except UserError as error:  # A folder cannot be read, so any record may be hidden.
        results, damaged = [], [str(error)]
    if not benchmark.machines:
        results = sorted((result for result in results if result.record), key=_preference)
    reason = "no record can be read" if damaged else "it has never been measured"
    results = results or [Result(None, "missing", reason)]
    return Status(benchmark, results, damaged, bool(benchmark.machines))


def imported_status(benchmark: Benchmark, folder: Path) -> Status:
    from ..importers.assembly import imported  # Slow to import, and most projects import nothing.

    results = []
    for machine, runs, columns, origin in imported(benchmark, folder):
        if benchmark.max_age and not origin.date:
            raise UserError(
                f"{benchmark.name!r} has a max_age, but its file has no date. State one."
            )
        made = datetime.combine(origin.date or date.min, time(), timezone.utc)
        stale = changes.in_age(benchmark, made, f"its date, {origin.date},")
        data = Dataset(benchmark.baseline.name, [Case({}, runs, Conditions())], origin, columns)
        results.append(_result(machine, data, stale))
    return Status(benchmark, results, [], all_required=True).only(benchmark.machines)


def result_of(
    benchmark: Benchmark, machine: str, folder: Path, checkout: Checkout, damaged: list[str]
) -> Result:
    """The newest fresh record, or failing that the newest."""
    paths = records.newest_first(folder, benchmark.name, machine)
    newest, failure = None, ""
    for path, record in records.readable(paths, damaged):
        attempts = sum(records.key_in_name(other) == record.key for other in paths)
        result = replace(judged(benchmark, machine, path, record, checkout), attempts=attempts)
        # Wrong outputs from today's code must not hide behind an older, luckier record.
        if result.state == "fresh" or result.shows_wrong_outputs:
            return replace(result, later_failure=failure)
        newest = newest or result
        if not failure and not result.outdated:
            failure = f"a measurement on {record.created:%Y-%m-%d} failed: {result.reason}"
    return newest or Result(machine, "missing", _NO_RECORD)


def judged(
    benchmark: Benchmark, machine: str, path: Path, record: Record, checkout: Checkout
) -> Result:
    stale = changes.in_checkout(benchmark, record, checkout)
    return replace(_result(machine, dataset_of(record), stale), path=path)


def _result(machine: str | None, data: Dataset, stale: list[str]) -> Result:
    state: State = "failed" if data.failed else "stale" if stale else "fresh"
    return Result(machine, state, "; ".join(_failures(data) + stale), data, outdated=bool(stale))


def _failures(data: Dataset) -> list[str]:
    failures: dict[tuple[str, str], str] = {}  # The same cause in many cases is told once.
    for case, variant, run in data.runs():
        if run.status == "failed":
            where = f" at {case_text(case.values)}" if case.values else ""
            told = f"variant {variant!r}{where} {run.reason.removesuffix('.')}"
            failures.setdefault((variant, run.reason), told)
    return list(failures.values())


def _preference(result: Result) -> tuple[bool, bool, bool, float]:
    record = result.record
    assert record
    assert result.data
    return (
        not result.suffices,
        not result.data.compares_anything,
        record.device == "cpu",
        -record.created.timestamp(),
    )
