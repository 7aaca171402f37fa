"""pytest-benchmark's JSON. Its seconds are already per iteration."""

from typing import Any

from msgspec import Struct

from ..model.errors import UserError
from ..model.text import some
from .timings import Timings, absent, amounts, day, shaped, summary

TOOL = "pytest-benchmark"


class _Stats(Struct):
    rounds: int
    median: float
    q1: float | None = None
    q3: float | None = None
    data: list[Any] | None = None


class _Benchmark(Struct):
    name: str
    stats: _Stats
    fullname: str = ""


class _File(Struct):
    benchmarks: list[_Benchmark]
    machine_info: dict[str, Any]
    commit_info: dict[str, Any] = {}
    datetime: str = ""


def recognises(data: dict[str, Any]) -> bool:
    return "machine_info" in data and "benchmarks" in data


def read(data: dict[str, Any], name: str) -> Timings:
    file = shaped(data, _File)
    matches = [each for each in file.benchmarks if name in (each.name, each.fullname)]
    if not matches:
        error = absent(name, (each.name for each in file.benchmarks))
        raise UserError(f"{error} A benchmark that failed is left out of the file.")
    if len(matches) > 1:
        choices = some(repr(each.fullname) for each in matches)
        raise UserError(f"has {len(matches)} benchmarks named {name!r}. Use one of {choices}.")
    stats, machine = matches[0].stats, file.machine_info
    if stats.data and len(stats.data) != stats.rounds:
        raise UserError(
            f"the data of {name!r} is truncated: it has {len(stats.data)} items for "
            f"{stats.rounds} rounds. Export it again with --benchmark-json."
        )
    cpu = machine["cpu"] if isinstance(machine.get("cpu"), dict) else {}
    python = machine.get("python_version")
    commit = str(file.commit_info.get("id") or "")
    return Timings(
        values=amounts(stats.data or (), f"the data of {name!r}"),
        summary=None if stats.data else summary(stats.median, stats.q1, stats.q3, repr(name)),
        hardware=str(cpu.get("brand_raw") or cpu.get("brand") or ""),
        software=f"Python {python}" if python else "",
        commit=commit if commit not in ("unknown", "unversioned") else "",
        date=day(file.datetime),
    )
