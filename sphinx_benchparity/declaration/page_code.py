"""Make benchmarks from the code that authors write inside `benchmark-parity` directives.

A Sphinx build copies each directive's code to a file in the folder of records. This module reads
and parses those copies, and never runs them.
"""

import ast
import glob
import os
import zlib
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import structs

from ..model.errors import UserError
from ..model.files import decode, names_in, read_bytes, shown
from .benchmarks import benchmark_from, extended
from .checks import check_names
from .keys import Benchmark, Declaration
from .tables import Place, Table, keys_of, merge, read_table, remember_secrets

BUILD_AGAIN = "Build the docs with BENCHPARITY_MODE=auto, and commit the folder of records."

_SUFFIX = "_in_page.py"
# The last line of this header is followed by the other fields of `PageCode`, as JSON.
# `worker/starting/failures.py` reads that line too.
_HEADER = """# A Sphinx build copied this code from a page. To change it, edit the page, and build.
# fmt: off
# ruff: noqa
# From: """


class UnbuiltError(UserError):
    """Raised in place of measuring, if a page's code has changed since a Sphinx build copied it.

    Workers run the copy, so they would measure code that the page no longer shows.
    """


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


class Declared(NamedTuple):
    """A parsed declaration, with its [defaults] table and its [benchmarks] tables.

    The tables are kept because a benchmark that is written in a page may inherit keys from them.
    """

    declaration: Declaration
    defaults: Table
    tables: dict[str, Table]

    def benchmark_of(self, source: PageCode) -> Benchmark:
        declaration, name = self.declaration, source.name
        place = Place(f"{source.page}:{source.line}", "")
        check_names([name], place)
        if name.lower() in map(str.lower, declaration.benchmarks):
            raise place.error(
                f"{name!r} is also declared in {shown(declaration.path)}. Rename one. "
                "To show the declared one, remove the directive's code, and build."
            )
        path = os.path.relpath(path_of(declaration.results, name), declaration.folder)
        path = path.replace(os.sep, "/")
        table = merge(_variants(source, path.removesuffix(".py"), place), _keys(source, place))
        if "extends" in table:
            table = dict(extended(self.tables | {name: table}, place))[name]
        benchmark = benchmark_from(name, self.defaults, table, place)
        # A watched file counts for freshness even if git ignores the folder of records.
        return replace(benchmark, watch=(*benchmark.watch, glob.escape(path)))


def _keys(source: PageCode, place: Place) -> Table:
    try:
        table = msgspec.toml.decode(f"keys = {{ {source.keys} }}")["keys"]
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        cause, example = str(error).partition(" (at ")[0], 'sweep.n = [10, 100], title = "Sort"'
        raise place.error(f":keys: is not valid TOML: {cause}. Write it like {example}") from None
    remember_secrets(table)
    return read_table(table, keys_of(Benchmark), place)


def _variants(source: PageCode, module: str, place: Place) -> Table:
    """Return a benchmark's `variants` and `setup` keys, from the functions in a page's code.

    Each public function other than `setup` becomes a variant.
    """
    variants = {}
    for node in _statements(source):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name[0] != "_":
            if node.name in variants:
                raise place.error(f"defines {node.name!r} again in line {node.lineno}. Rename one.")
            parameters = [part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg)]
            kind = "call" if parameters == ["trial"] else "function"
            label = (ast.get_docstring(node) or node.name).partition("\n")[0]
            variants[node.name] = {kind: f"{module}:{node.name}", "label": label}
    needs_setup = variants.pop("setup", None) and any("function" in v for v in variants.values())
    if not variants:
        raise place.error("defines no function to time. Write a def for each way to do the job.")
    check_names(variants, place)
    return {"variants": variants} | ({"setup": f"{module}:setup"} if needs_setup else {})


def _statements(source: PageCode) -> list[ast.stmt]:
    try:  # The empty lines give the code the page's line numbers.
        return ast.parse("\n" * (source.code_line - 1) + source.code, source.page).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        place = Place(f"{source.page}:{getattr(error, 'lineno', None) or source.line}", "")
        raise place.error(f"this line is not valid Python: {error.args[0]}. Correct it.") from None
