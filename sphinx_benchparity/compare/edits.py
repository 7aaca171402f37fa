"""Find the functions that an edit touches, and the benchmarks that a test file defines."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..freshness.syntax import as_plain_data

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Edit(NamedTuple):
    """Lists a module's changed and removed functions by qualified name, like "Trainer.fit"."""

    # Each function's line. New functions count, and so do those that use a changed constant.
    changed: dict[str, int]
    removed: set[str]


def edit_between(old: Path, new: Path) -> Edit:
    before, after = (list(_statements(_parsed(path))) for path in (old, new))
    known = [(name, as_plain_data(node)) for name, node in before]
    edited = [(name, node) for name, node in after if (name, as_plain_data(node)) not in known]
    constants = {
        target.id
        for _, node in edited
        if not isinstance(node, Function)
        for target in ast.walk(node)
        if isinstance(target, ast.Name) and isinstance(target.ctx, ast.Store)
    }
    functions = [(name, node) for name, node in after if isinstance(node, Function)]
    changed = {name for name, node in edited if isinstance(node, Function)}
    changed |= {name for name, node in functions if constants & _names_in(node)}
    had = {name for name, node in before if isinstance(node, Function)}
    lines = {name: node.lineno for name, node in functions}
    return Edit({name: lines[name] for name in changed}, had - lines.keys())


def benchmarks_in(path: Path) -> set[str]:
    """Return the tests that take a benchmark fixture, as pytest names them."""
    return {
        name.replace(".", "::")
        for name, node in _statements(_parsed(path))
        if isinstance(node, Function) and node.name.startswith("test")
        if {argument.arg for argument in node.args.args} & {"benchmark", "codspeed_benchmark"}
    }


def _parsed(path: Path) -> ast.AST:
    with suppress(OSError, SyntaxError, ValueError):
        return ast.parse(path.read_bytes())
    return ast.parse("")


def _statements(parent: ast.AST, prefix: str = "") -> Iterator[tuple[str, ast.AST]]:
    """Yield each function with its qualified name, and each assignment outside a function."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, Function):
            yield prefix + node.name, node
            yield from _statements(node, f"{prefix}{node.name}.<locals>.")
        elif isinstance(node, ast.ClassDef):
            yield from _statements(node, f"{prefix}{node.name}.")
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
            yield from [(prefix, node)] if "<locals>" not in prefix else []
        elif not isinstance(node, ast.expr):
            yield from _statements(node, prefix)


def _names_in(function: ast.AST) -> set[str]:
    nodes = list(ast.walk(function))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    return names | {node.attr for node in nodes if isinstance(node, ast.Attribute)}
