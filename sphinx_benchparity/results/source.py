"""The variants' code, found without importing it."""

import ast
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path

from ..declaration.kinds import Code
from ..model.secrets import without_secrets
from .status import Status

_OUR_PARENT = Path(__file__).resolve().parents[2]


def sources_of(status: Status, folder: Path) -> dict[str, str | None]:
    """By the target of each variant that has Python code."""
    variants = status.benchmark.variants
    return {each.target: _source(code, status, folder) for each in variants if (code := each.code)}


def _source(code: Code, status: Status, folder: Path) -> str | None:
    """Return the code's definition, from the first of its possible files that can be read."""
    paths = [folder / file for file in code.files]
    if code.on_import_path:
        inputs = (result.record.inputs for result in status.results if result.record)
        recorded = sorted({name for each in inputs for name in each.sources})
        endings = tuple(f"/{file}" for file in code.files)
        paths += [folder / file for file in recorded if file.endswith(endings)]
        paths += [
            _OUR_PARENT / each for each in code.files if each.startswith("sphinx_benchparity/")
        ]
    for path in paths:
        with suppress(OSError, SyntaxError, ValueError):
            return without_secrets(_definition(decode_source(path.read_bytes()), code.name))
    return None


def _definition(text: str, name: str) -> str:
    """The whole module, if the name is not simply defined there."""
    for node in reversed(ast.parse(text).body):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name:
            first = min(each.lineno for each in (node, *node.decorator_list))
            return "\n".join(text.split("\n")[first - 1 : node.end_lineno])
    return text
