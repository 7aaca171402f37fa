"""Store the names in a folder that a variant listed, and find which have come or gone since.

A pattern like "data/*" or "data/*.csv" says which of the folder's names count.
"""

import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

_OPTIONAL = "?"


def names_matching(pattern: Path) -> set[str]:
    """Return the names in the pattern's folder that match it, without hidden files.

    A bare * also leaves out READMEs and Python code, which come and go harmlessly.
    """
    suffix, names = pattern.name.removeprefix("*"), []
    with suppress(OSError):
        names = os.listdir(pattern.parent)  # noqa: PTH208 - it may hold a million
    names = [name for name in names if name.endswith(suffix) and not name.startswith(".")]
    if suffix:
        return set(names)
    return {
        name
        for name in names
        if not name.endswith((".py", "__pycache__")) and not name.upper().startswith("README")
        if "." in name or not os.path.exists(pattern.parent / name / "__init__.py")  # noqa: PTH110 - never raises
    }


def encoded(names: set[str], on_every_host: set[str]) -> str:
    """Join the names into a string for a record, with "?" before any that other hosts may lack."""
    marks = {name: "" if name in on_every_host else _OPTIONAL for name in sorted(names)}
    return " ".join(mark + quote(os.fsencode(name)) for name, mark in marks.items())


def differences(pattern: Path, recorded: str) -> tuple[set[str], set[str]]:
    """Return the names that appeared, and those that disappeared, since `recorded`."""
    is_required = {
        unquote(word.removeprefix(_OPTIONAL), errors="surrogateescape"): word[0] != _OPTIONAL
        for word in recorded.split()
    }
    now = names_matching(pattern)
    return now - is_required.keys(), set(filter(is_required.get, is_required.keys() - now))
