"""Find a declaration and read it. No user code runs."""

import os
import re
from pathlib import Path
from typing import Any

import msgspec

from ..model import secrets
from ..model.errors import UserError
from ..model.files import decode, read_bytes, shown
from . import page_code
from .benchmarks import benchmark_from, extended
from .checks import check_names, named_tables
from .keys import Benchmark, Comparing, Declaration, Partition
from .page_code import Declared
from .suites import suite_from
from .tables import Key, Place, Table, keys_of, read_table, remember_secrets

MOST_BYTES = 4 * 2**20

_TOP_LEVEL = {
    "results": Key(str, "results", "The folder for records"),
    "defaults": Key(dict, {}, "Keys for every benchmark"),
    "benchmarks": Key(dict, {}, "A table for each benchmark"),
    "suites": Key(dict, {}, "A table for each pytest or asv suite"),
    "slurm": Key(dict, {}, "A table for each machine of a cluster"),
    "compare": Key(dict, {}, "How to compare with another commit"),
}


def usual_path(folder: Path) -> Path:
    """Return the path at which `benchparity init` would write a declaration, if run in `folder`.

    The file may not exist, since benchmarks that are written in pages need no declaration.
    """
    return folder / "benchmarks" / "benchparity.toml"


def declared_in(folder: Path) -> Path | None:
    for path in (folder / "benchparity.toml", usual_path(folder)):
        if path.is_file():
            return path
    path = folder / "pyproject.toml"
    mentioned = path.is_file() and "benchparity" in _text(path)
    return path if mentioned and _our_table(_parse(_text(path), path)) is not None else None


def find(start: Path, fallback: Path | None = None) -> Path:
    """Return the path of the nearest declaration in `start` or a folder above it.

    A project whose benchmarks are all written in pages has no declaration file. In that case,
    return the path where the file would be. If neither kind of project is found, return `fallback`,
    or raise if that is None.
    """
    folders = (start, *start.parents)
    for folder in folders:
        if path := declared_in(folder):
            return path
    if path := next(filter(_has_page_code, map(usual_path, folders)), fallback):
        return path
    raise UserError(
        f"found no benchparity.toml in {start} or above. "
        "Run 'benchparity init' to write one, or name one with --config or benchparity_config."
    )


def load(path: Path, may_be_empty: bool = False) -> Declaration:
    """Read the declaration, and add the benchmarks that are written in documentation pages.

    Their code is read from the copies that a Sphinx build stored in the folder of records.
    """
    declared = read(path, may_be_absent=_has_page_code(path))
    declaration = declared.declaration
    for name, copy in page_code.read_all(declaration.results).items():
        if not copy.deleted:
            declaration.benchmarks[name] = declared.benchmark_of(copy)
    if not declaration.benchmarks and not may_be_empty:
        remedy = "Add [benchmarks.NAME.variants] or [suites.NAME], or write one in a page."
        raise UserError(f"{shown(path)}: declares no benchmark. {remedy}")
    return declaration


def read(path: Path, may_be_absent: bool) -> Declared:
    """Read and check the TOML file, without adding the benchmarks that are written in pages."""
    path = path.resolve()
    secrets.remember(os.environ)
    if path.is_dir():
        raise UserError(f"{shown(path)} is a folder. Name the file, like its benchparity.toml.")
    text = "" if may_be_absent and not path.exists() else _text(path)
    content, place = _parse(text, path), Place(shown(path), text)
    if path.name == "pyproject.toml":
        content, place = _our_table(content), place / "tool" / "benchparity"
    remember_secrets(content)
    top = read_table(content or {}, _TOP_LEVEL, place)
    defaults = read_table(top.get("defaults", {}), keys_of(Benchmark), place / "defaults")
    if "extends" in defaults:
        raise (place / "defaults" / "extends").error("cannot be a default. Move it to a benchmark.")
    tables = named_tables(top.get("benchmarks", {}), Benchmark, place / "benchmarks")
    benchmarks = _benchmarks(tables, defaults, place / "benchmarks")
    check_names(top.get("suites", {}), place / "suites")
    suites = {
        name: suite_from(name, defaults, table, place / "suites" / name, path.parent)
        for name, table in top.get("suites", {}).items()
    }
    for name in suites.keys() & benchmarks.keys():
        raise (place / "suites" / name).error("is also the name of a benchmark. Rename one.")
    benchmarks |= suites
    secrets.declare_public(
        [*benchmarks, *(v.name for b in benchmarks.values() for v in b.variants)]
    )
    partitions: Table = named_tables(top.get("slurm", {}), Partition, place / "slurm")
    slurm = {label: Partition(**{"partition": label} | keys) for label, keys in partitions.items()}
    compare = Comparing(**read_table(top.get("compare", {}), keys_of(Comparing), place / "compare"))
    results = path.parent / top.get("results", "results")
    declaration = Declaration(path, results, benchmarks, slurm, compare, suites)
    return Declared(declaration, defaults, tables)


def _has_page_code(path: Path) -> bool:
    return path.name == "benchparity.toml" and bool(page_code.read_all(path.parent / "results"))


def _benchmarks(tables: Table, defaults: Table, place: Place) -> dict[str, Benchmark]:
    """Build the benchmarks, and return them in the order in which they are declared."""
    built = {
        name: benchmark_from(name, defaults, table, place / name)
        for name, table in extended(tables, place)
    }
    return {name: built[name] for name in tables}


def _our_table(pyproject: dict[str, Any]) -> Any:
    tools = pyproject.get("tool")
    return tools.get("benchparity") if isinstance(tools, dict) else None


def _text(path: Path) -> str:
    return decode(read_bytes(path, MOST_BYTES), path)


def _parse(text: str, path: Path) -> dict[str, Any]:
    try:
        return msgspec.toml.decode(text, type=dict[str, Any])
    except RecursionError:
        raise UserError(f"{shown(path)}: is nested too deeply to read.") from None
    except (ValueError, msgspec.DecodeError) as error:
        found = re.search(r"at line (\d+)", str(error))
        line = int(found[1]) if found else text.count("\n") + 1
        line_text = text.split("\n")[line - 1].strip()[:1000]
        secrets.remember(dict(re.findall(r"""([\w-]+)\s*=[\s"'[]*([^\s"',{}\]]+)""", line_text)))
        line_text = secrets.without_secrets(line_text)[:100]
        raise UserError(
            f"{shown(path)}:{line}: is not valid TOML: {error}. Correct this line: {line_text}"
        ) from None
