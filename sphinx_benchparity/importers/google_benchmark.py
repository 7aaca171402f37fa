"""Google Benchmark's JSON: a row per repetition, with aggregates among them."""

import re
from collections import defaultdict
from typing import Any

from msgspec import Struct

from ..model.caveats import Caveat
from ..model.errors import UserError, unknown
from ..model.units import SECONDS
from .timings import Timings, amounts, day, pick, shaped, summary

TOOL = "Google Benchmark"

_OLD_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv|BigO|RMS)")


class _Row(Struct):
    name: str
    run_name: str = ""
    run_type: str = ""
    aggregate_name: str = ""
    real_time: Any = None
    time_unit: str = "ns"
    error_occurred: bool = False
    error_message: str = ""
    skipped: bool = False
    skip_message: str = ""


class _File(Struct):
    context: dict[str, Any]
    benchmarks: list[_Row]


def recognises(data: dict[str, Any]) -> bool:
    return "context" in data and "benchmarks" in data


def read(data: dict[str, Any], name: str) -> Timings:
    file = shaped(data, _File)
    entries = defaultdict(list)
    for row in file.benchmarks:
        if not row.run_type and (old := _OLD_AGGREGATE.fullmatch(row.name)):
            row.run_name, row.run_type, row.aggregate_name = old[1], "aggregate", old[2]
        entries[row.run_name or row.name].append(row)
    timings = _timings(pick(name, entries), name)
    timings.date = day(file.context.get("date"))
    if cores := file.context.get("num_cpus"):  # Its clock rate varies from run to run.
        timings.hardware = f"{cores} CPUs"
    if file.context.get("library_build_type") == "debug":
        sentence = "Google Benchmark was built for debugging."
        timings.caveats.append(Caveat("other-setup", sentence, "Use a release build."))
    return timings


def _timings(rows: list[_Row], name: str) -> Timings:
    for row in rows:
        if row.error_occurred:
            message = row.error_message
            return Timings(status="failed", reason=f"gave an error in Google Benchmark: {message}")
        if row.skipped:
            return Timings(status="skipped", reason=row.skip_message or "skipped")
    if repetitions := [row for row in rows if row.run_type != "aggregate"]:
        return Timings([_seconds(row) for row in repetitions])
    medians = [_seconds(row) for row in rows if row.aggregate_name == "median"]
    return Timings(summary=summary(medians[0], None, None, repr(name)) if medians else None)


def _seconds(row: _Row) -> float:
    if row.time_unit not in SECONDS:
        raise UserError(f"in {row.name!r}, {unknown('time_unit', row.time_unit, SECONDS)}")
    return amounts([row.real_time], repr(row.name))[0] * SECONDS[row.time_unit]
