"""pyperf's JSON. Values are per loop, and each run is a process."""

from typing import Any

from msgspec import Struct

from ..model.errors import UserError
from .timings import Timings, amounts, day, pick, shaped

TOOL = "pyperf"

_UNITS = {"second": "s", "byte": "B"}
_VERSIONS = ("1.0", 6, 5)


class _Run(Struct):
    metadata: dict[str, Any] = {}
    values: list[Any] = []  # A calibration run has none.
    samples: list[Any] = []  # Their name in version 5.


class _Benchmark(Struct):
    runs: list[_Run]
    metadata: dict[str, Any] = {}
    common_metadata: dict[str, Any] = {}  # Version 5.


class _File(Struct):
    benchmarks: list[_Benchmark]
    metadata: dict[str, Any] = {}


def recognises(data: dict[str, Any]) -> bool:
    return "version" in data and "benchmarks" in data and "context" not in data


def read(data: dict[str, Any], name: str) -> Timings:
    if data["version"] not in _VERSIONS:
        raise UserError(
            f"is in version {data['version']!r:.20} of pyperf's format, which we cannot read. "
            "Save it again with 'pyperf convert'."
        )
    file = shaped(data, _File)
    entries = {}
    for benchmark in file.benchmarks:
        first = benchmark.runs[0].metadata if benchmark.runs else {}
        merged = file.metadata | benchmark.common_metadata | benchmark.metadata | first
        entries[str(merged.get("name"))] = benchmark.runs, merged
    runs, metadata = pick(name, entries)
    if (unit := str(metadata.get("unit", "second"))) not in _UNITS:
        raise UserError(f"{name!r} is in the unit {unit!r}. Only times and sizes can be shown.")
    python = metadata.get("python_version")
    by_process = [amounts(run.values or run.samples, repr(name)) for run in runs]
    return Timings(
        values=[value for values in by_process for value in values],
        blocks=[str(process) for process, values in enumerate(by_process) for _ in values],
        unit=_UNITS[unit],
        hardware=str(metadata.get("cpu_model_name", "")),
        software=f"Python {python}" if python else "",
        date=day(metadata.get("date")),
    )
