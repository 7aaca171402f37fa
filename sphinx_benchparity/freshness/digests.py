"""Compute digests of files, declarations and variables, which are the same on every host.

Records store these digests, so a change to how one is computed makes every record stale.
"""

import hashlib
import json
import os
from dataclasses import is_dataclass
from importlib.util import decode_source
from pathlib import Path
from typing import Any

import msgspec

from ..declaration.keys import Benchmark, Tolerance, Variant
from ..declaration.tables import keys_of
from ..model import secrets
from ..model.record import Digest
from ..worker.paths import is_library
from .listings import names_matching
from .syntax import UNREADABLE, as_plain_data, parse
from .tokens import statements

_CHUNK = 2**20
_LARGE = 64 * 2**20


def of_data(value: Any, sort_keys: bool = False) -> str:
    return _short(json.dumps(value, sort_keys=sort_keys, default=_plain).encode())


def of_declaration(benchmark: Benchmark) -> dict[str, str]:
    """Return a digest of each declared key that affects results and is not at its default.

    Each key has its own digest, so that a message can say which key changed.
    """
    values = {"baseline": benchmark.baseline.name} | _measuring_keys(benchmark)
    for variant in benchmark.variants:
        values[f"variants.{variant.name}"] = _measuring_keys(variant)
    if benchmark.suite:
        values["args"] = [benchmark.suite.args, benchmark.baseline.collected]
    return {key: of_data(value, sort_keys=True) for key, value in values.items()}


def of_file(path: Path) -> Digest:
    """Return digests of a file's text and, for Python code, of its tokens and its syntax tree."""
    text = of_text(path)
    if path.suffix != ".py":
        return Digest(text, text)
    try:
        source = decode_source(path.read_bytes())
    except (SyntaxError, ValueError, LookupError):  # Python could not read it either.
        return Digest(text, text)
    try:
        tree = of_data(as_plain_data(parse(source)))
    except UNREADABLE:  # It may be written for a newer Python. Its tokens still count.
        tree = ""
    return Digest(of_data(list(statements(source))), text, tree)


def of_machine_file(path: Path) -> str:
    """Return the digest of a file that other hosts may lack, or "" if it cannot be read.

    For a pattern like "data/*.csv", the digest covers the matching names. A data set may be huge,
    so only the size and the two ends of a large file count.
    """
    if path.name.startswith("*"):
        return of_data(sorted(names_matching(path)))
    try:
        if path.suffix == ".py":
            digest = of_file(path)
            return digest.tree or digest.meaning
        if (size := path.stat().st_size) < _LARGE or is_library(path):
            return of_text(path)
        with path.open("rb") as file:
            start = file.read(_CHUNK)
            file.seek(-_CHUNK, os.SEEK_END)
            return _short(b"%d" % size + start + file.read())
    except OSError:
        return ""


def is_present(digest: str) -> bool:
    """Return whether a digest from `of_machine_file` shows that the file, or a match, exists."""
    return digest not in ("", of_data([]))


def of_text(path: Path) -> str:
    """Return a digest of the content, which is the same for either kind of line end."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        binary = b"\0" in file.read(8000)  # Git's own test for leaving line ends alone.
        file.seek(0)
        while chunk := file.read(_CHUNK):
            if chunk.endswith(b"\r"):  # Keep a line end in one piece.
                chunk += file.read(1)
            digest.update(chunk if binary else chunk.replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]


def of_variable(name: str) -> str:
    """Return a digest of an environment variable, or "" if it is unset or holds a secret."""
    from_launcher = name == "RANK" and "WORLD_SIZE" in os.environ
    if (value := os.environ.get(name)) is None or from_launcher or secrets.is_secret(name, value):
        return ""
    return of_data([name, value])


def _measuring_keys(declared: Benchmark | Variant) -> dict[str, Any]:
    kind: type = type(declared)
    return {
        name: value
        for name, key in keys_of(kind).items()
        if key.measured and (value := getattr(declared, name)) not in (key.default, {})
    }


def _plain(value: Any) -> Any:
    if isinstance(value, Tolerance) and not value.equal_nan:  # Defaults are left out.
        return {"rtol": value.rtol, "atol": value.atol}
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    return vars(value) if is_dataclass(value) else str(value)


def _short(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
