"""Keep track of the files that a measurement uses, and of each file's digest when it was used."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy as shallow_copy
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from ..declaration.keys import Benchmark, CaseValues, Declaration
from ..model.record import EDITED, METHOD, Digest, Inputs
from ..model.secrets import without_secrets
from ..model.text import some
from ..worker.paths import is_compiled_source, is_own_build
from ..worker.signatures import Signature, signature
from . import digests, git, listings, outside, parts
from .checkout import Checkout, counted_files, is_ignored, modules_in, project_root
from .originals import Originals, is_renamed_copy

if TYPE_CHECKING:
    from ..worker.protocol import Access

_EDITED = Digest(EDITED, EDITED)
_MOST_DATA_FILES = 2000  # Counts only files that git does not hold. A data set may have millions.
_SETTINGS = (".toml", ".cfg", ".ini")
# The variables that we, a shell or a scheduler set anew for each run.
_SET_FOR_EACH_RUN = re.compile(
    r"(BENCHPARITY|SLURMD?|PBS|LSB|LSF|SGE|OMPI|PMIX?|TORCHELASTIC|KUBERNETES|RUNNER|PYTEST)_\w+"
    r"|(LOCAL|NODE|GROUP)_RANK|(LOCAL_)?WORLD_SIZE|MASTER_(ADDR|PORT)|\w+_VISIBLE_DEVICES"
    r"|GITHUB_(RUN_\w+|SHA|JOB|OUTPUT|STEP_SUMMARY)|CI_(JOB|PIPELINE)_\w+|JOB_ID|HOSTNAME"
    r"|PYTHON(HASHSEED|UNBUFFERED|IOENCODING)|(OLD)?PWD|SHLVL|TMPDIR|_"
)


class Tracker:
    """Collects the files and variables that workers use, and makes each case's `Inputs` from them.

    One instance serves a benchmark or a suite, and `for_case` makes a copy of it for each case.
    """

    def __init__(self, declaration: Declaration, benchmark: Benchmark) -> None:
        self.folder, self.root = declaration.folder, project_root(declaration.folder)
        self.benchmark = benchmark  # May be replaced by another benchmark of the same suite.
        self._declaration = declaration
        declared = declaration.path if declaration.path.exists() else declaration.results
        self.is_in_every_clone = git.in_every_clone(self.root, declared)  # Before variants write.
        self.originals = Originals(self.root)
        self._started = time.time_ns()
        self._written: set[Path] = set()
        self._any_code: set[Path] = set()  # The files that any case has loaded as code.
        self.changed_inputs: set[Path] = set()  # Project files that are both read and changed.
        self.start_over()

    def has_seen_an_edit(self) -> bool:
        """Return whether a file has changed since a worker used it.

        If so, launchers that are still running may have imported the old code.
        """
        known = self._signatures | self._watched_signatures | self._machine_signatures
        digests = self._digests | self._watched
        return any(
            signature(path) != known[path] or digests.get(path) == _EDITED
            for path in known.keys() - (self._written - self._any_code)
        )

    def start_over(self) -> None:
        """Forget the digests of all used files. Call this once no process holds the old code."""
        self._checkout = Checkout(self._declaration)
        self._signatures: dict[Path, Signature] = {}
        self._machine_signatures: dict[Path, Signature] = {}
        self._digests: dict[Path, Digest] = {}
        watched = self._checkout.watched(self.benchmark).values()
        self._watched = {path: _digest(path) for path in watched}
        self._watched_signatures = {path: signature(path) for path in watched}

    def for_case(self) -> "Tracker":
        """Return a copy of this object that collects the inputs of one case.

        All the copies share the files' digests, and the set of files that variants have written.
        """
        tracker = shallow_copy(self)
        tracker._begin_case()
        return tracker

    def _begin_case(self) -> None:
        self.used: set[Path] = set()
        self._code: set[Path] = set()
        self._data: set[Path] = set()
        self._not_found: set[Path] = set()
        self._machine: dict[str, str] = {}
        self._absent: dict[Path, set[str]] = defaultdict(set)
        self._listed: dict[Path, set[str]] = {}  # By folder, the names that it had at first.
        self._listed_by_code: set[Path] = set()  # Folders that code listed, not just an importer.
        self._seen: set[Path] = set()
        self._asked_folders: set[Path] = set()
        self._variables: dict[str, str] = {}
        self._built: dict[str, Path] = {}  # The compiled files that it ran, by their names.
        self._compiled_sources: dict[str, Path] = {}
        self._has_compiled_code = False
        self._case_started = time.time_ns()

    def loaded(self, path: Path, stamp: Signature) -> None:
        """Add a project file that a worker loaded as code to the case's inputs.

        `stamp` is the file's `Signature` at that moment, which reveals a later edit.
        """
        self._code.add(path)
        self._any_code.add(path)
        self._use(path, stamp)

    def _use(self, path: Path, stamp: Signature) -> None:
        if not self.is_in_every_clone(path) or path.suffix in (".so", ".pyd"):
            if is_own_build(path, self.root):
                self.ran_compiled_code()
            self._add_machine_file(self._name_of(path), path)
            return
        self.used.add(path)
        if path in self._signatures and self._signatures[path] == stamp:
            return
        self._signatures[path] = stamp
        digest = _digest(path)
        first = self._digests.setdefault(path, digest)
        if signature(path) != stamp or not digest.means_the_same(first):
            self._digests[path] = _EDITED

    def opened(self, path: Path, stamp: Signature, access: "Access") -> None:
        """Update the case's inputs for a file or folder that a variant read, listed or wrote.

        A file that the variant writes or creates is not an input, even if it reads the file too.
        """
        if self._is_internal(path):
            return
        if access == "asked" and stamp and path.is_dir():
            self._asked_folders.add(path)
            return
        self._seen.add(path)
        # SQLite opens a file for update even if it only reads.
        if access == "updated" and (now := signature(path)):
            access = "read" if now[0] and not self.is_newer_than_case(path) else "written"
            if now[0] and access == "written" and self.is_in_every_clone(path):
                self.changed_inputs.add(path)
        is_new = self._is_new(path, stamp)
        if access in ("listed", "searched"):
            if not is_new and path not in self._listed:
                self._listed[path] = listings.names_matching(path / "*")
            if access == "listed":
                self._listed_by_code.add(path)
        elif access == "written" or is_new:
            self._written.add(path)
        elif not stamp:
            # Outside the project, libraries try many places for their settings.
            if path.is_relative_to(self.root) or access == "asked":
                self._not_found.add(path)
        elif access == "loaded":
            self.loaded(path, stamp)
        elif path not in self._written and path.is_file():
            self._data.add(path)
            if self.is_in_every_clone(path) or len(self._machine) < _MOST_DATA_FILES:
                self._use(path, stamp)

    def read_variable(self, name: str) -> None:
        if not _SET_FOR_EACH_RUN.fullmatch(name):
            self._variables[name] = digests.of_variable(name)

    def traced(self, path: Path, access: "Access") -> None:
        """Call `opened` for an access that a trace of system calls has found.

        The trials have already run, so a used file that changed since the case began is marked as
        edited during the measurement.
        """
        self.opened(path, signature(path), access)
        if path in self.used and self.is_newer_than_case(path):
            self._digests[path] = _EDITED

    def _may_be_an_unknown_input(self, path: Path) -> bool:
        """Return whether `path`, which some program opened, may be an input not yet tracked."""
        if path in self._data and path not in self._written and self.is_newer_than_case(path):
            return True  # It may be an output, which a command names like its inputs.
        if path in self._seen or path in self._code or path in self.used or self._is_internal(path):
            return False
        if not (stamp := signature(path)) or self._is_new(path, stamp) or path in self._watched:
            return False
        if is_ignored(self._checkout.name_of(path), self.benchmark) or ".egg-info" in str(path):
            return False
        return not (path.is_dir() and self._holds_code(path))

    def unknown_among(self, opened: set[Path]) -> set[Path]:
        """Return the paths in `opened` that may be inputs, but that no variant is known to use.

        A path is left out if it leads, through links, to the same file as a known path.
        """
        unknown = set(filter(self._may_be_an_unknown_input, opened))
        known = {path.resolve() for path in (self._seen | self._code) - unknown} if unknown else ()
        return {path for path in unknown if path.resolve() not in known}

    def is_newer_than_case(self, path: Path) -> bool:
        return bool((stamp := signature(path)) and stamp[2] > self._case_started)

    def ran_compiled_code(self) -> None:
        """Add all the project's sources in compiled languages, like C, to the case's inputs.

        Call this when a variant runs code that was built from the project. Other hosts lack the
        built files, so only a change to the sources can show them that the record is stale.
        """
        if not self._has_compiled_code:
            self._has_compiled_code = True
            names = (git.run(self.root, "ls-files", "-z") or "").split("\0")
            for path in (self.root / name for name in filter(is_compiled_source, names)):
                if path.is_file():
                    self._compiled_sources[self._name_of(path)] = path
                    self._use(path, signature(path))

    def why_build_is_old(self, earlier: Inputs | None) -> str:
        """Return a message if a source is newer than the built files that the case ran, or else "".

        A source with the same content as in the `earlier` record does not count, since git can give
        a file a new modification time without changing it.
        """
        built = {name: path for name, path in self._built.items() if path.exists()}
        if not built or not self._compiled_sources:
            return ""
        now, known = self.inputs().sources, earlier.sources if earlier else {}
        last_build = max(path.stat().st_mtime for path in built.values())
        sources = some(
            name
            for name, path in self._compiled_sources.items()
            if path.exists() and path.stat().st_mtime > last_build
            if known.get(name) != now.get(name) and not is_ignored(name, self.benchmark)
        )
        libraries = some(map(outside.shown, built))
        return f"{libraries} was built before {sources} last changed" if sources else ""

    def _is_new(self, path: Path, stamp: Signature) -> bool:
        return bool(stamp and stamp[2] > self._started and not self.is_in_every_clone(path))

    def _is_internal(self, path: Path) -> bool:
        checkout = self._checkout
        return checkout.is_record(path) or path == checkout.results or ".git" in path.parts

    def loaded_outside(self, file: Path, module: str, path: Sequence[str]) -> None:
        if name := outside.name_for(file, module, self.folder, self.root, path):
            self._add_machine_file(name, file)

    def looked_for(self, folder: Path, modules: Iterable[str]) -> None:
        """Remember that a worker searched the project's `folder` for these modules in vain.

        If one of them appears there later, it would be imported, so the record becomes stale.
        """
        self._absent[folder].update(modules)

    def installed(self, copy: Path, original: Path) -> str | None:
        """Add `original` to the case's inputs, since a worker loaded an installed `copy` of it.

        Return an error message if the copy is outdated, or else None.
        """
        self.loaded(original, signature(original))
        name = self._checkout.name_of(original)
        if _digest(original).means_the_same(_digest(copy)) or is_ignored(name, self.benchmark):
            return None
        return (
            f"would measure old code: the installed copy of {name} differs from the checkout. "
            "Install the project again, or install it with 'pip install -e'."
        )

    def generated(self, modules: Mapping[Path, str]) -> str | None:
        """Add to the case's inputs the files from which these git-ignored modules were copied.

        Return an error message if a copy is outdated, or else None.
        """
        for copy, original in self.originals.of_generated(modules, self.is_in_every_clone).items():
            name = self._checkout.name_of(original)
            self.loaded(original, signature(original))
            if not is_ignored(name, self.benchmark) and not is_renamed_copy(copy, original):
                return (
                    f"would measure old code: {self._checkout.name_of(copy)} is a generated copy "
                    f"of {name}, and differs from it. Generate it again, or reinstall the project. "
                    "If it is meant to differ, list the original in ignore."
                )
        return None

    def check_watched(self) -> None:
        """Mark as edited each file in the benchmark's `watch` that has changed while measuring.

        Call this after every block, since a worker may have read such a file at any time.
        """
        for path, digest in self._watched.items():
            if (stamp := signature(path)) != self._watched_signatures[path]:
                self._watched_signatures[path] = stamp
                if _digest(path).meaning != digest.meaning:
                    self._watched[path] = _EDITED

    def inputs(self) -> Inputs:
        """Return all that the case has used so far, as its record stores it."""
        name_of, outputs = self._name_of, (self._written & self._data) - self._code
        sources = {name_of(path): self._digest_of(path) for path in self.used - outputs}
        watched = {name_of(path): digest for path, digest in self._watched.items()}
        machine = {n: self._machine[n] for n in self._machine.keys() - map(name_of, outputs)}
        absent = {path for path in self._not_found - self._written if not signature(path)}
        beyond = (path for path in absent if self.root not in path.parents)
        machine |= {name_of(path): "" for path in beyond if signature(path.parent)}
        listed, local = self._listings()
        return Inputs(
            METHOD,
            digests.of_declaration(self.benchmark),
            _in_order(sources),
            _in_order(watched),
            _in_order(self._still_absent(absent)),
            _in_order({without_secrets(name): d for name, d in (machine | local).items()}),
            listed=_in_order(listed),
            parts=_in_order({name_of(path): part for path, part in self._parts_of_suite().items()}),
            variables=_in_order(self._variables),
        )

    def key(self, inputs: Inputs, case: CaseValues) -> str:
        """Return the record's key, which is a digest of the case and of all its inputs."""
        files = counted_files(inputs, self.benchmark)
        meanings = {name: inputs.parts.get(name, digest.meaning) for name, digest in files.items()}
        basis = inputs.method, inputs.declaration, meanings, inputs.machine, inputs.listed, case
        return digests.of_data([*basis, *inputs.variables.items()], sort_keys=True)[:12]

    def _parts_of_suite(self) -> dict[Path, str]:
        if not (suite := self.benchmark.suite):
            return {}
        folder, function = self.folder, self.benchmark.baseline.collected.split("::")[-1]
        declared = {Path(os.path.normpath(folder / name)) for name in suite.files}
        root = Path(os.path.normpath(folder / suite.path))
        loaded = (self._code & self.used) - self._watched.keys()
        files = {path for path in loaded if path in declared or path.name == "conftest.py"}
        files |= {path for path in loaded if suite.asv and root in path.parents}
        if any(self._digests[p] == _EDITED or signature(p) != self._signatures[p] for p in files):
            return {}
        return parts.needed(files, function) if function else {}

    def _digest_of(self, path: Path) -> Digest:
        """Return the digest of a file that the case used.

        If a Python file was only read as data, its exact text counts, including its comments.
        """
        digest = self._digests[path]
        return digest if path in self._code else Digest(digest.text, digest.text)

    def _still_absent(self, files: set[Path]) -> dict[str, str]:
        """Return, by folder, the names of missing modules and files that a worker would have used.

        `files` are the paths that a worker looked for and did not find.
        """
        for path in self._code & self.used:
            if path.suffix == ".py" and path.stem.isidentifier() and path.stem != "__init__":
                self._absent[path.parent].add(f"{path.stem}/")  # A package wins over a module.
        for path in files:
            if path.is_relative_to(self.root):
                self._absent[path.parent].add(f"./{quote(os.fsencode(path.name))}")
        return {
            without_secrets(self._checkout.name_of(folder)): without_secrets(absent)
            for folder, names in self._absent.items()
            if (absent := " ".join(sorted(names - modules_in(folder).keys())))
        }

    def _listings(self) -> tuple[dict[str, str], dict[str, str]]:
        """Return two dicts of the folders that the case listed, keyed by patterns like "data/*".

        The first has the matching names, for folders that are in every clone. The second has only a
        digest of the names, for all other folders and for those with very many matches.
        """
        listed, local = {}, {}
        asked = (f for f in self._asked_folders - {self.root} if self._is_on_every_host(f))
        patterns = [path.with_name(f"*{path.name}") for path in asked if not self._holds_code(path)]
        wanted = self._listed_by_code | {folder for path in self._data for folder in path.parents}
        for folder, first in self._listed.items():
            if folder.is_relative_to(self.root) or folder in wanted:
                patterns += self._patterns_in(folder, first ^ listings.names_matching(folder / "*"))
        for pattern in patterns:
            name, names = self._name_of(pattern), listings.names_matching(pattern)
            if len(names) > _MOST_DATA_FILES or not self.is_in_every_clone(pattern.parent):
                local[name] = digests.of_machine_file(pattern)
            else:
                shared = {n for n in names if self._is_on_every_host(pattern.with_name(n))}
                listed[name] = listings.encoded(names, shared)
        return listed, local

    def _patterns_in(self, folder: Path, changed: set[str]) -> list[Path]:
        """Return patterns, like "*.csv", for the names in `folder` that the record depends on.

        In a folder that also holds code or outputs, only files with a suffix that the case read
        count. Otherwise any new file there would make the record stale. `changed` has the names
        that appeared or disappeared while measuring.
        """
        read = (path for path in self._data - self._written if path.parent == folder)
        suffixes = {path.suffix for path in read} - {"", ".py", *_SETTINGS}
        is_for_data = not self._holds_code(folder)
        is_deliberate = is_for_data or folder in self._listed_by_code
        if is_deliberate and not changed and (is_for_data or not suffixes):
            suffixes = {""}
        modules = set(folder.glob("*.py")) if is_deliberate else set()
        if modules and modules <= self._data | self._code and folder != self.folder:
            # The code reads every module there, as a linter or a plug-in host does.
            suffixes.add(".py")
        suffixes -= {Path(name).suffix for name in changed}
        return [folder / f"*{suffix}" for suffix in suffixes]

    def _is_on_every_host(self, path: Path) -> bool:
        return self.is_in_every_clone(path) and path not in self._written

    def _holds_code(self, folder: Path) -> bool:
        places = (self.folder, *self._absent, *self._code)
        return any(f"{place}{os.sep}".startswith(f"{folder}{os.sep}") for place in places)

    def _add_machine_file(self, name: str, path: Path) -> None:
        if name not in self._machine:
            self._machine_signatures.setdefault(path, signature(path))
            self._machine[name] = self._checkout.of_machine_file(path)
            if is_own_build(path, self.root) and not self.is_in_every_clone(path):
                self._built[name] = path

    def _name_of(self, path: Path) -> str:
        if path.is_relative_to(self.root):
            return self._checkout.name_of(path)
        return outside.name_for_data(path, self.folder, self.root)


def _in_order(table: dict[str, Any]) -> dict[str, Any]:
    return dict(sorted(table.items()))


def _digest(path: Path) -> Digest:
    try:
        return digests.of_file(path)
    except OSError:
        return _EDITED
