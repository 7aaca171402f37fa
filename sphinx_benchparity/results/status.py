"""Choose which records to show for a benchmark, and decide which of them must be fresh.

docs/reference/records.md has the rules.
"""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timezone
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from ..declaration.cases import values_of
from ..declaration.keys import Benchmark
from ..freshness import changes
from ..freshness.checkout import Checkout
from ..model.errors import UserError
from ..model.masking import masked_case
from ..model.record import Case, Conditions, Hardware, Record, case_key
from ..model.text import case_text, some
from ..store import records
from .baselines import dataset_of
from .result import Dataset, Result, judged, missing

if TYPE_CHECKING:
    from ..importers.assembly import Imported


Parts = dict[bytes, Result]  # By `case_key`.


def result_of(benchmark: Benchmark, machine: str, checkout: Checkout, damaged: list[str]) -> Result:
    """Return a benchmark's result on one machine, from the newest usable record of each case.

    A case with no usable record gets a stale or failed result. Records that cannot be read are
    reported in `damaged`.
    """
    unsettled = set(map(case_key, benchmark.cases()))
    paths = records.newest_first(checkout.results, benchmark.name, machine)
    attempts = defaultdict(list)
    for path in paths:
        attempts[records.key_in_name(path)].append(path)
    shown: Parts = {}
    failures: dict[bytes, str] = {}
    newest = None
    for path, record in records.readable(paths, damaged):
        newest = newest or record
        mismatches = _mismatches(record, set(attempts[record.key]) - {path})
        for key, found in parts_of(benchmark, machine, path, record, checkout).items():
            if key not in unsettled:
                continue
            part = replace(found, attempts=len(attempts[record.key]))
            if part.is_usable:
                failure, differed = failures.get(key, ""), mismatches[key]
                part = _with_local_changes(benchmark, machine, part, checkout)
                shown[key] = replace(part, later_failure=failure, earlier_mismatches=differed)
                unsettled.remove(key)
                continue
            if key not in shown or (
                _is_failure_of_other_code(shown[key]) and part.state == "stale"
            ):
                shown[key] = part
            if not part.outdated:
                text = f"a measurement on {record.created:%Y-%m-%d} failed: {part.reason}"
                failures.setdefault(key, text)
        if not unsettled:
            break
    return combined(benchmark, machine, shown, newest) if newest else missing(machine)


def _is_failure_of_other_code(part: Result) -> bool:
    """Return whether `part` is a failure of older code, which may have been fixed since."""
    has_mismatch = bool(part.data and part.data.mismatched)
    return part.state == "failed" and part.outdated and not (part.dated or has_mismatch)


def _with_local_changes(
    benchmark: Benchmark, machine: str, part: Result, checkout: Checkout
) -> Result:
    """Mark a result as stale if its data files or environment variables have changed.

    Only the machine that measured the result can see such a change. It does not then fall back to
    an older record, because other machines would still show the newer record.
    """
    assert part.data
    assert part.record
    inputs = part.record.inputs
    has_any = inputs.variables or not all(name.endswith(".py") for name in inputs.machine)
    if not has_any or not _is_from_here(machine, part.record):
        return part
    if not (stale := changes.in_local_inputs(benchmark, part.record, checkout)):
        return part
    found = judged(machine, part.data, stale)
    is_dated = changes.may_be_dated(benchmark, machine, part.record)
    return replace(found, path=part.path, attempts=part.attempts, dated=is_dated)


def _is_from_here(machine: str, record: Record) -> bool:
    """Return whether the record was measured on the machine that we are running on.

    If BENCHPARITY_MACHINE is set, compare it with `machine`. Otherwise compare the hardware.
    """
    if label := os.environ.get("BENCHPARITY_MACHINE"):
        return machine == label
    return _label_by_hardware(record.hardware) == _own_label()


def _label_by_hardware(host: Hardware | None) -> str:
    from ..engine.host import hardware  # Slow to import, and most records have no such input.

    return hardware.label(None, host or hardware.hardware())


_own_label = cache(partial(_label_by_hardware, None))


def _mismatches(shown: Record, attempts: set[Path]) -> dict[bytes, dict[str, str]]:
    """Return the dates on which other records of the same code had outputs that did not match.

    The dates are by case and then by variant. `attempts` has the paths of those records. A record
    with other software versions than `shown` is ignored, since an upgrade may have fixed the fault.
    """

    def versions(record: Record) -> list[object]:
        return [(stack.python, stack.packages, stack.revision) for stack in record.stacks.values()]

    dates: dict[bytes, dict[str, str]] = defaultdict(dict)
    for record in records.containing('"mismatch"', sorted(attempts)):
        for case in record.cases if versions(record) == versions(shown) else ():
            for name, run in case.runs.items():
                if run.outputs == "mismatch":
                    dates[case_key(case.values)][name] = f"{record.created:%Y-%m-%d}"
    return dates


def parts_of(
    benchmark: Benchmark, machine: str, path: Path | None, record: Record, checkout: Checkout
) -> Parts:
    stale, parts = changes.in_checkout(benchmark, record, checkout), {}
    for case in record.cases:
        part = judged(machine, dataset_of(record, case, benchmark), stale)
        dated = part.outdated and changes.may_be_dated(benchmark, machine, record)
        parts[case_key(case.values)] = replace(part, path=path, dated=dated)
    return parts


def combined(benchmark: Benchmark, machine: str, found: Parts, newest: Record) -> Result:
    """Join the results of single cases into one result for the whole benchmark on one machine.

    If `found` has none of the declared cases, the result refers to the record `newest`.
    """
    cases = {case_key(values): values for values in benchmark.cases()}
    present = [found[key] for key in cases if key in found]
    sources = [part.record for part in present if part.record] or [newest]
    source = max(sources, key=lambda record: record.created)
    if len(sources) > 1:
        metrics = {name: metric for record in sources for name, metric in record.metrics.items()}
        source = structs.replace(source, metrics=metrics)
    without_record = (masked_case(values) for key, values in cases.items() if key not in found)
    absent = some(case_text(values, " ") or "its one case" for values in without_record)
    lacking = [f"it has no record of {absent}"] if absent else []
    stale = list(dict.fromkeys([*(why for part in present for why in part.stale), *lacking]))
    measured = [part.data.cases[0] for part in present if part.data]
    whole = judged(machine, Dataset(benchmark.baseline.name, measured, source), stale)
    has_faults = any(
        not part.outdated and (part.state == "failed" or part.shows_wrong_outputs)
        for part in present
    )
    dated = all(changes.may_be_dated(benchmark, machine, record) for record in sources)
    unmeasured = replace(
        judged(machine, Dataset(source.baseline, [], source), lacking), dated=dated
    )
    return replace(
        whole,
        later_failure=next((part.later_failure for part in present if part.later_failure), ""),
        dated=dated and whole.outdated and not has_faults,
        parts={key: found.get(key, unmeasured) for key in cases},
    )


@dataclass(frozen=True)
class Status:
    benchmark: Benchmark
    results: list[Result]  # One for each machine to show, with the preferred machine first.
    damaged: list[str]
    all_required: bool  # Otherwise one fresh result is enough.

    def only(self, machines: Sequence[str]) -> "Status":
        """Return this status with only the given machines, which must then all be fresh."""
        known = {result.machine: result for result in self.results if result.machine}
        if not machines or not known:
            return self
        results = [known.get(machine) or missing(machine) for machine in machines]
        return replace(self, results=results, all_required=True)

    @property
    def binding(self) -> list[Result]:
        """Return the results in which a problem should cause a warning or fail a check.

        If one fresh machine is enough and there is one, the other machines' stale or failed results
        are left out, unless their outputs differ. A stale result that the declaration's key `dated`
        excuses is left out too.
        """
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
    """Read the files of timings that a benchmark imports, and return the benchmark's `Status`.

    If the files define the cases, the benchmark in the status is given those cases.
    """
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
    """Return a sort key that puts the best machine to show first.

    Prefer a fresh result, then a result whose variants ran, then a GPU, and then the newest record.
    """
    assert result.record
    assert result.data
    is_on_cpu, age = result.record.device == "cpu", -result.record.created.timestamp()
    return not result.suffices, not result.data.compares_anything, is_on_cpu, age
