"""Another git revision of the project, written out beside the working tree."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ...declaration.keys import Variant
from ...freshness import git
from ...model.errors import UserError
from ...worker.loaded.imports import is_installed

VERSION_FILES = {"_version.py", "version.py", "__version__.py"}  # Often written by an install.

_CODE = {".py", ".pyc", ".pyd", ".so"}
_NEVER_LINKED = {"__pycache__", ".git"}
_BUILD_FOLDERS = {"build", "dist", "target"}


@dataclass(frozen=True)
class Export:
    commit: str
    root: Path  # Of the working tree.
    copy: Path
    files: frozenset[Path]  # Those of the commit, by their paths in the working tree.
    is_linked: Callable[[Path], bool]  # For data that only the working tree has.
    lent: set[Path] = field(default_factory=set)  # New benchmarks' code and data.

    def twin(self, path: Path) -> Path:
        return self.copy / path.relative_to(self.root) if path.is_relative_to(self.root) else path

    def import_path(self, folder: Path, inherited: str) -> list[str]:
        """The revision's code comes first. The working tree supplies only what it lacks."""
        return [str(self.twin(entry)) for entry in self._own_path(folder, inherited)]

    def may_borrow(self, path: Path, folder: Path) -> bool:
        """A working-tree file may stand in if it is unchanged, or a benchmark added since."""
        if not path.is_relative_to(self.root):
            return True
        if (twin := self.twin(path)).is_file() and twin.resolve().is_relative_to(self.copy):
            return twin.read_bytes() == path.read_bytes()
        return path.is_relative_to(folder) or path in self.lent or path.name in VERSION_FILES

    def entry_of(self, variant: Variant, folder: Path) -> Path | None:
        """The project's file that holds a variant's function or test."""
        found = []
        if code := variant.code:
            inherited = (os.environ | variant.env).get("PYTHONPATH", "")
            folders = self._own_path(folder, inherited) if code.on_import_path else [folder]
            found = [Path(os.path.normpath(each / file)) for each in folders for file in code.files]
        return next(
            (each for each in found if each.is_relative_to(self.root) and each.is_file()), None
        )

    def lend(self, entry: Path, as_copy: bool = False) -> None:
        """Lets a new benchmark file run on the old code, with the new files that it may need."""
        beside = [path for path in self.files if path.parent == entry.parent]
        may_be_renamed = any(path.suffix == ".py" and not path.exists() for path in beside)
        if entry in self.files or may_be_renamed:  # Then it would be timed against itself.
            return
        is_in_new_folder = not any(path.is_relative_to(entry.parent) for path in self.files)
        above = (each for each in entry.parents if each.is_relative_to(self.root))
        wanted = {entry, *entry.parent.glob("**/*.py" if is_in_new_folder else "*.py")}
        wanted |= {each / name for each in above for name in ("__init__.py", "conftest.py")}
        for path in sorted(wanted - self.files):
            if path.is_file() and not is_installed(str(path)):
                self.make_folder(path.parent)
                self.twin(path).unlink(missing_ok=True)
                with suppress(OSError):  # A system with no links.
                    (shutil.copy if as_copy else os.symlink)(path, self.twin(path))
                    self.lent.add(path)
        # New data in another folder of the old code is that code's, and part of the change.
        linked = _link_data(
            entry.parent,
            self.make_folder(entry.parent),
            is_linked=lambda path: path.name not in _BUILD_FOLDERS,
            is_entered=lambda folder: folder not in self._code_folders,
        )
        self.lent.update(linked)

    @contextmanager
    def lending(self) -> Iterator[None]:
        """Removes what was lent meanwhile, so that the next benchmark sees the commit as it is."""
        try:
            yield
        finally:
            for twin in map(self.twin, self.lent):
                if twin.is_symlink() or twin.is_file():
                    twin.unlink()
            self.lent.clear()

    def make_folder(self, folder: Path) -> Path:
        """A real one in the copy, so that nothing is written through a link."""
        for each in reversed((folder, *folder.parents)):
            twin = self.twin(each)
            if each.is_relative_to(self.root) and (twin.is_symlink() or not twin.exists()):
                twin.unlink(missing_ok=True)
                twin.mkdir()
                _link_data(each, twin, self.is_linked)
        return self.twin(folder)

    @cached_property
    def submodules(self) -> dict[Path, bool]:
        """Each with whether the working tree has other code in it."""
        compare = "diff", "--quiet", "--ignore-submodules=untracked", self.commit, "--"
        folders = (path for path in self.files if path.is_dir() and (path / ".git").exists())
        return {path: git.run(self.root, *compare, str(path)) is None for path in folders}

    @cached_property
    def _code_folders(self) -> set[Path]:
        """The commit's folders that hold code, at any depth."""
        return {each for path in self.files if path.suffix in _CODE for each in path.parents}

    def _own_path(self, folder: Path, inherited: str) -> list[Path]:
        entries = [
            Path(each).resolve() for each in (*inherited.split(os.pathsep), *sys.path) if each
        ]
        return [
            entry
            for entry in dict.fromkeys((folder, *entries, self.root / "src", self.root))
            if entry.is_relative_to(self.root) and not is_installed(f"{entry}{os.sep}")
        ]


def export(folder: Path, revision: str, scratch: Path, is_whole_state: bool = False) -> Export:
    """Raises UserError with the rest of a sentence, like "names the revision 'v9', which...".

    With `is_whole_state`, the copy gets no data that was added to git since, and nothing built.
    """
    commit = None
    try:
        tree = Path(git.output(folder, "rev-parse", "--show-toplevel")).resolve()
        if not (commit := git.commit(folder, revision)):
            raise UserError(f"names the revision {revision!r}, which git cannot find. Fetch it.")
        copy = scratch / commit / tree.name
        is_linked = _is_local_data(tree) if is_whole_state else lambda _: True
        index = str(scratch / f"{commit}.index")  # Not the repository's own, which stays untouched.
        if not copy.exists():
            unfinished = scratch / f"{commit}.partial"
            git.output(tree, "read-tree", commit, GIT_INDEX_FILE=index)
            writing = "checkout-index", "--all", "--force", f"--prefix={unfinished}/"
            git.output(tree, *writing, GIT_INDEX_FILE=index)
            unfinished.mkdir(exist_ok=True)
            copy.parent.mkdir()
            unfinished.rename(copy)
            _link_data(tree, copy, is_linked)
            # For a path like ../data.
            _link_data(tree.parent, copy.parent, is_linked, is_entered=lambda _: False)
        names = git.output(tree, "ls-files", "-z", GIT_INDEX_FILE=index).split("\0")
    except git.GitError as error:
        verb = "read" if commit else "find"
        raise UserError(
            f"names the revision {revision!r}, which git cannot {verb}: {error}"
        ) from None
    return Export(commit, tree, copy, frozenset(tree / name for name in names if name), is_linked)


def _is_local_data(tree: Path) -> Callable[[Path], bool]:
    names = git.output(tree, "ls-files", "-z").split("\0")
    tracked = {tree / each for name in names for each in (Path(name), *Path(name).parents)}
    return lambda path: path not in tracked and path.name not in _BUILD_FOLDERS


def _link_data(
    folder: Path,
    copy: Path,
    is_linked: Callable[[Path], bool],
    is_entered: Callable[[Path], bool] = lambda _: True,
) -> list[Path]:
    """Code finds its data from `__file__`, and git may not hold that. Code is never linked.

    Returns the paths that got a link.
    """
    linked = []
    with suppress(OSError):  # A folder that we may not list, or a system with no links.
        for path in list(folder.iterdir()):
            twin = copy / path.name
            if twin.is_dir() and not twin.is_symlink():
                if is_entered(path):
                    linked += _link_data(path, twin, is_linked, is_entered)
            elif not os.path.lexists(twin) and is_linked(path) and not _is_code(path):
                twin.symlink_to(path)
                linked.append(path)
    return linked


def _is_code(path: Path) -> bool:
    is_package = os.path.exists(path / "__init__.py")  # noqa: PTH110 - never raises
    is_module = path.suffix in _CODE and path.name not in VERSION_FILES
    return is_package or is_module or path.name in _NEVER_LINKED
