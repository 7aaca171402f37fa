"""Make an ordinary benchmark of the code and the keys that a directive holds. No code runs."""

import ast
import glob
import os
from dataclasses import replace
from typing import NamedTuple

import msgspec

from ..model.files import shown
from .benchmarks import benchmark_from, extended
from .checks import check_names
from .key_lines import Place
from .keys import Benchmark, Declaration
from .page_code import PageCode, path_of
from .tables import Table, keys_of, merge, read_table, remember_secrets


class Declared(NamedTuple):
    """What the TOML file declares, with the tables that a page's benchmark may start from."""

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
    """Return the keys `variants` and `setup`, as a declaration would have them."""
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
