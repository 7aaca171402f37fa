"""The commit that a measurement was taken at. Freshness never depends on it."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path


def run(folder: Path, *arguments: str, **variables: str) -> str | None:
    """What git prints, or None where it fails or is absent."""
    try:
        return subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            cwd=folder,
            env=os.environ | variables,
            check=True,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
        ).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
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
