"""Which record stands for each machine, and in what state."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from msgspec import structs

from ..model.declaration import Benchmark, case_text
from ..model.errors import UserError
from ..model.origin import Imported, Origin
from ..model.record import Record
from . import records
from .freshness import Checkout, is_too_old

State = Literal["fresh", "stale", "missing", "failed", "skipped"]

_NO_RECORD = "it has no record there"


@dataclass(frozen=True)
class Result:
    """What one machine has to show for one benchmark."""

    machine: str | None
    state: State
    reason: str = ""
    record: Record | None = None
    path: Path | None = None
    attempts: int = 0  # How many records have this one's key.
    outdated: bool = False  # A failed record can be so too.
    origin: Origin | None = None  # Only for imported timings.

    @property
    def suffices(self) -> bool:
        """Whether it can stand in for other machines. One where all was skipped cannot."""
        return self.state == "fresh" and bool(self.record and self.record.compares_anything)

    @property
    def shows_wrong_outputs(self) -> bool:
        return bool(self.record and self.record.mismatched and not self.outdated)


@dataclass(frozen=True)
class Status:
    benchmark: Benchmark
    results: list[Result]  # The published ones, the preferred first.
    damaged: list[str]
    all_required: bool  # Otherwise one fresh result is enough.

    def only(self, machines: Sequence[str]) -> "Status":
        """For a reader who asked for these machines, so another's fresh result is no help."""
        known = {result.machine: result for result in self.results if result.machine}
        if not machines or not known:
            return self
        results = [known.get(each) or Result(each, "missing", _NO_RECORD) for each in machines]
        return replace(self, results=results, all_required=True)

    @property
    def binding(self) -> list[Result]:
        """The results that warnings and checks answer for."""
        if self.all_required or not any(result.suffices for result in self.results):
            return self.results
        return [each for each in self.results if each.state == "fresh" or each.shows_wrong_outputs]

    @property
    def fresh(self) -> bool:
        return all(result.state == "fresh" for result in self.binding)


def status_of(benchmark: Benchmark, folder: Path, checkout: Checkout) -> Status:
    damaged: list[str] = []
    labels = benchmark.machines or records.machines(folder, benchmark.name)
    results = [result_of(benchmark, label, folder, checkout, damaged) for label in labels]
    if not benchmark.machines:
        results = sorted((result for result in results if result.record), key=_preference)
    reason = "no record can be read" if damaged else "it has never been measured"
    results = results or [Result(None, "missing", reason)]
    return Status(benchmark, results, damaged, bool(benchmark.machines))


def imported_status(benchmark: Benchmark, found: Sequence[Imported]) -> Status:
    results = []
    for machine, record, origin in map(structs.astuple, found):
        if benchmark.max_age and not origin.date:
            raise UserError(
                f"{benchmark.name!r} has a max_age, but its file has no date. State one."
            )
        changes = [f"its date, {origin.date}, is older than max_age"] * is_too_old(
            record, benchmark
        )
        results.append(replace(_result(machine, record, changes), origin=origin))
    return Status(benchmark, results, [], all_required=True).only(benchmark.machines)


def result_of(
    benchmark: Benchmark, machine: str, folder: Path, checkout: Checkout, damaged: list[str]
) -> Result:
    """The newest fresh record, or failing that the newest."""
    paths = records.newest_first(folder, benchmark.name, machine)
    newest = None
    for path, record in readable(paths, damaged):
        attempts = sum(records.key_in_name(other) == record.key for other in paths)
        result = replace(judged(benchmark, machine, path, record, checkout), attempts=attempts)
        # Wrong outputs from today's code must not hide behind an older, luckier record.
        if result.state == "fresh" or result.shows_wrong_outputs:
            return result
        newest = newest or result
    return newest or Result(machine, "missing", _NO_RECORD)


def judged(
    benchmark: Benchmark, machine: str, path: Path, record: Record, checkout: Checkout
) -> Result:
    return replace(_result(machine, record, checkout.changes(benchmark, record)), path=path)


def readable(paths: list[Path], damaged: list[str]) -> Iterator[tuple[Path, Record]]:
    for path in paths:
        try:
            yield path, records.read(path)
        except UserError as error:
            damaged.append(str(error))


def _result(machine: str | None, record: Record, changes: list[str]) -> Result:
    state: State = "failed" if record.failed else "stale" if changes else "fresh"
    reason = "; ".join(_failures(record) + changes)
    return Result(machine, state, reason, record, outdated=bool(changes))


def _failures(record: Record) -> list[str]:
    failures: dict[tuple[str, str], str] = {}  # The same cause in many cases is told once.
    for case, variant, run in record.runs():
        if run.status == "failed":
            where = f" at {case_text(case.values)}" if case.values else ""
            told = f"variant {variant!r}{where} {run.reason.removesuffix('.')}"
            failures.setdefault((variant, run.reason), told)
    return list(failures.values())


def _preference(result: Result) -> tuple[bool, bool, bool, float]:
    record = result.record
    assert record
    return (
        not result.suffices,
        not record.compares_anything,
        record.device == "cpu",
        -record.created.timestamp(),
    )
