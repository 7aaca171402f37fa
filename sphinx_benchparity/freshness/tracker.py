"""The files that a measurement used, with their digests as they were when it used them."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..declaration.keys import Benchmark, CaseValues, Declaration
from ..model.record import EDITED, METHOD, Digest, Inputs
from ..worker.signatures import Signature, signature
from . import digests, git, outside
from .checkout import Checkout, counted_files, is_ignored, modules_in, project_root
from .originals import Originals, is_renamed_copy

_EDITED = Digest(EDITED, EDITED)
_SINCE = "0.3"  # In each key, so that a record by an earlier method counts as no earlier attempt.
_MOST_DATA_FILES = 2000  # Of those that git does not hold. A data set may have millions.


class Tracker:
    def __init__(self, declaration: Declaration, benchmark: Benchmark) -> None:
        self.root = project_root(declaration.folder)
        self._benchmark = benchmark
        self._declaration = declaration
        self._governed = git.governed(self.root, declaration.path)  # Before any variant writes.
        self.originals = Originals(self.root)
        self._started = time.time_ns()
        self._written: set[Path] = set()
        self.start_over()

    def has_seen_an_edit(self) -> bool:
        """Whether a file has changed since a worker used it. Kept launchers then hold old code."""
        known = self._signatures | self._watched_signatures | self._machine_signatures
        digests = self._digests | self._watched
        return any(
            signature(path) != known[path] or digests.get(path) == _EDITED
            for path in known.keys() - self._written
        )

    def start_over(self) -> None:
        """Forget the files, once no process is left that loaded them."""
        self._checkout = Checkout(self._declaration)
        self._signatures: dict[Path, Signature] = {}
        self._machine_signatures: dict[Path, Signature] = {}
        self._digests: dict[Path, Digest] = {}
        watched = self._checkout.watched(self._benchmark).values()
        self._watched = {path: _digest(path) for path in watched}
        self._watched_signatures = {path: signature(path) for path in watched}
        self.begin_case()

    def begin_case(self) -> None:
        self._used: set[Path] = set()
        self._code: set[Path] = set()
        self._data: set[Path] = set()
        self._not_found: set[Path] = set()
        self._machine: dict[str, str] = {}
        self._absent: dict[Path, set[str]] = defaultdict(set)

    def loaded(self, path: Path, stamp: Signature) -> None:
        """A worker loaded this file of the project when it had this signature."""
        self._code.add(path)
        self._use(path, stamp)

    def _use(self, path: Path, stamp: Signature) -> None:
        if not self._governed(path) or path.suffix in (".so", ".pyd"):
            self._on_machine(self._checkout.name_of(path), path)
            return
        self._used.add(path)
        if path in self._signatures and self._signatures[path] == stamp:
            return
        self._signatures[path] = stamp
        digest = _digest(path)
        first = self._digests.setdefault(path, digest)
        if signature(path) != stamp or not digest.means_the_same(first):
            self._digests[path] = _EDITED

    def opened(self, path: Path, stamp: Signature, for_writing: bool) -> None:
        """A file that the benchmark writes or creates is no input, even if it reads it too."""
        is_ours = self._checkout.is_record(path) or ".git" in path.parts
        if for_writing or (not self._governed(path) and stamp and stamp[2] > self._started):
            self._written.add(path)
        elif not stamp:
            self._not_found.add(path)
        elif not is_ours and path not in self._written and path.is_file():
            self._data.add(path)
            if self._governed(path) or len(self._machine) < _MOST_DATA_FILES:
                self._use(path, stamp)

    def loaded_outside(self, file: Path, module: str, path: Sequence[str]) -> None:
        if name := outside.name_for(file, module, self._checkout.folder, self.root, path):
            self._on_machine(name, file)

    def looked_for(self, folder: Path, modules: Iterable[str]) -> None:
        """If this folder of the project had these modules, a worker would have loaded them."""
        self._absent[folder].update(modules)

    def installed(self, copy: Path, original: Path) -> str | None:
        """A worker loaded a copy that was installed from the checkout. Say if it is outdated."""
        self.loaded(original, signature(original))
        name = self._checkout.name_of(original)
        if _digest(original).means_the_same(_digest(copy)) or is_ignored(name, self._benchmark):
            return None
        return (
            f"would measure old code: the installed copy of {name} differs from the checkout. "
            "Install the project again, or install it with 'pip install -e'."
        )

    def generated(self, modules: Mapping[Path, str]) -> str | None:
        """Follow the tracked originals of a package's git-ignored files. Say if it is outdated."""
        for copy, original in self.originals.of_generated(modules, self._governed).items():
            name = self._checkout.name_of(original)
            self.loaded(original, signature(original))
            if not is_ignored(name, self._benchmark) and not is_renamed_copy(copy, original):
                return (
                    f"would measure old code: {self._checkout.name_of(copy)} is a generated copy "
                    f"of {name}, and differs from it. Generate it again, or reinstall the project. "
                    "If it is meant to differ, list the original in ignore."
                )
        return None

    def is_governed(self, path: Path) -> bool:
        return self._governed(path)

    def check_watched(self) -> None:
        """Workers read these at times unknown to us, so look after every block."""
        for path, digest in self._watched.items():
            if (stamp := signature(path)) != self._watched_signatures[path]:
                self._watched_signatures[path] = stamp
                if _digest(path).meaning != digest.meaning:
                    self._watched[path] = _EDITED

    def inputs(self) -> Inputs:
        name_of, outputs = self._checkout.name_of, (self._written & self._data) - self._code
        sources = {name_of(path): self._digest_of(path) for path in self._used - outputs}
        watched = {name_of(path): digest for path, digest in self._watched.items()}
        machine = {
            name: self._machine[name] for name in self._machine.keys() - map(name_of, outputs)
        }
        return Inputs(
            METHOD,
            digests.of_declaration(self._benchmark),
            _in_order(sources),
            _in_order(watched),
            _in_order(self._still_absent()),
            _in_order(machine),
        )

    def key(self, inputs: Inputs, case: CaseValues) -> str:
        """A digest of all that the result depends on, which names its record."""
        files = counted_files(inputs, self._benchmark)
        meanings = {name: digest.meaning for name, digest in files.items()}
        parts = [_SINCE, inputs.method, inputs.declaration, meanings]
        parts += [inputs.machine] if inputs.machine else []
        parts += [inputs.gpu_method] if inputs.gpu_method > 1 else []
        return digests.of_data([*parts, case] if case else parts, sort_keys=True)[:12]

    def _digest_of(self, path: Path) -> Digest:
        """In Python source that is only read as data, comments count too."""
        digest = self._digests[path]
        return digest if path in self._code else Digest(digest.text, digest.text)

    def _still_absent(self) -> dict[str, str]:
        for path in self._code & self._used:
            if path.suffix == ".py" and path.stem.isidentifier() and path.stem != "__init__":
                self._absent[path.parent].add(f"{path.stem}/")  # A package wins over a module.
        for path in self._not_found - self._written:
            if not signature(path):
                self._absent[path.parent].add(f"./{quote(os.fsencode(path.name))}")
        return {
            self._checkout.name_of(folder): " ".join(sorted(absent))
            for folder, names in self._absent.items()
            if (absent := names - modules_in(folder).keys())
        }

    def _on_machine(self, name: str, path: Path) -> None:
        if name not in self._machine:
            self._machine_signatures.setdefault(path, signature(path))
            self._machine[name] = self._checkout.of_machine_file(path)


def _in_order(table: dict[str, Any]) -> dict[str, Any]:
    return dict(sorted(table.items()))


def _digest(path: Path) -> Digest:
    try:
        return digests.of_file(path)
    except OSError:
        return _EDITED
