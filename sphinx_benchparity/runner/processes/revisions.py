"""Another git revision of the project, written out beside the working tree."""

import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...freshness import git
from ...worker.loaded.imports import is_installed

_CODE = {".py", ".pyc", ".pyd", ".so"}


@dataclass(frozen=True)
class Export:
    commit: str
    root: Path  # Of the working tree.
    copy: Path

    def twin(self, path: Path) -> Path:
        return self.copy / path.relative_to(self.root)

    def import_path(self, folder: Path, inherited: str) -> list[str]:
        """The revision's code comes first. The working tree supplies only what it lacks."""
        entries = [
            Path(each).resolve() for each in (*inherited.split(os.pathsep), *sys.path) if each
        ]
        own = [
            entry
            for entry in (folder, *entries, self.root / "src", self.root)
            if entry.is_relative_to(self.root) and not is_installed(f"{entry}{os.sep}")
        ]
        return list(dict.fromkeys(str(self.twin(entry)) for entry in own))

    def may_borrow(self, path: Path, folder: Path) -> bool:
        """A working-tree file may stand in if it is unchanged, or a benchmark added since."""
        if not path.is_relative_to(self.root):
            return True
        if (twin := self.twin(path)).is_file() and twin.resolve().is_relative_to(self.copy):
            return twin.read_bytes() == path.read_bytes()
        return path.is_relative_to(folder)


def export(folder: Path, revision: str, scratch: Path) -> Export | None:
    commit, root = git.commit(folder, revision), git.run(folder, "rev-parse", "--show-toplevel")
    if not commit or not root:
        return None
    tree = Path(root).resolve()
    copy = scratch / commit / tree.name
    if not copy.exists():
        index = scratch / f"{commit}.index"  # Not the repository's own, which stays untouched.
        for step in (["read-tree", commit], ["checkout-index", "--all", f"--prefix={copy}/"]):
            if git.run(tree, *step, GIT_INDEX_FILE=str(index)) is None:
                return None
        _link_data(tree, copy)
        _link_data(tree.parent, copy.parent, deeper=False)  # For a path like ../data.
    return Export(commit, tree, copy)


def _link_data(folder: Path, copy: Path, deeper: bool = True) -> None:
    """Code finds its data from `__file__`, and git may not hold that. Code is never linked."""
    with suppress(OSError):  # A folder that we may not list, or a system with no links.
        for path in list(folder.iterdir()):
            twin = copy / path.name
            if twin.is_dir() and not twin.is_symlink():
                if deeper:
                    _link_data(path, twin)
            elif not os.path.lexists(twin) and not _is_code(path):
                twin.symlink_to(path)


def _is_code(path: Path) -> bool:
    is_package = os.path.exists(path / "__init__.py")  # noqa: PTH110 - never raises
    return path.suffix in _CODE or path.name in ("__pycache__", ".git") or is_package
