"""Remember which results each page in an output folder was last written with.

Sphinx's own tracking goes by file times, and is shared by all builders of a doctree folder.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

import msgspec

from ..model.errors import Problem


class Page(msgspec.Struct):
    digest: str
    warnings: list[tuple[Problem, str]]  # Each with its location, to be given again.
    files: set[str] = msgspec.field(default_factory=set)  # Plots and downloads.


class WrittenPages:
    def __init__(self, folder: Path, builder: str, output: Path) -> None:
        name = hashlib.sha256(f"{builder} {output}".encode(errors="replace")).hexdigest()[:16]
        self._path = folder / f"{name}.json"
        self.pages: dict[str, Page] = {}
        with suppress(OSError, msgspec.MsgspecError):  # Then every page is written again.
            self.pages = msgspec.json.decode(self._path.read_bytes(), type=dict[str, Page])

    def save(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_bytes(msgspec.json.encode(self.pages))
