"""Tell compiled code, and its sources, by a file's name."""

import os
from pathlib import Path

SOURCES = tuple(
    f".{end}"
    for end in "c cc cpp cxx cu cuh h hpp pyx pxd pxi rs f f90 go zig".split()  # noqa: SIM905
)


def is_library(path: Path) -> bool:
    return path.suffix in (".so", ".pyd", ".dylib", ".dll") or ".so." in path.name


def is_compiled(path: Path) -> bool:
    is_program = path.suffix in ("", ".exe") and path.is_file() and os.access(path, os.X_OK)
    return is_library(path) or is_program
