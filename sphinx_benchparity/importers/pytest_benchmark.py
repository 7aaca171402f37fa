"""pytest-benchmark's JSON. Its seconds are already per iteration."""

import math
import re
from typing import Any

from msgspec import Struct

from ..declaration.keys import Variant
from ..model.errors import UserError
from ..model.text import some, value_text
from .timings import Timings, absent, amounts, choose, day, shaped, summary

TOOL = "pytest-benchmark"

_UNSERIALIZABLE = re.compile(
    r"UNSERIALIZABLE\[(?:<(?:class|function|built-in function) '?([\w.]+).*|(.*))\]", re.DOTALL
)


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
    params: dict[str, Any] | None = None


class _File(Struct):
    benchmarks: list[_Benchmark]
    machine_info: dict[str, Any]
    commit_info: dict[str, Any] = {}
    datetime: str = ""


def recognises(data: dict[str, Any]) -> bool:
    return "machine_info" in data and "benchmarks" in data


def read(data: dict[str, Any], variant: Variant) -> list[Timings]:
    """Return the timings of each case. With `by` or `where`, a name needs no square brackets."""
    file, name = shaped(data, _File), variant.entry or variant.name
    has_params = bool(variant.by or variant.where)
    matches = [b for b in file.benchmarks if name in _names(b, has_params)]
    if not matches and variant.where and not variant.entry:
        matches = file.benchmarks  # Then `where` alone says which it is.
    if not matches:
        names = (b.name.partition("[")[0] if has_params else b.name for b in file.benchmarks)
        error = absent(name, dict.fromkeys(names))
        raise UserError(f"{error} A benchmark that failed is left out of the file.")
    params = [{k: _value(v) for k, v in (b.params or {}).items()} for b in matches]
    cases = {i: {key: params[i][key] for key in variant.by} for i in choose(params, variant)}
    by_case: dict[str, list[_Benchmark]] = {}
    for index, case in cases.items():
        by_case.setdefault(value_text(case), []).append(matches[index])
    for alike in (alike for alike in by_case.values() if len(alike) > 1):
        choices = some(repr(b.fullname) for b in alike)
        remedy = "Tell them apart with name, by or where:" if has_params else "Use one of"
        raise UserError(f"has {len(alike)} benchmarks named {name!r}. {remedy} {choices}.")
    return [_timings(file, matches[index], case) for index, case in cases.items()]


def _names(benchmark: _Benchmark, has_params: bool) -> list[str]:
    names = [benchmark.name, benchmark.fullname]
    return names + ([name.partition("[")[0] for name in names] if has_params else [])


def _value(value: Any) -> Any:
    """Return a parameter as a case holds it. Of a function's repr, only the name never varies."""
    if isinstance(value, str) and (found := _UNSERIALIZABLE.fullmatch(value)):
        return found[1] or found[2]
    is_finite = isinstance(value, float) and math.isfinite(value)
    return value if is_finite or isinstance(value, str | int) else value_text(value)


def _timings(file: _File, benchmark: _Benchmark, case: dict[str, Any]) -> Timings:
    stats, machine, name = benchmark.stats, file.machine_info, benchmark.name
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
        case=case,
    )
