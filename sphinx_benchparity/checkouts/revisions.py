"""Which commit a revision means."""

import re
from pathlib import Path
from typing import NamedTuple

from ..freshness import git
from ..model.errors import UserError


class Base(NamedTuple):
    commit: str
    name: str  # As a reader should see it.
    remark: str = ""  # Explains a commit that is not simply the one that was named.


def root_of(folder: Path) -> Path:
    return Path(git.output(folder, "rev-parse", "--show-toplevel")).resolve()


def commit_of(root: Path, revision: str) -> str:
    if not (commit := git.commit(root, revision)):
        is_shallow = git.run(root, "rev-parse", "--is-shallow-repository") == "true"
        remedy = "Fetch it, or more history: this clone is shallow." if is_shallow else "Fetch it."
        raise UserError(f"names the revision {revision!r}, which git cannot find. {remedy}")
    return commit


def base_of(root: Path, revision: str) -> Base:
    """Return the commit to compare with. For a branch, that is its merge base with HEAD.

    The branch's later commits would look like changes in the working tree.
    """
    named, dots, other = revision.partition("...")
    commit = commit_of(root, named)
    if other and commit_of(root, other) != git.commit(root):
        raise UserError(f"names {other!r}, but the working tree is compared. Check that out first.")
    name = commit[:8] if re.search(r"^HEAD|^[0-9a-f]{7,}$|[~^@]", named) else named
    full_name = git.run(root, "rev-parse", "--symbolic-full-name", named) or ""
    if not dots and not full_name.startswith(("refs/heads/", "refs/remotes/")):
        return Base(commit, name)
    if (fork := git.run(root, "merge-base", commit, "HEAD")) == commit:
        return Base(commit, name)
    if fork:
        return Base(
            fork, name, f"{name} has moved on, so this is against the merge base, {fork[:8]}."
        )
    remark = f"This clone has no merge base with {name}, so the changes of both sides count"
    return Base(commit, name, f"{remark}. To leave out those of {name}, fetch more history.")
