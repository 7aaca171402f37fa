"""hyperfine's JSON. We ignore its memory figure, which is a running maximum over all commands."""

from typing import Any

from msgspec import Struct

from ..model.errors import UserError
from .timings import Timings, amounts, pick, shaped, summary

TOOL = "hyperfine"


class _Result(Struct):
    command: str
    median: float | None = None
    times: list[Any] | None = None
    exit_codes: list[int | None] = []


class _File(Struct):
    results: list[_Result]


def recognises(data: dict[str, Any]) -> bool:
    return isinstance(data.get("results"), list)


def read(data: dict[str, Any], name: str) -> Timings:
    results = shaped(data, _File).results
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
