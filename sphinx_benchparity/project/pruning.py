"""Which records can go."""

from collections.abc import Iterator
from pathlib import Path

from ..declaration.keys import Benchmark, Declaration
from ..freshness.checkout import Checkout
from ..results.status import judged
from ..store import records


def superseded(
    declaration: Declaration, benchmark: Benchmark, keep: int, fresh_too: bool
) -> Iterator[Path]:
    """All but each machine's newest `keep` and its fresh ones. Unreadable files stay."""
    checkout = Checkout(declaration)
    for machine in records.machines(declaration.results, benchmark.name):
        paths = records.newest_first(declaration.results, benchmark.name, machine)
        for age, (path, record) in enumerate(records.readable(paths, [])):
            result = judged(benchmark, machine, path, record, checkout)
            protected = not fresh_too and (result.state == "fresh" or result.shows_wrong_outputs)
            if age >= keep and not protected:
                yield path


def orphaned(declaration: Declaration) -> Iterator[Path]:
    """The records of benchmarks that are no longer declared."""
    paths = sorted(declaration.results.glob("*/*/*.json"))
    undeclared = [path for path in paths if path.parts[-3] not in declaration.benchmarks]
    return (path for path, _ in records.readable(undeclared, []))
