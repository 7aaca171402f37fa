"""Records are committed, so they must not give away paths, hosts or users."""

import getpass
import re
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec

from ..model.record import Record

_FOLDERS = re.compile(r"""(?<![\w.:/\\…-])(?:[A-Za-z]:[\\/]|/)(?:[^\s'"\\/:,]+[\\/]+)+""")
_EVERYDAY_NAMES = {"root", "user", "runner", "localhost", "test", "admin", "build"}
# Only here can a word be a host or a user. Elsewhere, one that looks so names a variant or package.
_FREE_TEXT = {"reason", "outputs_reason", "wavering", "compared", "notes", "params", "env"}


def scrubbed(record: Record, folder: Path) -> Record:
    """Every text in it, but for what must go on matching the checkout and the declaration."""
    without_paths = cache(partial(_without_paths, folder=folder))
    plain = _with_each_text(msgspec.to_builtins(record), without_paths, is_free=False)
    clean = msgspec.convert(plain, Record)
    clean.inputs = record.inputs  # Its paths are relative.
    for case, original in zip(clean.cases, record.cases, strict=True):
        case.values = original.values
    return clean


def _with_each_text(value: Any, without_paths: Callable[[str], str], is_free: bool) -> Any:
    if isinstance(value, str):
        return _without_names(without_paths(value)) if is_free else without_paths(value)
    if isinstance(value, list | tuple):
        return [_with_each_text(item, without_paths, is_free) for item in value]
    if isinstance(value, dict):
        return {
            without_paths(key): _with_each_text(item, without_paths, is_free or key in _FREE_TEXT)
            for key, item in value.items()
        }
    return value


def _without_paths(text: str, folder: Path) -> str:
    text = text.replace(f"{folder}/", "").replace(f"{folder}\\", "")
    for home in {str(folder), str(Path("~").expanduser())} - {"/"}:
        text = re.sub(rf"{re.escape(home)}(?![\w-])", "~", text)
    text = _FOLDERS.sub("…/", text.replace("~/", "/~/"))
    return text.encode(errors="replace").decode()  # A lone surrogate is not JSON.


def _without_names(text: str) -> str:
    names = {socket.gethostname(): "<host>", socket.gethostname().partition(".")[0]: "<host>"}
    with suppress(OSError, KeyError):
        names[getpass.getuser()] = "<user>"
    for name, stand_in in names.items():
        if len(name) > 1 and name not in _EVERYDAY_NAMES:
            text = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", stand_in, text)
    return text
