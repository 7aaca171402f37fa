"""The variants' code, found without importing it."""

import ast
import shlex
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path

from ..model.declaration import Variant
from .blocks import Block, Code, Paragraph, code, listing, strong
from .selection import Report

_OUR_PARENT = Path(__file__).resolve().parents[2]


def source(report: Report) -> Iterator[Block]:
    wanted = report.query.variants
    for status in report.statuses:
        recorded = {name for r in status.results if r.record for name in r.record.inputs.sources}
        by_call: dict[str, list[Variant]] = {}
        for variant in status.benchmark.variants:
            if wanted and variant.name not in wanted and variant is not status.benchmark.baseline:
                continue
            if variant.call and not variant.revision:
                by_call.setdefault(variant.call, []).append(variant)
            else:
                yield Paragraph([strong(variant.label), ": ", code(_elsewhere(variant))])
        for call, variants in by_call.items():
            text = _function(call, report.declaration.folder, sorted(recorded))
            labels = strong(listing([variant.label for variant in variants]))
            ending = "" if text else ", whose source is not in this checkout"
            yield Paragraph([labels, ": ", code(call), ending])
            if text:
                yield Code(text, "python")


def _elsewhere(variant: Variant) -> str:
    if variant.revision:
        return f"{variant.call} at {variant.revision}"
    return shlex.join(variant.command) or Path(variant.file).name


def _function(call: str, folder: Path, recorded: list[str]) -> str | None:
    module, _, name = call.partition(":")
    stem = module.replace(".", "/")
    endings = (f"{stem}/__init__.py", f"{stem}.py")
    paths = [folder / ending for ending in endings]
    paths += [folder / file for file in recorded if file.endswith(tuple(f"/{e}" for e in endings))]
    if module.startswith("sphinx_benchparity."):
        paths += [_OUR_PARENT / ending for ending in endings]
    for path in paths:
        with suppress(OSError, SyntaxError, ValueError):
            return _definition(decode_source(path.read_bytes()), name.partition(".")[0])
    return None


def _definition(text: str, name: str) -> str:
    """The whole module, if the name is not simply defined there."""
    for node in reversed(ast.parse(text).body):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name:
            first = min(each.lineno for each in (node, *node.decorator_list))
            return "\n".join(text.split("\n")[first - 1 : node.end_lineno])
    return text
