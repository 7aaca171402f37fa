"""Which records can go."""

from collections.abc import Iterator
from pathlib import Path

from ..model.declaration import Benchmark, Declaration
from . import records
from .freshness import Checkout
from .status import readable


def superseded(
    declaration: Declaration, benchmark: Benchmark, keep: int, fresh_too: bool
) -> Iterator[Path]:
    """All but each machine's newest `keep` and its fresh ones. Unreadable files stay."""
    checkout = Checkout(declaration)
    for machine in records.machines(declaration.results, benchmark.name):
        paths = records.newest_first(declaration.results, benchmark.name, machine)
        for age, (path, record) in enumerate(readable(paths, [])):
            stands = not record.failed or record.mismatched
            protected = stands and not fresh_too and not checkout.changes(benchmark, record)
            if age >= keep and not protected:
                yield path


def orphaned(declaration: Declaration) -> Iterator[Path]:
    """The records of benchmarks that are no longer declared."""
    paths = sorted(declaration.results.glob("*/*/*.json"))
    undeclared = [path for path in paths if path.parts[-3] not in declaration.benchmarks]
    return (path for path, _ in readable(undeclared, []))
