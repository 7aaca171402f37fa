"""Python's syntax tree as plain data, which stays the same under a formatter.

A host whose Python cannot parse a file has no tree for it, and compares only its `tokens`.
"""

import ast
import warnings
from contextlib import suppress
from typing import Any

_IGNORED = {"ctx", "kind", "type_comment", "type_ignores", "str"}


def tree_of(source: str) -> Any:
    with warnings.catch_warnings(), suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        warnings.simplefilter("ignore")
        return as_plain_data(ast.parse(source))
    return None


def as_plain_data(node: Any) -> Any:
    """Convert a syntax tree to nested lists, without docstrings.

    Empty fields are left out too, since each new Python adds some.
    """
    if isinstance(node, list):
        return [as_plain_data(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.MatchSingleton) and not node.value:  # None and False are not "empty".
        return ["MatchSingleton", ascii(node.value)]
    if not isinstance(node, ast.AST):
        return node
    fields = (
        (name, as_plain_data(value))
        for name, value in ast.iter_fields(node)
        if name not in _IGNORED
    )
    return [type(node).__name__, *([name, value] for name, value in fields if value)]


def _is_docstring(node: Any) -> bool:
    value = node.value if isinstance(node, ast.Expr) else None
    return isinstance(value, ast.Constant) and isinstance(value.value, str)
