"""airspeed velocity's results, version 2: a positional row per benchmark."""

import itertools
import json
import math
from contextlib import suppress
from datetime import date, datetime, timezone
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..model.errors import UserError
from ..model.files import decode, read_bytes
from .timings import Timings, amounts, pick, shaped, summary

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
    """Each list has an item per combination of parameters. Trailing columns may be dropped."""

    result: list[Any] | None = None
    params: list[list[str]] | None = None
    started_at: float | None = None
    stats_q_25: list[Any] | None = None
    stats_q_75: list[Any] | None = None
    samples: list[list[Any] | None] | None = None


def recognises(data: dict[str, Any]) -> bool:
    return "commit_hash" in data and isinstance(data.get("results"), dict)


def read(data: dict[str, Any], name: str, path: Path) -> Timings:
    if (version := data.get("version")) != 2:
        raise UserError(
            f"is in version {version!r:.20} of asv's format, and we read version 2. "
            "Convert an older one with 'asv update'."
        )
    file = shaped(data, _File)
    entries = {}
    for function, cells in file.results.items():
        row = shaped(dict(zip(file.result_columns, cells, strict=False)), _Row)
        if math.prod(map(len, row.params or ())) > _MOST_COMBINATIONS:
            raise UserError(f"{function!r} has over {_MOST_COMBINATIONS} parameter combinations.")
        for index, values in enumerate(itertools.product(*row.params or ())):
            entries[f"{function}({', '.join(values)})" if values else function] = (
                function,
                row,
                index,
            )
    function, row, index = pick(name, entries)
    timings = _timings(row, index, name)
    timings.unit = _unit(function, path)
    timings.hardware = str(file.params.get("cpu") or "")
    timings.software = f"Python {file.params['python']}" if "python" in file.params else ""
    timings.commit = file.commit_hash
    timings.date = _started(row)  # The file's own date is the commit's.
    return timings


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


def _unit(function: str, path: Path) -> str | None:
    stated = None
    with suppress(UserError, ValueError, LookupError, TypeError, RecursionError):
        index = path.parent.parent / "benchmarks.json"
        stated = str(json.loads(decode(read_bytes(index, 2**26), index))[function]["unit"])
    if stated in _UNITS:
        return _UNITS[stated]
    last = function.rpartition(".")[2].lower()
    known = (unit for prefix, unit in _UNIT_BY_PREFIX.items() if last.startswith(prefix))
    return next(known, None)


def _started(row: _Row) -> date | None:
    with suppress(ValueError, OverflowError, OSError):
        return (
            datetime.fromtimestamp(row.started_at / 1000, timezone.utc).date()
            if row.started_at
            else None
        )
    return None
