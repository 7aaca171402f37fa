"""Convert Python's syntax tree to plain data, which reformatting the code does not change.

If a host's Python cannot parse a file, that host compares the file's tokens instead. The module
`tokens` finds those.
"""

import ast
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

# The errors that reading, parsing or converting a user's file may raise.
UNREADABLE = OSError, SyntaxError, ValueError, RecursionError, MemoryError

_IGNORED = {"ctx", "kind", "type_comment", "type_ignores", "str"}


def parse(source: str | bytes) -> ast.Module:
    """Return a syntax tree, without printing the warnings that are meant for the code's author."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source)


def module_at(path: Path) -> ast.Module:
    """Return a file's syntax tree, or an empty one if this Python cannot read the file."""
    with suppress(*UNREADABLE):
        return parse(path.read_bytes())
    return parse("")


def as_plain_data(node: Any) -> Any:
    """Convert a syntax tree to nested lists, without docstrings.

    Empty fields are left out too, so that the fields which a new Python adds change nothing.
    """
    if isinstance(node, list):
        return [as_plain_data(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.MatchSingleton) and not node.value:  # None and False are not "empty".
        return ["MatchSingleton", ascii(node.value)]
    if not isinstance(node, ast.AST):
        return node
    names = (name for name in node._fields if name not in _IGNORED)
    fields = ([name, as_plain_data(getattr(node, name, None))] for name in names)
    return [type(node).__name__, *([name, value] for name, value in fields if value)]


def _is_docstring(node: Any) -> bool:
    value = node.value if isinstance(node, ast.Expr) else None
    return isinstance(value, ast.Constant) and isinstance(value.value, str)
