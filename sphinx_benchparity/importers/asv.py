"""airspeed velocity's results, version 2: a positional row per benchmark."""

import ast
import itertools
import json
import math
import re
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timezone
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..declaration.keys import Variant
from ..model.errors import UserError
from ..model.files import decode, read_bytes
from ..model.text import counted
from ..worker.suites.values import is_plain
from .timings import Timings, amounts, choose, pick, shaped, summary

TOOL = "asv"

_UNITS = {"seconds": "s", "bytes": "B"}
_UNIT_BY_PREFIX = {"time": "s", "mem": "B", "peakmem": "B"}
_MOST_COMBINATIONS = 100_000


class _File(Struct):
    result_columns: list[str]
    results: dict[str, list[Any]]
    commit_hash: str
    params: dict[str, Any] = {}


class _Row(Struct):
    """One benchmark's results.

    Each list has an item per combination of parameters, and trailing columns may be missing.
    """

    result: list[Any] | None = None
    params: list[list[str]] | None = None
    started_at: float | None = None
    stats_q_25: list[Any] | None = None
    stats_q_75: list[Any] | None = None
    samples: list[list[Any] | None] | None = None


def recognises(data: dict[str, Any]) -> bool:
    return "commit_hash" in data and isinstance(data.get("results"), dict)


def read(data: dict[str, Any], variant: Variant, path: Path) -> list[Timings]:
    """Return the timings of each case. With `by` or `where`, the name omits the parameters."""
    if (version := data.get("version")) != 2:
        raise UserError(
            f"is in version {version!r:.20} of asv's format, and we read version 2. "
            "Convert an older one with 'asv update'."
        )
    file, name = shaped(data, _File), variant.entry or variant.name
    rows, entries = {}, {}
    for function, cells in file.results.items():
        row = rows[function] = shaped(dict(zip(file.result_columns, cells, strict=False)), _Row)
        if math.prod(map(len, row.params or ())) > _MOST_COMBINATIONS:
            raise UserError(f"{function!r} has over {_MOST_COMBINATIONS} parameter combinations.")
        for index, values in enumerate(itertools.product(*row.params or ())):
            entries[f"{function}({', '.join(values)})" if values else function] = function, index
    if variant.by or variant.where or (name in rows and name not in entries):
        function, about = name, _about(name, path)
        cases = _cases(pick(name, rows), about.get("param_names"), variant)
    else:
        function, index = pick(name, entries)
        about, cases = _about(function, path), {index: {}}
    return [
        replace(
            _timings(rows[function], index, name),
            unit=_unit(function, str(about.get("unit"))),
            hardware=str(file.params.get("cpu") or ""),
            software=f"Python {file.params['python']}" if "python" in file.params else "",
            commit=file.commit_hash,
            date=_started(rows[function]),  # The file's own date is the commit's.
            case=case,
        )
        for index, case in cases.items()
    ]


def _cases(row: _Row, names: Any, variant: Variant) -> dict[int, dict[str, Any]]:
    """Return the cases by index. Without asv's list of benchmarks, `by` names all parameters."""
    params = row.params or []
    if not isinstance(names, list) or len(names) != len(params):
        names = list(variant.by)
        if len(names) != len(params) or variant.where.keys() - set(names):
            raise UserError(
                f"has {counted(len(params), 'parameter')} for it, and no names for them. Name all "
                "in by, in asv's order, or keep asv's benchmarks.json in the folder above."
            )
    combinations = itertools.product(*(map(_value, values) for values in params))
    settings = [dict(zip(names, combination, strict=True)) for combination in combinations]
    chosen = choose(settings, variant)
    for name in names:
        if name not in variant.by and len({repr(settings[index][name]) for index in chosen}) > 1:
            raise UserError(f"has several values of {name!r} for it. Add that to by or where.")
    return {index: {key: settings[index][key] for key in variant.by} for index in chosen}


def _value(text: str) -> Any:
    """Recover a parameter's value from its repr, which is what asv stores."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if is_plain(value := ast.literal_eval(text)):
            return list(value) if isinstance(value, tuple) else value
    named = re.fullmatch(r"<(?:class|function|built-in function) '?([\w.]+).*", text)
    return named[1] if named else text


def _timings(row: _Row, index: int, name: str) -> Timings:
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


def _about(function: str, path: Path) -> dict[str, Any]:
    """Return a function's entry in asv's benchmarks.json, if that file is in its usual place."""
    with suppress(UserError, ValueError, LookupError, TypeError, RecursionError):
        index = path.parent.parent / "benchmarks.json"
        return dict(json.loads(decode(read_bytes(index, 2**26), index))[function])
    return {}


def _unit(function: str, stated: str) -> str | None:
    if stated in _UNITS:
        return _UNITS[stated]
    last = function.rpartition(".")[2].lower()
    known = (unit for prefix, unit in _UNIT_BY_PREFIX.items() if last.startswith(prefix))
    return next(known, None)


def _started(row: _Row) -> date | None:
    with suppress(ValueError, OverflowError, OSError):
        if row.started_at:
            return datetime.fromtimestamp(row.started_at / 1000, timezone.utc).date()
    return None
