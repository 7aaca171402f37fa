"""Look up the installed distributions on an interpreter's import path.

`importlib.metadata` and `packaging` are imported only where they are used. They are slow to import,
and a docs build in which nothing has changed needs neither.
"""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from ..declaration.keys import Variant
from ..worker.signatures import signature

if TYPE_CHECKING:
    from importlib.metadata import Distribution

OURS = "sphinx-benchparity"


class Package(NamedTuple):
    name: str
    version: str
    from_checkout: bool  # Whether it is the project itself, or was installed from a folder of it.


class InstalledPackages:
    """Finds the installed distributions that provide a module, and whether each is the project."""

    def __init__(self, path: Sequence[str], root: Path, project: str | None) -> None:
        self.path = list(path)
        self._root, self._project = root, project
        self._indexes = [_by_module(entry, signature(entry)) for entry in path]
        self.providing = cache(self._providing)

    def _providing(self, module: str) -> list[Package]:
        """Return the distributions that provide a top-level module."""
        found: dict[str, Package] = {}
        for distribution in chain.from_iterable(index.get(module, ()) for index in self._indexes):
            metadata = distribution.metadata
            if "Name" in metadata and "Version" in metadata:
                name = normalized(metadata["Name"])
                local = name == self._project or self._is_built_here(distribution)
                # Of two with one name, the first is the one that is imported.
                found.setdefault(name, Package(name, metadata["Version"], local))
        return [package for name, package in found.items() if name != OURS]

    def _is_built_here(self, distribution: "Distribution") -> bool:
        from urllib.parse import urlsplit
        from urllib.request import url2pathname

        with suppress(ValueError, KeyError, TypeError):
            origin = urlsplit(json.loads(distribution.read_text("direct_url.json") or "")["url"])
            folder = Path(url2pathname(origin.path)).resolve()
            return origin.scheme == "file" and folder.is_relative_to(self._root)
        return False


def project_name(root: Path) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError, msgspec.DecodeError):
        text = (root / "pyproject.toml").read_text(encoding="utf-8-sig")
        return normalized(msgspec.toml.decode(text)["project"]["name"])
    return None


def version_of(name: str, path: Sequence[str]) -> str:
    """Return a distribution's version or "", cached until something is installed or removed."""
    return _version_of(name, tuple(path), tuple(map(signature, path)))


@cache
def _version_of(name: str, path: tuple[str, ...], _signatures: object) -> str:
    from importlib.metadata import distributions

    return next((found.version for found in distributions(name=name, path=list(path))), "")


def normalized(name: str) -> str:
    """Return a distribution's name as records spell it."""
    from packaging.utils import canonicalize_name

    return canonicalize_name(name)


def interpreter(variant: Variant, folder: Path) -> str:
    """Return the variant's Python: a path relative to the declaration, or a name on PATH."""
    if not variant.python:
        return sys.executable
    path = Path(variant.python).expanduser()
    return str(folder / path) if len(path.parts) > 1 else variant.python


@lru_cache
def _by_module(entry: str, _signature: object) -> dict[str, list["Distribution"]]:
    """Return the distributions in one entry of an import path, by their top-level modules."""
    from importlib.metadata import distributions

    found = defaultdict(list)
    for distribution in distributions(path=[entry]):
        for module in _top_level_modules(distribution):
            found[module].append(distribution)
    return found


def _top_level_modules(distribution: "Distribution") -> set[str]:
    # `Distribution.files` builds an object per file, which takes seconds for torch.
    listed = distribution.read_text("RECORD") or ""
    modules = re.findall(r"\n(\w+)(?:/[^,\n]*|\.[^,/\n]*)?\.(?:py|so|pyd),", f"\n{listed}")
    return {*modules, *(distribution.read_text("top_level.txt") or "").split()}


def describe_interpreter(variant: Variant, folder: Path) -> tuple[str, list[str]] | None:
    """Return the version and import path of the variant's Python, or None if it cannot start."""
    if not variant.python and "PYTHONPATH" not in variant.env:
        return sys.version.split()[0], [str(folder), *sys.path]
    program = interpreter(variant, folder)
    variables = tuple((os.environ | variant.env).items())
    return _ask_interpreter(program, variables, folder, signature(program))


@cache
def _ask_interpreter(
    program: str, variables: tuple[tuple[str, str], ...], folder: Path, _signature: object
) -> tuple[str, list[str]] | None:
    script = "import json, sys; print(json.dumps([sys.version.split()[0], sys.path]))"
    with suppress(OSError, ValueError, IndexError, subprocess.CalledProcessError):
        printed = subprocess.check_output([program, "-c", script], env=dict(variables), cwd=folder)
        python, path = json.loads(printed.splitlines()[-1])
        return python, [str(folder / entry) for entry in path]
    return None


def is_importable(module: str, path: Sequence[str]) -> bool:
    """Return whether `module` is found on the import path `path`.

    A folder without `__init__.py` does not count, since its name may match by chance.
    """
    spec = PathFinder.find_spec(module, list(path))
    return bool(spec and spec.origin)
