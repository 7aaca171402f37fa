"""What `benchparity cache prune` deletes."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..declaration import page_code
from ..declaration.keys import Benchmark, Declaration
from ..freshness.checkout import Checkout
from ..results.status import parts_of, result_of
from ..store import records


def superseded(
    declaration: Declaration, benchmark: Benchmark, keep: int, fresh_too: bool
) -> Iterator[Path]:
    """Yield the paths of the benchmark's old records, which may be deleted.

    The newest `keep` records of each case on each machine are kept, and so are unreadable files.
    Records that are fresh, or that pages show, are also kept unless `fresh_too` is true.
    """
    checkout = Checkout(declaration)
    for machine in records.machines(declaration.results, benchmark.name):
        shown = set(result_of(benchmark, machine, checkout, []).paths)
        paths = records.newest_first(declaration.results, benchmark.name, machine)
        seen: Counter[bytes] = Counter()
        for path, record in records.readable(paths, []):
            parts = parts_of(benchmark, machine, path, record, checkout)
            seen.update(parts.keys())
            protected = path in shown or any(part.is_usable for part in parts.values())
            if min(seen[key] for key in parts) > keep and (fresh_too or not protected):
                yield path


def left_by_pages(declaration: Declaration) -> Iterator[Path]:
    """Yield the records and the copied code of benchmarks that were deleted from their pages."""
    for copy in (copy for copy in page_code.read_all(declaration.results).values() if copy.deleted):
        yield from (path for path in orphaned(declaration) if path.parts[-3] == copy.name)
        if copy.checksum == copy.written:
            path = page_code.path_of(declaration.results, copy.name)
            yield from (*path.parent.glob(f"__pycache__/{path.stem}.*"), path)


def orphaned(declaration: Declaration) -> Iterator[Path]:
    """Return the records of benchmarks that are no longer declared."""
    paths = sorted(declaration.results.glob("*/*/*.json"))
    uncollected = tuple(f"{b.name}-" for b in declaration.benchmarks.values() if b.uncollected)
    undeclared = [path for path in paths if path.parts[-3] not in declaration.benchmarks]
    undeclared = [path for path in undeclared if not path.parts[-3].startswith(uncollected)]
    return (path for path, _ in records.readable(undeclared, []))
