"""The variants' code, found without importing it."""

import ast
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path

from .status import Status

_OUR_PARENT = Path(__file__).resolve().parents[2]


def sources_of(status: Status, folder: Path) -> dict[str, str | None]:
    """By the target of each variant that has Python code."""
    variants = (each for each in status.benchmark.variants if each.in_worker)
    return {
        each.target: _test(each.test, folder) if each.test else _source(each.call, status, folder)
        for each in variants
    }


def _test(test: str, folder: Path) -> str | None:
    file, name, *_ = test.partition("[")[0].split("::")
    return _first_found([folder / file], name)


def _source(call: str, status: Status, folder: Path) -> str | None:
    inputs = (result.record.inputs for result in status.results if result.record)
    recorded = sorted({name for each in inputs for name in each.sources})
    module, _, name = call.partition(":")
    stem = module.replace(".", "/")
    endings = (f"{stem}/__init__.py", f"{stem}.py")
    paths = [folder / ending for ending in endings]
    paths += [folder / file for file in recorded if file.endswith(tuple(f"/{e}" for e in endings))]
    if module.startswith("sphinx_benchparity."):
        paths += [_OUR_PARENT / ending for ending in endings]
    return _first_found(paths, name.partition(".")[0])


def _first_found(paths: list[Path], name: str) -> str | None:
    for path in paths:
        with suppress(OSError, SyntaxError, ValueError):
            return _definition(decode_source(path.read_bytes()), name)
    return None


def _definition(text: str, name: str) -> str:
    """The whole module, if the name is not simply defined there."""
    for node in reversed(ast.parse(text).body):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name:
            first = min(each.lineno for each in (node, *node.decorator_list))
            return "\n".join(text.split("\n")[first - 1 : node.end_lineno])
    return text
