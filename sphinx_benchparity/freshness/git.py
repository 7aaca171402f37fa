"""Run git, and ask it about the project's commits and files."""

import os
import subprocess
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path

from ..model.text import some

_OF_ONE_REPOSITORY = {
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"),
    *("GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"),
}


class GitError(Exception):
    """Git failed or could not start. The message holds what git printed."""


def environment(variables: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Return `variables` without those that tie git to one repository, like GIT_INDEX_FILE.

    Git sets them when it runs a hook, and our git commands would then use the user's index.
    """
    return {name: value for name, value in variables.items() if name not in _OF_ONE_REPOSITORY}


def output(folder: Path, *arguments: str, **variables: str) -> str:
    try:
        return subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            cwd=folder,
            env=environment() | variables,
            check=True,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
        ).stdout.strip()
    except subprocess.CalledProcessError as error:
        raise GitError(some(error.stderr.strip().splitlines())) from None
    except OSError as error:
        raise GitError(f"git cannot be started: {error.strerror}") from None


def run(folder: Path, *arguments: str) -> str | None:
    """Run git and return its output, or None if it fails or is not installed."""
    try:
        return output(folder, *arguments)
    except GitError:
        return None


def commit(folder: Path, revision: str = "HEAD") -> str | None:
    return run(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")


def any_uncommitted(root: Path, files: Iterable[Path]) -> bool:
    listed = run(root, "status", "--porcelain=v2", "-z", "--no-renames", "--untracked-files=all")
    changed = {
        (root / entry.split(" ", 8 if entry[0] == "1" else 1)[-1]).resolve()
        for entry in (listed or "").split("\0")
        if entry
    }
    return any(file.resolve() in changed for file in files)


def in_every_clone(root: Path, declaration: Path) -> Callable[[Path], bool]:
    """Return a function that says whether a path is in every clone of the repository.

    That is so unless git ignores the file or keeps it in LFS. If git ignores the declaration
    itself, no other clone reads its records, so the function accepts every path under `root`.
    """

    def is_in_project(path: Path) -> bool:
        return path.is_relative_to(root)

    listed = run(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if listed is None:
        return is_in_project
    large = run(root, "ls-files", "-z", ":(attr:filter=lfs)") or ""
    names = set(listed.split("\0")) - set(large.split("\0"))
    direct = {name.rpartition("/")[0] for name in names}
    folders = {folder.as_posix() for name in direct for folder in (Path(name), *Path(name).parents)}

    @cache
    def is_in_every_clone(path: Path) -> bool:
        if not is_in_project(path):
            return False
        relative = path.relative_to(root)  # A submodule or a link is listed in place of its files.
        ancestry = [relative.as_posix(), *(folder.as_posix() for folder in relative.parents)]
        return ancestry[0] in folders or any(
            entry in names or f"{entry}/" in names for entry in ancestry if entry != "."
        )

    return is_in_every_clone if is_in_every_clone(declaration) else is_in_project
