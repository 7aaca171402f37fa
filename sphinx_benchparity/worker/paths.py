"""Classifies paths, as installed code, system files, caches, the user's data and so on.

Workers and the runner share these rules.
"""

from __future__ import annotations

import os
import re
import sys
import sysconfig
from functools import cache
from pathlib import Path

OUR_PACKAGE = Path(__file__).resolve().parents[1]
WORKER_FOLDER = str(Path(__file__).parent)
NOT_USER_CODE = "<", f"{OUR_PACKAGE}{os.sep}"  # The file names of generated code start with "<".
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")  # An environment's folder holds one of these.

# Homebrew names its Python through a link, and Windows keeps compiled modules apart.
_STANDARD_LIBRARY = tuple(
    f"{folder}{os.sep}"
    for folder in (
        sysconfig.get_path("stdlib"),
        Path(os.__file__).parent,
        Path(sys.base_prefix, "DLLs"),
    )
)
_PACKAGES = tuple(f"{os.sep}{name}-packages{os.sep}" for name in ("site", "dist"))
_SYSTEM = (
    r"/(proc|sys|etc|bin|sbin|lib(32|64)?|nix|snap|System|Library|opt/(rocm|nvidia|intel|homebrew)[^/]*"
    r"|usr(?!/(local/)?(src|data)/)|dev(?!/shm/)|(var/)?run(?!/media/)|var/(cache|log))/"
    r"|\w:\\(Windows|Program Files[^\\]*)\\"
)
_CACHE_FOLDER = r"\.(?!\.$|data$).+|__pycache__|torchinductor_.*|AppData|Caches"
_CACHE_VARIABLE = (
    r"(BENCHPARITY|CUDA|CUPY|HF|HUGGINGFACE|JAX|KERAS|MPL|NUMBA|SENTENCE|TORCH|TRANSFORMERS|TRITON"
    r"|XDG)\w*(HOME|CACHE|CONFIG|EXTENSIONS)_?(DIR|PATH)?"
)
# It also matches a template, like kernel.pyx.in.
_COMPILED_SOURCE = (
    r"\.([ch](c|h|pp|xx|\+\+)?|cppm|ixx|inl|inc|[it]pp|tcc|cuh?|hip|cl|ptx|metal|mm?|s|asm|p(yx|xd|xi)"
    r"|f(77|90|95|03|08|or|pp)?|pyf|rs|go|zig|swift|nim)(\.(in|src|tp))?\Z"
)
# With no Markdown or reST suffix only capitals match, since a name like news.txt may well be data.
_DOCUMENT = "(README|CHANGELOG|CHANGES|HISTORY|NEWS|CONTRIBUTING|LICENSE)"
_ABOUT_THE_PROJECT = (
    rf"(^|/)((?i:{_DOCUMENT}\.(md|rst))|benchparity\.toml)$|^{_DOCUMENT}(\.txt)?$|^\.github/"
)


def is_installed(path: str) -> bool:
    """Return whether the file is of the standard library, or of an installed package."""
    return path.startswith(_STANDARD_LIBRARY) or _is_in_packages(path)


@cache
def is_project_file(path: str) -> bool:
    """Return whether code with this file name is the user's own, and not installed."""
    return not is_installed(path) and not path.startswith(NOT_USER_CODE)


def is_standard(path: str) -> bool:
    return path.startswith(_STANDARD_LIBRARY) and not _is_in_packages(path)


def _is_in_packages(path: str) -> bool:
    return _PACKAGES[0] in path or _PACKAGES[1] in path


def is_system(path: str) -> bool:
    """Return whether the file belongs to the operating system, or to a vendor's toolkit."""
    return bool(re.match(_SYSTEM, path))


def is_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / mark) for mark in ENVIRONMENT_MARKS)  # noqa: PTH110 - never raises


def in_environment(path: Path, root: Path) -> bool:
    """Return whether `path` is inside a virtual or conda environment.

    An environment does not count if the project's folder, `root`, is inside it too.
    """
    return any(map(is_environment, _parents_not_shared(path, root)))


def in_cache(path: Path, root: Path) -> bool:
    """Return whether `path` is in a tool's cache or settings folder, like a hidden folder.

    A folder does not count if the project's folder, `root`, is inside it too.
    """
    cache_paths = (
        value for name, value in os.environ.items() if re.fullmatch(_CACHE_VARIABLE, name)
    )
    caches = set(map(Path, cache_paths))
    folders = _parents_not_shared(path, root)
    return any(folder in caches or re.fullmatch(_CACHE_FOLDER, folder.name) for folder in folders)


def _parents_not_shared(path: Path, root: Path) -> set[Path]:
    return set(path.parents) - {root, *root.parents}


def is_outside_data(path: Path, root: Path) -> bool:
    """Return whether a path that is outside the project may be the user's own input."""
    if path.name.startswith(".") or is_system(str(path)) or is_installed(f"{path}{os.sep}"):
        return False
    code_folders = OUR_PACKAGE, Path(sys.base_prefix)
    belongs_to_a_tool = in_cache(path, root) or in_environment(path, root)
    return not belongs_to_a_tool and _parents_not_shared(path, root).isdisjoint(code_folders)


def is_library(path: Path) -> bool:
    return path.suffix in (".so", ".pyd", ".dylib", ".dll") or ".so." in path.name


def is_compiled(path: Path) -> bool:
    """Return whether the file is a compiled library or a program."""
    is_program = path.suffix in ("", ".exe") and path.is_file() and os.access(path, os.X_OK)
    return is_library(path) or is_program


def is_own_build(path: Path, root: Path) -> bool:
    """Return whether `path` is a compiled file under `root`, or in an installed Python library."""
    return (path.is_relative_to(root) or is_installed(str(path))) and is_compiled(path)


def is_compiled_source(name: str) -> bool:
    return bool(re.search(_COMPILED_SOURCE, name, re.IGNORECASE))


def is_about_the_project(name: str) -> bool:
    """Return whether the project's file `name` is a README, a changelog or the like.

    Such a file describes the project, so it is not counted as a benchmark's input.
    """
    return bool(re.search(_ABOUT_THE_PROJECT, name))
