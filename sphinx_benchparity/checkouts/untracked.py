"""Find files that a variant may need, but that a checkout lacks since git does not track them."""

import json
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from ..declaration.keys import Declaration
from ..freshness import git
from ..freshness.checkout import relative_name
from ..freshness.listings import names_matching
from ..model.text import some
from ..worker.paths import is_environment
from ..worker.signatures import Signature, signature
from . import contents
from .tree import Tree

_NO_INPUTS = ("__pycache__", ".egg-info", "_cache", ".pyc", ".DS_Store")


class Untracked:
    """Finds the untracked files under `root` that a variant needed, but its checkout lacks."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def looked_for(self, tree: Tree, paths: Iterable[Path], listed: Iterable[Path]) -> set[Path]:
        """Return the untracked files and folders that a variant looked for, and that `tree` lacks.

        `paths` are the files that it failed to open, and `listed` are the folders that it listed.
        """
        inside = (folder / name for folder in listed for name in names_matching(folder / "*"))
        found = (self._entry_of(path) for path in (*paths, *inside) if _lacks(tree, path))
        return set(filter(None, found))

    def named_in(self, tree: Tree, text: str) -> set[Path]:
        """Return the untracked files and folders that `text` mentions, and that `tree` lacks.

        `text` holds clues, like an error message. This finds what compiled code failed to open,
        which no worker reports.
        """
        words = set(re.findall(r"""(?<=["'/])[^"'/\s]+(?=["'/:])""", text))
        return {path for path in self._entries if path.name in words and _lacks(tree, path)}

    def is_ignored(self, path: Path) -> bool:
        is_outside = not path.is_relative_to(self._root)
        return is_outside or git.run(self._root, "check-ignore", str(path)) is not None

    def _entry_of(self, path: Path) -> Path | None:
        if not path.is_relative_to(self._root):
            return self._root.parent / path.relative_to(self._root.parent).parts[0]
        return next(filter(self._entries.__contains__, (path, *path.parents)), None)

    @cached_property
    def _entries(self) -> set[Path]:
        """Return the untracked files, and the folders that hold nothing tracked."""
        names = git.output(self._root, "ls-files", "-z", "--others", "--directory").split("\0")
        paths = {self._root / name for name in names if name}
        inputs = (path for path in paths if not path.name.endswith(_NO_INPUTS))
        return {path for path in inputs if not is_environment(path)}


def _lacks(tree: Tree, path: Path) -> bool:
    """Return whether `path` exists in the working tree, but not in the checkout.

    If the checkout has gained the file since it was made, the benchmark writes that file itself, as
    a cache, and does not need the user's.
    """
    return path.exists() and not (tree.copy / tree.name_of(path)).exists()


def how_to_share(declaration: Declaration, paths: Iterable[Path]) -> str:
    """Return a message that names these untracked paths, and the `share` line that copies them."""
    names = sorted(relative_name(path, declaration.folder) + "/" * path.is_dir() for path in paths)
    line = json.dumps([*declaration.compare.share, *names], ensure_ascii=False)
    return f"it reads {some(names)}, which git does not track. Add share = {line} under [compare]"


def state_of(shared: Iterable[Path]) -> dict[Path, Signature]:
    """Return the size and times of each file in or under `shared`, to detect writes later."""
    inside = (contents.under(path).values() if path.is_dir() else [path] for path in shared)
    return {path: signature(path) for paths in inside for path in paths}
