"""Finds a benchmark among those that a pytest or asv suite has loaded."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ..protocol import Found, Load, SetUp
from ..stops import NotFoundError, Skip
from . import values

Key = tuple[Path, str]  # A benchmark's file, and its name there.


def files_to_load(request: Load) -> list[str]:
    """Return the suite's files that exist at this commit, or its folder if none are known yet."""
    files = request.options["files"] or [request.target]
    if not (present := [file for file in files if Path(file.partition("::")[0]).exists()]):
        raise NotFoundError("has no such benchmark")
    return present


def stopped(file: Path, stop: BaseException) -> Found:
    if isinstance(stop, Skip):
        return Found(str(file), remark=f"is skipped: {stop}")
    first_line = f"{type(stop).__name__}: {stop}".partition("\n")[0]
    return Found(str(file), remark=f"cannot be collected: {first_line}")


def requested(
    request: SetUp, cases: Mapping[Key, list[values.Case]], stops: Mapping[Path, BaseException]
) -> tuple[Key, int]:
    """Return the key of the requested benchmark, and the index of its case.

    `stops` says why files or folders did not load.
    """
    job = request.job
    key = file, _ = Path(job.file), job.function
    if key not in cases:
        for stop in (stops[path] for path in (file, *file.parents) if path in stops):
            raise stop
        if not job.function:
            raise Skip("it could not be collected at first, so its benchmarks are unknown")
        raise NotFoundError("has no such benchmark")
    try:
        return key, values.index_of(cases[key], request.params, job.place)
    except NotFoundError:
        if job.rival:
            raise Skip(f"the suite has no such case for this {job.rival}") from None
        raise
