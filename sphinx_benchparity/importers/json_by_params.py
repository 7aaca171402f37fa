"""Read the JSON files of pytest-benchmark and asv, whose benchmarks may have parameters.

A variant's `where` selects results by parameter value. Its `by` lists the parameters that make
cases.
"""

import ast
import itertools
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..declaration.keys import CaseValues, Variant
from ..model.errors import UserError, unknown
from ..model.files import decode, read_bytes
from ..model.text import counted, some, value_text
from ..worker.suites.values import is_plain
from .timings import Timings, absent, amounts, day, pick, shaped, summary

# Of a function's repr, only the name never varies.
_FUNCTION_REPR = r"<(?:class|function|built-in function) '?([\w.]+).*"
_UNSERIALIZABLE = re.compile(rf"UNSERIALIZABLE\[(?:{_FUNCTION_REPR}|(.*))\]", re.DOTALL)
_ASV_UNITS = {"seconds": "s", "bytes": "B"}
_ASV_UNIT_BY_PREFIX = {"time": "s", "mem": "B", "peakmem": "B"}
_MOST_COMBINATIONS = 100_000


def _chosen_cases(params: list[dict[str, Any]], variant: Variant) -> dict[int, CaseValues]:
    """Select the results that match the variant's `where`, and return the case of each, by index.

    `params` holds each result's parameters. A case holds the values of those that `by` lists.
    """
    left = dict(enumerate(params))
    for key in (*variant.where, *variant.by):
        known = [name for row in left.values() for name in row]
        if key not in known:
            raise UserError(f"in by or where, {unknown('parameter', key, known)}")
        held = {index: value_text(row[key]) for index, row in left.items() if key in row}
        wanted = set(map(value_text, variant.where.get(key, held.values())))
        if missing := sorted(wanted - set(held.values())):
            raise UserError(f"in where, {unknown(key, missing[0], held.values())}")
        left = {index: left[index] for index, value in held.items() if value in wanted}
    return {index: {key: row[key] for key in variant.by} for index, row in left.items()}


class _PytestStats(Struct):
    rounds: int
    median: float
    q1: float | None = None
    q3: float | None = None
    data: list[Any] | None = None


class _PytestBenchmark(Struct):
    name: str
    stats: _PytestStats
    fullname: str = ""
    params: dict[str, Any] | None = None


class _PytestFile(Struct):
    benchmarks: list[_PytestBenchmark]
    machine_info: dict[str, Any]
    commit_info: dict[str, Any] = {}
    datetime: str = ""


def pytest_benchmark(data: dict[str, Any], variant: Variant) -> list[Timings]:
    """Read a variant's timings from pytest-benchmark's JSON, as one `Timings` per case.

    If the variant sets `by` or `where`, the name "test_sort" also matches "test_sort[100]".
    """
    file, name = shaped(data, _PytestFile), variant.name_in_file
    has_params = bool(variant.by or variant.where)

    def stem(text: str) -> str:
        return text.partition("[")[0] if has_params else text

    matches = [
        b for b in file.benchmarks if name in (b.name, b.fullname, stem(b.name), stem(b.fullname))
    ]
    if not matches and variant.where and not variant.entry:
        matches = file.benchmarks  # Then `where` alone says which it is.
    if not matches:
        error = absent(name, dict.fromkeys(stem(b.name) for b in file.benchmarks))
        raise UserError(f"{error} A benchmark that failed is left out of the file.")
    params = [{k: _pytest_value(v) for k, v in (b.params or {}).items()} for b in matches]
    cases, by_case = _chosen_cases(params, variant), defaultdict(list)
    for index, case in cases.items():
        by_case[value_text(case)].append(repr(matches[index].fullname))
    for alike in (alike for alike in by_case.values() if len(alike) > 1):
        remedy = "Tell them apart with name, by or where:" if has_params else "Use one of"
        raise UserError(f"has {len(alike)} benchmarks named {name!r}. {remedy} {some(alike)}.")
    return [_pytest_timings(file, matches[index], case) for index, case in cases.items()]


def _pytest_value(value: Any) -> Any:
    """Convert a test parameter from pytest-benchmark's JSON to a number, a boolean or a text."""
    if isinstance(value, str) and (found := _UNSERIALIZABLE.fullmatch(value)):
        return found[1] or found[2]
    is_finite = isinstance(value, float) and math.isfinite(value)
    return value if is_finite or isinstance(value, str | int) else value_text(value)


def _pytest_timings(file: _PytestFile, benchmark: _PytestBenchmark, case: CaseValues) -> Timings:
    stats, machine, name = benchmark.stats, file.machine_info, benchmark.name
    if stats.data and len(stats.data) != stats.rounds:
        raise UserError(
            f"the data of {name!r} is truncated: it has {len(stats.data)} items for "
            f"{stats.rounds} rounds. Export it again with --benchmark-json."
        )
    cpu = machine["cpu"] if isinstance(machine.get("cpu"), dict) else {}
    commit = str(file.commit_info.get("id") or "")
    return Timings(
        values=amounts(stats.data or (), f"the data of {name!r}"),  # Already per iteration.
        summary=None if stats.data else summary(stats.median, stats.q1, stats.q3, repr(name)),
        hardware=str(cpu.get("brand_raw") or cpu.get("brand") or ""),
        python=str(machine.get("python_version") or ""),
        commit=commit if commit not in ("unknown", "unversioned") else "",
        date=day(file.datetime),
        case=case,
    )


class _AsvFile(Struct):
    result_columns: list[str]
    results: dict[str, list[Any]]  # A positional row for each benchmark.
    commit_hash: str
    params: dict[str, Any] = {}


class _AsvRow(Struct):
    """One benchmark's row in an asv results file.

    Each list of measurements has an item per combination of parameters. asv may leave out a row's
    last columns, so every field is optional.
    """

    result: list[Any] | None = None
    params: list[list[str]] | None = None
    started_at: float | None = None
    stats_q_25: list[Any] | None = None
    stats_q_75: list[Any] | None = None
    samples: list[list[Any] | None] | None = None


def asv(data: dict[str, Any], variant: Variant, path: Path) -> Iterator[Timings]:
    """Read a variant's timings from an asv results file, and yield one `Timings` per case.

    A name like "time_sort(100)" selects one combination of parameters. If the variant sets `by` or
    `where`, its name must be the function's name alone, like "time_sort".
    """
    if (version := data.get("version")) != 2:
        raise UserError(
            f"is in version {version!r:.20} of asv's format, and we read version 2. "
            "Convert an older one with 'asv update'."
        )
    file, name = shaped(data, _AsvFile), variant.name_in_file
    rows, entries = {}, {}
    for function, cells in file.results.items():
        row = rows[function] = shaped(dict(zip(file.result_columns, cells, strict=False)), _AsvRow)
        if math.prod(map(len, row.params or ())) > _MOST_COMBINATIONS:
            raise UserError(f"{function!r} has over {_MOST_COMBINATIONS} parameter combinations.")
        for index, values in enumerate(itertools.product(*row.params or ())):
            entries[f"{function}({', '.join(values)})" if values else function] = function, index
    if variant.by or variant.where or (name in rows and name not in entries):
        function, about = name, _asv_description(name, path)
        cases = _asv_cases(pick(name, rows), about.get("param_names"), variant)
    else:
        function, index = pick(name, entries)
        about, cases = _asv_description(function, path), {index: {}}
    for index, case in cases.items():
        timings = _asv_timings(rows[function], index, name)
        timings.case, timings.unit = case, _asv_unit(function, str(about.get("unit")))
        timings.hardware, timings.commit = str(file.params.get("cpu") or ""), file.commit_hash
        timings.python = str(file.params.get("python") or "")
        with suppress(ValueError, OverflowError, OSError):
            if started := rows[function].started_at:  # The file's own date is the commit's.
                timings.date = datetime.fromtimestamp(started / 1000, timezone.utc).date()
        yield timings


def _asv_cases(row: _AsvRow, names: Any, variant: Variant) -> dict[int, CaseValues]:
    """Return the cases that the variant selects, by the index of their combination of parameters.

    `names` are the parameters' names, from asv's benchmarks.json. If that file does not give them,
    the variant's `by` must name every parameter, in order.
    """
    params = row.params or []
    if not isinstance(names, list) or len(names) != len(params):
        names = list(variant.by)
        if len(names) != len(params) or variant.where.keys() - set(names):
            raise UserError(
                f"has {counted(len(params), 'parameter')} for it, and no names for them. Name all "
                "in by, in asv's order, or keep asv's benchmarks.json in the folder above."
            )
    combinations = itertools.product(*(map(_asv_value, values) for values in params))
    settings = [dict(zip(names, combination, strict=True)) for combination in combinations]
    cases = _chosen_cases(settings, variant)
    for name in names:
        if name not in variant.by and len({repr(settings[index][name]) for index in cases}) > 1:
            raise UserError(f"has several values of {name!r} for it. Add that to by or where.")
    return cases


def _asv_value(text: str) -> Any:
    """Recover a parameter's value from its repr, which is what asv stores."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if is_plain(value := ast.literal_eval(text)):
            return list(value) if isinstance(value, tuple) else value
    named = re.fullmatch(_FUNCTION_REPR, text)
    return named[1] if named else text


def _asv_timings(row: _AsvRow, index: int, name: str) -> Timings:
    def cell(column: list[Any] | None) -> Any:
        return column[index] if column and index < len(column) else None

    result = cell(row.result)
    if result is None:
        return Timings(status="failed", reason="failed under asv")
    if isinstance(result, float) and math.isnan(result):
        return Timings(status="skipped", reason="asv skipped it")
    if samples := cell(row.samples):
        return Timings(amounts(samples, repr(name)))
    return Timings(summary=summary(result, cell(row.stats_q_25), cell(row.stats_q_75), repr(name)))


def _asv_description(function: str, path: Path) -> dict[str, Any]:
    """Return a function's entry in asv's benchmarks.json, if that file is in its usual place."""
    with suppress(UserError, ValueError, LookupError, TypeError, RecursionError):
        index = path.parent.parent / "benchmarks.json"
        return dict(json.loads(decode(read_bytes(index, 2**26), index))[function])
    return {}


def _asv_unit(function: str, stated: str) -> str | None:
    last = function.rpartition(".")[2].lower()
    by_prefix = (unit for prefix, unit in _ASV_UNIT_BY_PREFIX.items() if last.startswith(prefix))
    return _ASV_UNITS.get(stated) or next(by_prefix, None)
