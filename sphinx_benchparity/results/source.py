"""Find the source of the variants, and of the functions that they call, without importing it."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.util import decode_source
from pathlib import Path

from ..declaration.keys import Variant
from ..model.secrets import without_secrets
from .status import Status

_OUR_PARENT = Path(__file__).resolve().parents[2]


def sources_of(status: Status, folder: Path) -> dict[str, list[str]]:
    """Return the source text of each variant's function, and then of the definitions that it uses.

    The keys are the variants' targets, like "training:plain".
    """
    records = (result.record for result in status.results if result.record)
    recorded = sorted({name for record in records for name in record.inputs.sources})

    def read(*files: str) -> str:
        paths = [folder / file for file in files]
        paths += [folder / name for name in recorded for f in files if name.endswith(f"/{f}")]
        paths += [_OUR_PARENT / file for file in files if file.startswith("sphinx_benchparity/")]
        for path in paths:
            with suppress(OSError, SyntaxError, ValueError):
                ast.parse(text := decode_source(path.read_bytes()))
                return text
        return ""

    def definitions(text: str, name: str) -> Iterator[str]:
        for module, used in (used_names := list(_used(text, name))):
            stem = module.replace(".", "/")
            yield _definition(read(f"{stem}.py", f"{stem}/__init__.py") if module else text, used)
        if not used_names:  # No top-level statement defines the name, so show the whole file.
            yield text

    def of_variant(variant: Variant) -> list[str]:
        setup = status.benchmark.setup if variant.function else ""
        codes = filter(
            None, [variant.code, replace(variant, function=setup).code if setup else None]
        )
        found = (text for code in codes for text in definitions(read(*code.files), code.name))
        return [without_secrets(text) for text in dict.fromkeys(found) if text]

    return {variant.target: of_variant(variant) for variant in status.benchmark.variants}


def _used(text: str, name: str) -> Iterator[tuple[str, str]]:
    """Yield (module, name) for the definition of `name` in the source `text`, and for what it uses.

    The module is "" for a name that `text` itself defines.
    """
    tree = ast.parse(text)
    defined, imported = _definitions(tree), dict[str, str]()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
            imported |= {alias.asname or alias.name: module + alias.name for alias in node.names}
    names = [name] if name in defined else []
    for current in names:
        yield "", current
        for node in ast.walk(defined[current]):
            if isinstance(node, ast.Name) and node.id in defined and node.id not in names:
                names.append(node.id)
            elif isinstance(node, ast.Attribute) and ast.unparse(node.value) in imported:
                yield imported[ast.unparse(node.value)], node.attr
            elif isinstance(node, ast.Name) and "." in imported.get(node.id, ""):
                module, _, member = imported[node.id].rpartition(".")
                yield module, member


def _definitions(tree: ast.Module) -> dict[str, ast.stmt]:
    by_name: dict[str, ast.stmt] = {}
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            by_name[node.name] = node
        elif isinstance(node, ast.Assign):
            by_name |= {target.id: node for target in node.targets if isinstance(target, ast.Name)}
    return by_name


def _definition(text: str, name: str) -> str:
    if not (node := _definitions(ast.parse(text)).get(name)):
        return ""
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    return "\n".join(text.split("\n")[first - 1 : node.end_lineno])
