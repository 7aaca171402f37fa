"""Installed distributions, as seen from an interpreter's import path."""

import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ..model.record import normalized
from ..worker.imports import signature

OURS = "sphinx-benchparity"


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    from_checkout: bool


class Packages:
    def __init__(self, path: Sequence[str], root: Path) -> None:
        self._path = list(path)
        self._root = root

    @staticmethod
    def on(path: tuple[str, ...], root: Path) -> "Packages":
        """Shared for as long as nothing is installed or removed, since reading takes a while."""
        return _shared(path, root, tuple(map(signature, path)))

    @cached_property
    def by_module(self) -> dict[str, list[Package]]:
        """The distributions behind each top-level module."""
        providers = defaultdict(list)
        for name, distribution in self._distributions.items():
            package = Package(name, distribution.version, self._is_local(name, distribution))
            for module in _top_level_modules(distribution):
                providers[module].append(package)
        return dict(providers)

    def version(self, name: str) -> str | None:
        distribution = self._distributions.get(normalized(name))
        return distribution.version if distribution else None

    @cached_property
    def _distributions(self) -> dict[str, metadata.Distribution]:
        found: dict[str, metadata.Distribution] = {}
        for distribution in metadata.distributions(path=self._path):
            header = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
            if name := re.search(r"^Name: *(\S+)", header, re.MULTILINE):
                found.setdefault(normalized(name[1]), distribution)  # The first one is imported.
        found.pop(OURS, None)
        return found

    def _is_local(self, name: str, distribution: metadata.Distribution) -> bool:
        if name == self._project_name:  # Also when its wheel was built somewhere else.
            return True
        with suppress(ValueError, KeyError, TypeError):
            origin = urlsplit(json.loads(distribution.read_text("direct_url.json") or "")["url"])
            folder = Path(url2pathname(origin.path)).resolve()
            return origin.scheme == "file" and folder.is_relative_to(self._root)
        return False

    @cached_property
    def _project_name(self) -> str | None:
        with suppress(OSError, ValueError, KeyError, TypeError):
            text = (self._root / "pyproject.toml").read_text(encoding="utf-8-sig")
            return normalized(tomllib.loads(text)["project"]["name"])
        return None


@lru_cache(maxsize=8)
def _shared(path: tuple[str, ...], root: Path, _state: object) -> Packages:
    return Packages(path, root)


def _top_level_modules(distribution: metadata.Distribution) -> set[str]:
    # `Distribution.files` builds an object per file, which takes seconds for torch.
    listed = distribution.read_text("RECORD") or ""
    modules = re.findall(r"^(\w+)(?:/[^,\n]*|\.[^,/\n]*)?\.(?:py|so|pyd),", listed, re.MULTILINE)
    return {*modules, *(distribution.read_text("top_level.txt") or "").split()}
