"""What was collected from a suite: the stored format, with which a docs host runs no user code."""

from typing import Any

from msgspec import Struct


class Collected(Struct, frozen=True, omit_defaults=True):
    """One benchmark. With no name, a file that failed or was skipped as it loaded."""

    file: str  # From the declaration's folder.
    name: str = ""  # Like "Class::function".
    cases: list[dict[str, Any]] = []
    metric: str = "time"
    remark: str = ""  # Why it cannot run, where that is known already.


class Listing(Struct, frozen=True):
    source: list[str]  # The suite's tool, path and arguments.
    patterns: list[str]  # Of the names of files that may hold benchmarks.
    files: dict[str, str]  # Those files, with their digests.
    benchmarks: list[Collected]
