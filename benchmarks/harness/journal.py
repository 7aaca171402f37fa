"""Keeps each measurement as it ends, so that a run that is cut off goes on where it stopped.

A group of figures makes its measurements in a fixed order. A later run of the same code takes the
finished ones from the journal, in that order, and then measures the rest.
"""

import functools
import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sphinx_benchparity

FOLDER = Path(__file__).with_name(".journal")
_CODE = (Path(__file__).parent, Path(sphinx_benchparity.__file__).parent)


class _Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries = json.loads(path.read_text()) if path.exists() else []
        self.position = 0

    def next_result(self, measure: Callable[[], Any]) -> Any:
        if self.position == len(self.entries):
            self.entries.append(measure())
            partial = self.path.with_suffix(".partial")
            partial.write_text(json.dumps(self.entries))
            partial.replace(self.path)
        self.position += 1
        return self.entries[self.position - 1]


_open: list[_Journal] = []


@contextmanager
def opened(group: str) -> Iterator[None]:
    """The journal is deleted when the group ends, so the next run measures anew."""
    files = sorted(path for folder in _CODE for path in folder.rglob("*.py"))
    code = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]
    FOLDER.mkdir(exist_ok=True)
    _open.append(journal := _Journal(FOLDER / f"{group}-{code}.json"))
    if journal.entries:
        print(f"Going on with {group}, after {len(journal.entries)} measurements.", flush=True)
    try:
        yield
    finally:
        _open.pop()
    journal.path.unlink(missing_ok=True)


def kept(measure: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that measures something, and returns what JSON can hold."""

    @functools.wraps(measure)
    def keeping(*arguments: Any, **options: Any) -> Any:
        if not _open:
            return measure(*arguments, **options)
        journal = _open.pop()  # What it measures on the way is no entry of its own.
        try:
            return journal.next_result(lambda: measure(*arguments, **options))
        finally:
            _open.append(journal)

    return keeping
