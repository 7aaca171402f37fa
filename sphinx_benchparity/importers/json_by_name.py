"""Read the JSON files of hyperfine, pyperf and Google Benchmark.

In these formats, a variant's name is enough to select its result.
"""

import re
from collections import defaultdict
from typing import Any

from msgspec import Struct

from ..model.caveats import Caveat
from ..model.errors import UserError, unknown
from ..model.origin import Summary
from ..model.units import SECONDS
from .timings import Timings, amounts, day, pick, shaped, summary

_PYPERF_UNITS = {"second": "s", "byte": "B"}
_PYPERF_VERSIONS = ("1.0", 6, 5)
_OLD_GOOGLE_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv|BigO|RMS)")


class _HyperfineResult(Struct):
    command: str
    median: float | None = None
    times: list[Any] | None = None
    exit_codes: list[int | None] = []


class _HyperfineFile(Struct):
    results: list[_HyperfineResult]


def hyperfine(data: dict[str, Any], name: str) -> Timings:
    """Read the times of the command `name` from hyperfine's JSON.

    Memory is not read, since hyperfine reports the maximum over all commands, not this command's.
    """
    results = shaped(data, _HyperfineFile).results
    result = pick(name, {entry.command: entry for entry in results})
    if sum(entry.command == name for entry in results) > 1:
        raise UserError(f"has several commands named {name!r}. Name each with --command-name.")
    if failed := [code for code in result.exit_codes if code != 0]:
        how = "was killed by a signal" if failed[0] is None else f"exited with status {failed[0]}"
        runs = f"{len(failed)} of {len(result.exit_codes)} runs"
        return Timings(status="failed", reason=f"{how} in {runs} under hyperfine")
    if not result.times:
        return Timings(summary=summary(result.median, None, None, repr(name)))
    return Timings(amounts(result.times, repr(name)))


class _PyperfRun(Struct):
    metadata: dict[str, Any] = {}
    values: list[Any] = []  # A calibration run has none.
    samples: list[Any] = []  # Their name in version 5.


class _PyperfBenchmark(Struct):
    runs: list[_PyperfRun]
    metadata: dict[str, Any] = {}
    common_metadata: dict[str, Any] = {}  # Version 5.


class _PyperfFile(Struct):
    benchmarks: list[_PyperfBenchmark]
    metadata: dict[str, Any] = {}


def pyperf(data: dict[str, Any], name: str) -> Timings:
    """Read the benchmark `name` from pyperf's JSON, in which times are already per iteration.

    Each pyperf run has its own process, so each run becomes one block.
    """
    if data["version"] not in _PYPERF_VERSIONS:
        raise UserError(
            f"is in version {data['version']!r:.20} of pyperf's format, which we cannot read. "
            "Save it again with 'pyperf convert'."
        )
    file, entries = shaped(data, _PyperfFile), {}
    for benchmark in file.benchmarks:
        first = benchmark.runs[0].metadata if benchmark.runs else {}
        merged = file.metadata | benchmark.common_metadata | benchmark.metadata | first
        entries[str(merged.get("name"))] = benchmark.runs, merged
    runs, metadata = pick(name, entries)
    if (unit := str(metadata.get("unit", "second"))) not in _PYPERF_UNITS:
        raise UserError(f"{name!r} is in the unit {unit!r}. Only times and sizes can be shown.")
    by_process = [amounts(run.values or run.samples, repr(name)) for run in runs]
    return Timings(
        values=[value for values in by_process for value in values],
        blocks=[str(process) for process, values in enumerate(by_process) for _ in values],
        unit=_PYPERF_UNITS[unit],
        hardware=str(metadata.get("cpu_model_name", "")),
        python=str(metadata.get("python_version") or ""),
        date=day(metadata.get("date")),
    )


class _GoogleRow(Struct):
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

    @property
    def seconds(self) -> float:
        if self.time_unit not in SECONDS:
            raise UserError(f"in {self.name!r}, {unknown('time_unit', self.time_unit, SECONDS)}")
        return amounts([self.real_time], repr(self.name))[0] * SECONDS[self.time_unit]


class _GoogleFile(Struct):
    context: dict[str, Any]
    benchmarks: list[_GoogleRow]


def google_benchmark(data: dict[str, Any], name: str) -> Timings:
    """Read the times of the benchmark `name` from Google Benchmark's JSON.

    The file has a row for each repetition, and rows of statistics. The median is used only if the
    file has no repetitions.
    """
    file, entries = shaped(data, _GoogleFile), defaultdict(list)
    for row in file.benchmarks:
        if not row.run_type and (old := _OLD_GOOGLE_AGGREGATE.fullmatch(row.name)):
            row.run_name, row.run_type, row.aggregate_name = old[1], "aggregate", old[2]
        entries[row.run_name or row.name].append(row)
    timings = _google_timings(pick(name, entries))
    timings.date = day(file.context.get("date"))
    if cores := file.context.get("num_cpus"):  # Its clock rate varies from run to run.
        timings.hardware = f"{cores} CPUs"
    if file.context.get("library_build_type") == "debug":
        sentence = "Google Benchmark was built for debugging."
        timings.caveats.append(Caveat("other-setup", sentence, "Use a release build."))
    return timings


def _google_timings(rows: list[_GoogleRow]) -> Timings:
    for row in rows:
        if row.error_occurred:
            message = row.error_message
            return Timings(status="failed", reason=f"gave an error in Google Benchmark: {message}")
        if row.skipped:
            return Timings(status="skipped", reason=row.skip_message or "skipped")
    if repetitions := [row.seconds for row in rows if row.run_type != "aggregate"]:
        return Timings(repetitions)
    medians = (Summary(row.seconds) for row in rows if row.aggregate_name == "median")
    return Timings(summary=next(medians, None))
