"""Installed distributions, as seen from an interpreter's import path."""

import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..model.record import normalized
from ..worker.imports import signature

if TYPE_CHECKING:
    from importlib.metadata import Distribution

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
        for name, (version, distribution) in self._distributions.items():
            package = Package(name, version, self._is_local(name, distribution))
            for module in _top_level_modules(distribution):
                providers[module].append(package)
        return dict(providers)

    def version(self, name: str) -> str | None:
        return self._distributions.get(normalized(name), [None])[0]

    @cached_property
    def _distributions(self) -> dict[str, tuple[str, "Distribution"]]:
        """By name, with their versions. The library's own parsing of those is far slower."""
        from importlib.metadata import distributions

        found: dict[str, tuple[str, Distribution]] = {}
        for distribution in distributions(path=self._path):
            header = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
            name, version = (
                re.search(rf"(?m)^{key}: *(\S+)", header) for key in ("Name", "Version")
            )
            if name and version:  # Of two with one name, the first is the one imported.
                found.setdefault(normalized(name[1]), (version[1], distribution))
        found.pop(OURS, None)
        return found

    def _is_local(self, name: str, distribution: "Distribution") -> bool:
        from urllib.parse import urlsplit
        from urllib.request import url2pathname  # Slow, and `cache status` never comes here.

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


def _top_level_modules(distribution: "Distribution") -> set[str]:
    # `Distribution.files` builds an object per file, which takes seconds for torch.
    listed = distribution.read_text("RECORD") or ""
    modules = re.findall(r"^(\w+)(?:/[^,\n]*|\.[^,/\n]*)?\.(?:py|so|pyd),", listed, re.MULTILINE)
    return {*modules, *(distribution.read_text("top_level.txt") or "").split()}
