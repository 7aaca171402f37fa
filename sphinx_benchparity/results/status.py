"""Gather a benchmark's results on all its machines, and decide which of them must be fresh."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timezone
from pathlib import Path
from typing import TYPE_CHECKING

from ..declaration.cases import values_of
from ..declaration.keys import Benchmark
from ..freshness import changes
from ..freshness.checkout import Checkout
from ..model.errors import UserError
from ..model.masking import masked_case
from ..model.record import Case, Conditions, case_key
from ..store import records
from .choosing import result_of
from .dataset import Dataset
from .result import Result, judged, missing

if TYPE_CHECKING:
    from ..importers.assembly import Imported


@dataclass(frozen=True)
class Status:
    benchmark: Benchmark
    results: list[Result]  # One for each machine to show, with the preferred machine first.
    damaged: list[str]
    all_required: bool  # Otherwise one fresh result is enough.

    def only(self, machines: Sequence[str]) -> "Status":
        """Return the status for these machines only, each of which must then be fresh."""
        known = {result.machine: result for result in self.results if result.machine}
        if not machines or not known:
            return self
        results = [known.get(machine) or missing(machine) for machine in machines]
        return replace(self, results=results, all_required=True)

    @property
    def binding(self) -> list[Result]:
        """Return the results whose problems give a warning, or fail a check."""
        if self.all_required or not any(result.suffices for result in self.results):
            return [result for result in self.results if not result.dated]
        return [r for r in self.results if r.state == "fresh" or r.shows_wrong_outputs]

    @property
    def fresh(self) -> bool:
        return all(result.state == "fresh" for result in self.binding)


def status_of(benchmark: Benchmark, checkout: Checkout) -> Status:
    damaged: list[str] = []
    try:
        labels = benchmark.machines or records.machines(checkout.results, benchmark.name)
        results = [result_of(benchmark, label, checkout, damaged) for label in labels]
    except UserError as error:  # A folder cannot be read, so any record may be hidden.
        results, damaged = [], [str(error)]
    if not benchmark.machines:
        results = sorted((result for result in results if result.record), key=_preference)
    reason = "no record can be read" if damaged else "it has never been measured"
    results = results or [Result(None, "missing", reason)]
    return Status(benchmark, results, damaged, bool(benchmark.machines))


def imported_status(benchmark: Benchmark, folder: Path) -> Status:
    """Read a benchmark's imported files, and return its status with the cases that they hold."""
    from ..importers.assembly import imported  # Slow to import, and most projects import nothing.

    machines = imported(benchmark, folder)
    if benchmark.baseline.by:
        cases = tuple(case.values for case in next(iter(machines.values())))
        benchmark = replace(benchmark, paired=cases, sweep=values_of(cases))
    results = [_imported(benchmark, machine, cases) for machine, cases in machines.items()]
    return Status(benchmark, results, [], all_required=True).only(benchmark.machines)


def _imported(benchmark: Benchmark, machine: str, items: "list[Imported]") -> Result:
    origin, baseline = items[0].origin, benchmark.baseline.name
    if benchmark.max_age and not origin.date:
        raise UserError(f"{benchmark.name!r} has a max_age, but its file has no date. Set 'date'.")
    made = datetime.combine(origin.date or date.min, time(), timezone.utc)
    stale = changes.in_age(benchmark, made, f"its date, {origin.date},")
    cases = [Case(masked_case(item.values), item.runs, Conditions()) for item in items]
    parts = {
        case_key(case.values): judged(
            machine, Dataset(baseline, [case], item.origin, item.columns), stale
        )
        for case, item in zip(cases, items, strict=True)
    }
    return replace(judged(machine, Dataset(baseline, cases, origin), stale), parts=parts)


def _preference(result: Result) -> tuple[bool, bool, bool, float]:
    """Return a key that sorts fresh results first, then those that ran, GPUs, and the newest."""
    assert result.record
    assert result.data
    is_on_cpu, age = result.record.device == "cpu", -result.record.created.timestamp()
    return not result.suffices, not result.data.compares_anything, is_on_cpu, age
