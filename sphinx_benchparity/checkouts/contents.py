"""Find which commit a revision means, and list the files of a commit or of the working tree."""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from ..freshness import git
from ..model.errors import UserError
from ..worker.paths import in_environment, is_library
from . import kept

Files = dict[str, Path]  # For each path from the root, the file that has its content.
NOT_CONTENT = (".git", "__pycache__")

_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\s+oid sha256:((\w\w)(\w\w)\w{60})\s")
_SUBMODULE = "160000"


class Base(NamedTuple):
    """Names the commit that the working tree is compared with."""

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

    With the branch's tip, its later commits would look like changes made in the working tree.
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
        remark = f"{name} has moved on, so this is against the merge base, {fork[:8]}."
        return Base(fork, name, remark)
    remark = f"This clone has no merge base with {name}, so the changes of both sides count"
    return Base(commit, name, f"{remark}. To leave out those of {name}, fetch more history.")


def of_commit(claim: kept.Claim, commit: str) -> Files:
    """Return a commit's files, which are first written to the cache if they are not there yet.

    A git-lfs pointer is replaced by the real file, if git-lfs has already downloaded it.
    """
    root = claim.root

    def check_out(folder: Path) -> None:
        (folder / "files").mkdir()
        _check_out(root, root, commit, folder / "files", folder / "index")

    files = under(kept.made_once(claim.entry(f"commit-{commit}"), check_out) / "files")
    store = root / git.output(root, "rev-parse", "--git-common-dir") / "lfs/objects"
    for name, path in files.items() if store.is_dir() else ():
        if (pointer := lfs_pointer(path)) and (content := store / pointer).is_file():
            files[name] = content
    return files


def of_working_tree(root: Path) -> Files:
    """Return the files that git tracks or would add, without environments and built libraries."""
    tracked = git.output(root, "ls-files", "-z", "--cached").split("\0")
    others = git.output(root, "ls-files", "-z", "--others", "--exclude-standard").split("\0")
    new = (n for n in others if not in_environment(root / n, root) and not is_library(Path(n)))
    files = {}
    for name in (listed.removesuffix("/") for listed in (*tracked, *new)):
        path = root / name
        if (path.is_symlink() or path.is_file()) and "__pycache__" not in name:
            files[name] = path
        elif name and (path / ".git").exists():
            files |= {f"{name}/{inner}": source for inner, source in of_working_tree(path).items()}
    return files


def under(folder: Path) -> Files:
    files: Files = {}
    for inside, folders, names in os.walk(folder):
        folders[:] = (name for name in folders if name not in NOT_CONTENT)
        links = (name for name in folders if Path(inside, name).is_symlink())
        start = Path(inside).relative_to(folder).as_posix()
        files |= {f"{start}/{n}".removeprefix("./"): Path(inside, n) for n in (*names, *links)}
    return files


def lfs_pointer(path: Path) -> str:
    """If `path` is a git-lfs pointer, return its object's path in git-lfs's store, or else ""."""
    is_small = path.is_file() and path.stat().st_size < 200
    found = _LFS_POINTER.match(path.read_bytes()) if is_small else None
    return b"/".join(found.group(2, 3, 1)).decode() if found else ""


def make_repository(copy: Path, root: Path, commit: str) -> None:
    """Make `copy` a git repository at `commit`, which borrows the git objects of `root`.

    Some builds need this, since they ask git for the project's version.
    """
    dot_git = copy / ".git"
    if (dot_git / "HEAD").is_file() and (dot_git / "HEAD").read_text() == commit:
        return
    kept.delete(dot_git)
    common = root / git.output(root, "rev-parse", "--git-common-dir")
    hashes = ["--object-format=sha256"] * (len(commit) == 64)
    git.output(copy, "init", "--quiet", "--template=", *hashes)
    (dot_git / "objects/info/alternates").write_bytes(os.fsencode((common / "objects").as_posix()))
    if (common / "shallow").exists():
        shutil.copy(common / "shallow", dot_git)
    if tags := git.output(root, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"):
        (dot_git / "packed-refs").write_bytes(os.fsencode(f"{tags}\n"))
    git.output(copy, "read-tree", commit)
    (dot_git / "HEAD").write_text(commit)


def _check_out(repository: Path, place: Path, commit: str, folder: Path, index: Path) -> None:
    """Write a commit's files and submodules into `folder`, without downloading anything.

    Git uses the temporary file `index`, so the user's index is untouched. `place` is the
    repository's folder in the working tree.
    """
    variables = {"GIT_INDEX_FILE": str(index), "GIT_LFS_SKIP_SMUDGE": "1"}
    run = "-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", f"--work-tree={folder}"
    git.output(repository, *run, "read-tree", commit, **variables)
    git.output(repository, *run, "checkout-index", "--all", "--force", **variables)
    listed = git.output(repository, "ls-tree", "-r", "-z", "--full-tree", commit).split("\0")
    for about, _, name in (line.partition("\t") for line in listed if line.startswith(_SUBMODULE)):
        inner = about.split()[2]  # The submodule's commit.
        stored = git.output(repository, "rev-parse", "--git-path", "modules")
        homes = [place / name] * (place / name / ".git").exists() + [repository / stored / name]
        with_commit = (home for home in homes if home.is_dir() and git.commit(home, inner))
        if home := next(with_commit, None):
            index.unlink()
            _check_out(home, place / name, inner, folder / name, index)
        elif (place / name / ".git").exists():
            raise UserError(
                f"the submodule {name} lacks the commit {inner[:8]}. "
                f"Run: git -C {name} fetch origin {inner}"
            )
