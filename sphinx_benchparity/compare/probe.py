"""Decide from a case's rehearsal whether to time the case, and whether to doubt its result."""

import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from ..checkouts.contents import lfs_pointer
from ..checkouts.tree import Overlay
from ..checkouts.untracked import how_to_share
from ..declaration.keys import CaseValues
from ..engine.passes.peaks_and_leaks import NOTABLE_SHARE
from ..engine.processes.ranks import StoppedError
from ..model.masking import masked
from ..model.text import some
from ..runner.sources import CheckoutSources
from ..worker.paths import is_compiled, is_library
from .jobs import CompareJob
from .report import EntryStatus
from .sides import Sides

_FOLDER_OF_TESTS = re.compile(r"tests?|bench\w*|perf\w*")
_ADD_A_BUILD = 'Say how to build it under [compare], like build = ["make"]'


class Untimed(NamedTuple):
    """Says why a case is not timed."""

    status: EntryStatus
    reason: str = ""
    traceback: str = ""


@dataclass
class Probe:
    """Decides from one case's rehearsal in both checkouts whether the case can and should be timed.

    "Old" means the other commit, and "new" means the working tree.
    """

    job: CompareJob
    sides: Sides
    case: CaseValues
    old_run: CheckoutSources
    new_run: CheckoutSources
    old_stop: StoppedError | None = None
    new_stop: StoppedError | None = None
    children_share: float = 0  # The CPU time of child processes, per second of a trial.
    saw_every_open: bool = False  # Whether we also saw the files that compiled code opened.

    @property
    def saw_every_input(self) -> bool:
        """Return whether the case cannot have read a changed file without our noticing."""
        may_miss_data = self.sides.differences.data_files and not self.saw_every_open
        is_in_one_process = self.job.variant.in_worker and self.children_share < NOTABLE_SHARE
        return is_in_one_process and not may_miss_data

    @cached_property
    def entry(self) -> Path | None:
        return self.sides.entry_of(self.job)

    @cached_property
    def changed(self) -> set[Path]:
        """Return the files and folders that the case uses, and that differ between checkouts."""
        old, new = self.old_run, self.new_run
        data = old.data | new.data | old.listed | new.listed
        return self.sides.differences.among(self.job.declared, old.code | new.code, data)

    @cached_property
    def lacked(self) -> set[Path]:
        """Return the untracked files that the case looked for in a checkout, and did not find."""
        by_old = self._lacked_by(self.old_run, self.old_stop)
        return by_old | self._lacked_by(self.new_run, self.new_stop)

    @property
    def lacked_code(self) -> set[Path]:
        return {path for path in self.lacked if _is_source(path) or is_compiled(path)}

    @cached_property
    def foreign_module(self) -> str:
        old, new = self.old_run, self.new_run
        loaded = old.code | new.code, old.loaded_outside | new.loaded_outside
        noted = old.foreign_module or new.foreign_module
        return noted or self.sides.differences.loaded_elsewhere(*loaded)

    @property
    def has_old_entry(self) -> bool:
        return bool(self.entry and self.sides.old.has(self.entry))

    def remedy(self, overlays: list[Overlay]) -> Callable[[], object] | None:
        """Return a function that changes the checkouts so that the case may run, or None.

        The function builds them, copies untracked libraries into them, or moves on to the next of
        `overlays`. Those are sets of working-tree files to copy into the other commit's checkout,
        and the first is in use. None means that nothing is wrong, or that nothing is left to try.
        """
        sides = self.sides
        if (self.lacked_code or self.foreign_module) and sides.new.can_be_built:
            return partial(sides.build, self.job.pair)
        libraries = set(filter(is_library, self.lacked_code)) - set(sides.new.shared)
        if libraries and not sides.differences.compiled_sources:  # Then one build serves both.
            return partial(sides.share, libraries)
        has_other_overlay = overlays[1:] and (overlays[1] or self.has_old_entry)
        only_old_stopped = self.old_stop and not self.new_stop
        return partial(overlays.pop, 0) if only_old_stopped and has_other_overlay else None

    def untimed(self) -> Untimed | None:
        """Return why the case is not to be timed, or None if it is."""
        old_stop, new_stop = self.old_stop, self.new_stop
        if reason := self._why_not_comparable():
            return Untimed("not compared", reason)
        if new_stop and new_stop.skipped:
            ran = "" if old_stop else f". It ran at {self.sides.revision}"
            return Untimed("skipped", new_stop.reason + ran)
        if new_stop and self._was_broken_already(new_stop):
            return Untimed("broken", f"it {new_stop.reason}")
        if new_stop:
            return Untimed("failed", new_stop.reason, new_stop.detail)
        return self._stopped_before(old_stop) if old_stop else self._needless()

    def doubt(self) -> str:
        """Return why a result within its budget may still hide a regression, or "" if it cannot."""
        return self._changed_benchmark() or self._common_cache()

    def _changed_benchmark(self) -> str:
        """Return a reason for doubt if the benchmark's own code was edited, or else "".

        Such an edit, like a smaller input, could hide slower code. But if the variant is not a test
        and only its file changed, that file is taken to be the code under test.
        """
        entry, changed, is_test = self.entry, self.changed, self.job.variant.is_test
        edited = changed & {entry}
        if is_test and entry and _FOLDER_OF_TESTS.fullmatch(entry.parent.name):
            edited |= {path for path in changed if path.is_relative_to(entry.parent)}
        if not edited or not (changed - edited or (is_test and entry in changed)):
            return ""
        names = sorted(map(self.sides.new.name_of, edited))
        return f"the benchmark itself changed, in {some(names)}"

    def _common_cache(self) -> str:
        """Return a reason for doubt if both checkouts use one cache file outside them, or "".

        Through such a file, one commit's code could reuse the other's work, and seem faster.
        """
        old, new = self.old_run, self.new_run
        names = {old.tree.root.name, *(module.partition(".")[0] for module in new.modules.values())}
        caches = Path.home() / ".cache", Path(tempfile.gettempdir())

        def is_the_projects_cache(path: Path) -> bool:
            inside = (path.relative_to(top).parts[0] for top in caches if path.is_relative_to(top))
            return any(names.intersection(re.split(r"[.-]", part)[:2]) for part in inside)

        found = (old.read_outside & new.written_outside) | (new.read_outside & old.written_outside)
        found |= set(filter(is_the_projects_cache, old.read_outside & new.read_outside))
        files = sorted(masked(str(path)) for path in found if path.is_file())
        return f"both sides use {some(files)}, which one of them may have written" if files else ""

    def _was_broken_already(self, stop: StoppedError) -> bool:
        """Return whether a suite's benchmark is unedited, and fails the same way at both commits.

        A user can remove a broken benchmark from a declaration. A suite's benchmarks are found
        automatically, so without this exception one broken benchmark would fail every comparison.
        """
        suite, old_stop = self.job.declared.suite, self.old_stop
        if not suite or not old_stop or not self.entry or not self.has_old_entry:
            return False
        old, new, folder = self.sides.old, self.sides.new, self.sides.declaration.folder
        others = {old.name_of(folder / name) for name in suite.files} - {old.name_of(self.entry)}
        edited = self.sides.differences.names & {*map(old.name_of, [*old.overlaid, self.entry])}
        is_alike = old_stop.reason.replace(str(old.copy), str(new.copy)) == stop.reason
        return is_alike and not edited - others

    def _lacked_by(self, side: CheckoutSources, stop: StoppedError | None) -> set[Path]:
        untracked = self.sides.untracked
        found = untracked.looked_for(side.tree, side.not_found, side.listed)
        if stop and not stop.skipped and not found and self.old_stop:
            modules = (path for path in side.code if path.suffix == ".py" and path.is_file())
            texts = [path.read_text("utf-8", "replace") for path in modules]
            params = self.job.pair.params_for(self.job.variant, self.case)
            clues = f"{stop.reason} {params} {self.job.variant.command}"
            found = untracked.named_in(side.tree, " ".join([clues, *texts]))
        # A file that git would add is part of the change, unless it is data that a side needs.
        return {p for p in found if untracked.is_ignored(p) or (stop and not _is_source(p))}

    def _why_not_comparable(self) -> str:
        """Return why either checkout cannot run its own code on its own data, or "" if both can."""
        old, new = self.sides.old, self.sides.new
        if module := self.foreign_module:
            return f"it loads {module}, and not its side's own. {_ADD_A_BUILD}"
        if code := some(sorted(map(old.name_of, self.lacked_code))):
            return f"it needs {code}, which git does not track. {_ADD_A_BUILD}"
        if self.lacked:
            return how_to_share(self.sides.declaration, self.lacked)
        for path in self.changed:
            if lfs_pointer(old.path_in_checkout(path)) and not lfs_pointer(path):
                reason = f"it reads {old.name_of(path)}, whose old content is not here"
                return f"{reason}. Run: git lfs fetch origin {old.commit}"
        sources = some(self.sides.differences.compiled_sources)
        used = self.new_run.code if sources else ()
        if shared := some(new.name_of(p) for p in used if new.is_shared(p) and is_compiled(p)):
            return f"both sides would run one {shared}, although {sources} changed. {_ADD_A_BUILD}"
        return ""

    def _stopped_before(self, stop: StoppedError) -> Untimed:
        before = f"at {self.sides.revision}, it"
        is_missing = stop.not_found or stop.wrong_test or not self.has_old_entry
        if is_missing and self.entry and not self._was_declared():
            return Untimed("new", f"{before} {stop.reason}")
        if stop.skipped:
            return Untimed("skipped", f"{before} was skipped: {stop.reason}")
        return Untimed("not compared", f"{before} {stop.reason}", stop.detail)

    def _needless(self) -> Untimed | None:
        job, old, differences = self.job, self.old_run, self.sides.differences
        is_new = self.entry and not self.has_old_entry and not self._was_declared()
        if is_new and not old.code - old.tree.overlaid.keys():
            return Untimed("new", f"it uses none of the code of {self.sides.revision}")
        is_asked_for = job.options.everything or job.options.base_python
        if is_asked_for or self.changed or not self.saw_every_input:
            return None
        if not job.declared.suite and differences.in_declaration(job.declared, self.case):
            return None
        if differences.appears_or_goes_beside(old.code | old.data):
            return None
        return Untimed("unchanged" if self._was_declared() or not job.declared.suite else "new")

    def _was_declared(self) -> bool:
        """Return whether the other commit also declares this benchmark, variant and case."""
        declaration = self.sides.differences.old_declaration
        old = declaration and declaration.benchmarks.get(self.job.declared.name)
        has_variant = old and self.job.variant.name in (variant.name for variant in old.variants)
        return bool(old and has_variant and self.case in old.cases())


def _is_source(path: Path) -> bool:
    return path.suffix == ".py" or (path / "__init__.py").exists()
