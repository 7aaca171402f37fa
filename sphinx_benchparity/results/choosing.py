"""Which record stands for each case on one machine."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from ..declaration.keys import Benchmark
from ..freshness import changes
from ..freshness.checkout import Checkout
from ..model.record import Record, case_key
from ..model.text import case_text, some
from ..store import records
from .dataset import Dataset
from .result import Result, judged, missing

Parts = dict[bytes, Result]  # By `case_key`.


@dataclass
class _Group:
    """The best result for each case, out of records that share hardware and software."""

    facts: dict[object, object] = field(default_factory=dict)
    parts: Parts = field(default_factory=dict)
    standing: int = 0
    has_wrong_outputs: bool = False

    def admits(self, facts: dict[object, object]) -> bool:
        return all(self.facts.get(name, fact) == fact for name, fact in facts.items())

    def offer(self, key: bytes, part: Result) -> None:
        """They come newest first. The first that stands is taken, or failing that the first."""
        if key not in self.parts or (part.stands and not self.parts[key].stands):
            self.parts[key] = part
            self.standing += part.stands
            self.has_wrong_outputs |= part.shows_wrong_outputs


def result_of(
    benchmark: Benchmark,
    machine: str,
    checkout: Checkout,
    damaged: list[str],
    usable: Callable[[Record], bool] = lambda _: True,
) -> Result:
    """It reads no further back than it must."""
    wanted = set(map(case_key, benchmark.cases()))
    paths = records.newest_first(checkout.results, benchmark.name, machine)
    attempts = Counter(map(records.key_in_name, paths))
    groups: list[_Group] = []
    failures: dict[bytes, str] = {}
    newest = None
    for path, record in records.readable(paths, damaged):
        newest = newest or record
        if not usable(record):
            continue
        facts = changes.surroundings(record) if len(wanted) > 1 else {}
        if not (group := next((each for each in groups if each.admits(facts)), None)):
            groups.append(group := _Group())
        group.facts |= facts
        for key, part in parts_of(benchmark, machine, path, record, checkout).items():
            if key in wanted:
                later = failures.get(key, "") if part.stands else ""
                group.offer(key, replace(part, attempts=attempts[record.key], later_failure=later))
            if part.state == "failed" and not part.outdated:
                failures.setdefault(
                    key, f"a measurement on {record.created:%Y-%m-%d} failed: {part.reason}"
                )
        if group.standing == len(wanted):
            break
    if not newest:
        return missing(machine)
    best = max(
        groups,
        key=lambda each: (each.has_wrong_outputs, each.standing, bool(each.parts)),
        default=_Group(),
    )
    return combined(benchmark, machine, best.parts, newest)


def parts_of(
    benchmark: Benchmark, machine: str, path: Path | None, record: Record, checkout: Checkout
) -> Parts:
    stale, parts = changes.in_checkout(benchmark, record, checkout), {}
    for case in record.cases:
        part = judged(machine, Dataset(record.baseline, [case], record), stale)
        dated = part.outdated and machine in benchmark.dated
        parts[case_key(case.values)] = replace(part, path=path, dated=dated)
    return parts


def combined(benchmark: Benchmark, machine: str, found: Parts, newest: Record) -> Result:
    """The result for all the declared cases. `newest` describes it if none was found."""
    cases = {case_key(values): values for values in benchmark.cases()}
    present = [found[key] for key in cases if key in found]
    sources = [part.record for part in present if part.record] or [newest]
    source = max(sources, key=lambda record: record.created)
    if len(sources) > 1:
        metrics = {name: metric for record in sources for name, metric in record.metrics.items()}
        source = structs.replace(source, metrics=metrics)
    absent = some(case_text(cases[key], " ") or "its one case" for key in cases if key not in found)
    lacking = [f"it has no record of {absent}"] if absent else []
    stale = list(dict.fromkeys([*(why for part in present for why in part.stale), *lacking]))
    measured = [part.data.cases[0] for part in present if part.data]
    whole = judged(machine, Dataset(source.baseline, measured, source), stale)
    has_faults = any(
        not part.outdated and (part.state == "failed" or part.shows_wrong_outputs)
        for part in present
    )
    dated = machine in benchmark.dated
    unmeasured = replace(
        judged(machine, Dataset(source.baseline, [], source), lacking), dated=dated
    )
    return replace(
        whole,
        later_failure=next((part.later_failure for part in present if part.later_failure), ""),
        dated=dated and whole.outdated and not has_faults,
        parts={key: found.get(key, unmeasured) for key in cases},
    )
