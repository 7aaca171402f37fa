"""The code that a directive holds, and its copy, which is the module that workers import."""

import zlib
from pathlib import Path

import msgspec
from msgspec import structs

from ..model.errors import UserError
from ..model.files import decode, names_in, read_bytes, shown

BUILD_AGAIN = "Build the docs with BENCHPARITY_MODE=auto, and commit the folder of records."

_SUFFIX = "_in_page.py"
# The last line of this header is followed by the other fields of `PageCode`, as JSON.
# `worker/starting/failures.py` reads that line too.
_HEADER = """# A Sphinx build copied this code from a page. To change it, edit the page, and build.
# fmt: off
# ruff: noqa
# From: """


class UnbuiltError(UserError):
    """The copy of a page's code must not be run, since the page now shows other code."""


class PageCode(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    page: str  # Relative to the project's root. It may be like "lib.py:docstring of lib.sort".
    code_line: int
    line: int  # The directive's line.
    keys: str = ""
    code: str = ""
    excerpt: str = ""  # A digest of the directive's text, if that can be found without Sphinx.
    written: int = 0  # The checksum when a build wrote the copy. A mismatch means a manual edit.
    deleted: bool = False  # Whether the directive was removed from its page.

    @property
    def checksum(self) -> int:
        return zlib.crc32(f"{self.keys}\n{self.code}".encode())

    def as_module(self) -> str:
        fields = msgspec.json.encode(structs.replace(self, code="")).decode()
        return f"{_HEADER}{fields}\n{self.code}\n"


def path_of(results: Path, name: str) -> Path:
    return results / "in-page" / f"{name}{_SUFFIX}"


def read_all(results: Path) -> dict[str, PageCode]:
    names = (n.removesuffix(_SUFFIX) for n in names_in(results / "in-page") if n.endswith(_SUFFIX))
    return {name: _read(path_of(results, name), name) for name in names}


def _read(path: Path, name: str) -> PageCode:
    fields, _, code = decode(read_bytes(path, 2**22), path).removeprefix(_HEADER).partition("\n")
    try:
        copy = msgspec.json.decode(fields, type=PageCode)
    except msgspec.MsgspecError:
        raise UserError(f"{shown(path)}: no build wrote this. Move or delete it.") from None
    return structs.replace(copy, name=name, code=code.rstrip())
