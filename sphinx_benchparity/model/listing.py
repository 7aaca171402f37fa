"""The stored list of the benchmarks in a pytest or asv suite.

With this list, a docs host need not import the user's code to find the benchmarks.
"""

from typing import Any

from msgspec import Struct


class CollectedBenchmark(Struct, frozen=True, omit_defaults=True):
    """One benchmark of a pytest or asv suite.

    An entry with no `name` stands for a file that failed or was skipped when it was imported.
    """

    file: str  # Relative to the declaration's folder.
    name: str = ""  # Like "Class::function".
    cases: list[dict[str, Any]] = []
    metric: str = "time"
    remark: str = ""  # Why it cannot run, where that is known already.


class Listing(Struct, frozen=True):
    source: list[str]  # The suite's tool, path and arguments.
    patterns: list[str]  # Globs for the names of files that may hold benchmarks.
    files: dict[str, str]  # Those files, with their digests.
    benchmarks: list[CollectedBenchmark]
