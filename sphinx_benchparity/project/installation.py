"""Find where this package was installed from, so that a GitHub workflow can install it too."""

import json
import re
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ..freshness import git

_PACKAGE = Path(__file__).resolve().parents[1]


def requirement() -> str:
    """Return a pip requirement for this exact installation, pinned to a commit or a file's hash.

    Return "" if its source is unknown, as after an install from a package index. pip does not
    record which index it used, so a bare name and version could install a stranger's package.
    """
    try:
        origin = json.loads(metadata.distribution(_PACKAGE.name).read_text("direct_url.json") or "")
    except (metadata.PackageNotFoundError, ValueError):
        return ""
    url, vcs = origin["url"], origin.get("vcs_info", {})
    if url.startswith("file:") and "archive_info" not in origin:
        return _of_clone(Path(url2pathname(urlsplit(url).path)), vcs.get("commit_id", ""))
    if not (address := _public(url)):
        return ""
    if vcs:
        folder = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
        return f"{vcs['vcs']}+{address}@{vcs['commit_id']}{folder}"
    digest = origin.get("archive_info", {}).get("hashes", {}).get("sha256")
    return f"{address}#sha256={digest}" if digest else ""


def _of_clone(clone: Path, commit: str) -> str:
    """Return a pip requirement for a package that was installed from the local git clone `clone`.

    The requirement names the clone's remote "origin" and the installed commit. Return "" if that
    commit is unknown, or has not been pushed there.
    """
    is_root = (clone / ".git").exists()
    if not is_root or not (commit or _is_running(clone)):
        return ""
    commit = commit or git.commit(clone) or ""
    address = _public(git.run(clone, "remote", "get-url", "origin") or "")
    is_pushed = git.run(clone, "branch", "--remotes", "--contains", commit, "--list", "origin/*")
    return f"git+{address}@{commit}" if address and is_pushed else ""


def _is_running(clone: Path) -> bool:
    """Return whether this package's running code is the same as the code at the clone's HEAD.

    The clone may have been edited, or moved to another commit, since the package was installed.
    """

    def code(package: Path) -> dict[Path, bytes]:
        return {file.relative_to(package): file.read_bytes() for file in package.rglob("*.py")}

    is_clean = git.run(clone, "status", "--porcelain", "--", _PACKAGE.name) == ""
    return is_clean and code(clone / _PACKAGE.name) == code(_PACKAGE)


def _public(url: str) -> str:
    """Return a git URL as HTTPS without a user or password, or "" for another kind of address."""
    found = re.fullmatch(
        r"(?:https://(?:[^/]*@)?([\w.:-]+)/|ssh://\w+@([\w.-]+)/|\w+@([\w.-]+):)([\w.~%+/-]+)", url
    )
    return f"https://{found[1] or found[2] or found[3]}/{found[4]}" if found else ""
