"""Where this copy of the package came from, so that a workflow can install the same one."""

import json
import re
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ..freshness import git

_PACKAGE = Path(__file__).resolve().parents[1]


def requirement() -> str:
    """Return a pip requirement for this copy, pinned to a commit or a file's hash, or else "".

    An install from an index does not say which index, so a name and a version could mean a
    stranger's package.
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
    """Return a requirement for a clone, or "" unless its origin has the commit that runs."""
    is_root = (clone / ".git").exists()
    if not is_root or not (commit or _is_running(clone)):
        return ""
    commit = commit or git.commit(clone) or ""
    address = _public(git.run(clone, "remote", "get-url", "origin") or "")
    is_pushed = git.run(clone, "branch", "--remotes", "--contains", commit, "--list", "origin/*")
    return f"git+{address}@{commit}" if address and is_pushed else ""


def _is_running(clone: Path) -> bool:
    """Return whether the clone's HEAD is the running code. It may have moved since the install."""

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
