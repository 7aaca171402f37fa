"""Split a suite's file into parts, so that adding a benchmark leaves the other records fresh.

A part is a benchmark function, one value in a list of parameters, or all the rest of the file. A
record stays fresh as long as the file still has the parts that the record depends on.
"""

import ast
import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..worker.signatures import signature
from .syntax import UNREADABLE, as_plain_data, parse

_BENCHMARK = re.compile(r"test|(time|timeraw|mem|peakmem|track)_")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def needed(files: Collection[Path], function: str) -> dict[Path, str]:
    """Return, for each file, the digests of the parts that the benchmark `function` depends on.

    If its code refers to another benchmark function or to a list of parameters, it depends on all
    of that function or list, so that even adding a value there counts as a change.
    """
    parsed = {file: code for file in files if (code := _parsed(file, signature(file)))}
    reached: set[str] = set()
    mentioned: set[str] = set()
    while new := {"", function, *mentioned} - reached:
        reached |= new
        for code in parsed.values():
            mentioned.update(*(code.mentioned[name] for name in new))
    whole = mentioned & {name for code in parsed.values() for name in code.whole}
    return {file: " ".join(sorted(code.parts({function}, whole))) for file, code in parsed.items()}


def are_in(file: Path, recorded: str) -> bool:
    """Return whether the file still has every part in `recorded`, a string from `needed`."""
    parts, parsed = set(recorded.split()), _parsed(file, signature(file))
    names = [{p.partition(mark)[0] for p in parts if mark in p} for mark in ":="]
    return bool(parsed and parts <= parsed.parts(*names))


class _File:
    def __init__(self, tree: ast.Module) -> None:
        self.whole: dict[str, list[Any]] = defaultdict(list)  # By the name of a function or a list.
        self._bodies: dict[str, list[Any]] = defaultdict(list)  # Without their parameters.
        self._values: dict[str, list[Any]] = defaultdict(list)  # By function, or by "" for others.
        self._constants = {"params"}  # The names of lists of parameters.
        self.mentioned: dict[str, set[str]] = defaultdict(set)  # By function, or "" for the rest.
        functions = list(self._take_functions(tree.body, ""))
        for name, place, node in [*functions, ("", "", tree)]:
            self.whole[name].append([place, as_plain_data(node)])
            nodes = list(ast.walk(node))
            self._take_values(node, name, place)
            self.mentioned[name] |= set(filter(None, map(_mention, nodes)))
            self._bodies[name].append([place, as_plain_data(node)])
        self._digests: dict[tuple[str, bool], set[str]] = {}

    def parts(self, functions: set[str], whole: set[str]) -> set[str]:
        wanted = [*((name, False) for name in {"", *functions}), *((name, True) for name in whole)]
        for name, is_whole in (key for key in wanted if key not in self._digests):
            pieces = (
                [self.whole.get(name)] if is_whole else [self._bodies[name], *self._values[name]]
            )
            mark = "=" if is_whole else ":"
            self._digests[name, is_whole] = {f"{name}{mark}{_digest(piece)}" for piece in pieces}
        return set().union(*(self._digests[key] for key in wanted))

    def _take_functions(self, body: list[ast.stmt], owner: str) -> Iterator[tuple[str, str, Any]]:
        for node in list(body):
            if isinstance(node, ast.ClassDef):
                yield from self._take_functions(node.body, f"{owner}{node.name}.")
            elif isinstance(node, _FUNCTIONS) and _is_benchmark(node):
                body.remove(node)
                yield node.name, owner, node

    def _take_values(self, tree: Any, name: str, place: str) -> None:
        lists: list[tuple[ast.expr, Any]] = []
        for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
            keywords = {keyword.arg: keyword.value for keyword in call.keywords}
            function = ast.unparse(call.func).rpartition(".")[2]
            if function == "parametrize" and call.args[1:]:
                lists.append((call.args[1], keywords.get("ids")))
            elif function == "fixture" and "params" in keywords:
                lists.append((keywords["params"], keywords.get("ids")))
        for constant in (node for node, ids in lists if isinstance(node, ast.Name) and not ids):
            self._constants.add(constant.id)
            constant.ctx = ast.Store()  # So that this use does not count as a mention.
        scopes = [tree, *(child for child in ast.walk(tree) if isinstance(child, ast.ClassDef))]
        statements = (child for scope in scopes for child in scope.body if not name)
        for node in (child for child in statements if isinstance(child, ast.Assign)):
            if (target := ast.unparse(node.targets[0]).rpartition(".")[2]) in self._constants:
                self.whole[target].append(as_plain_data(node))
                items = getattr(node.value, "elts", [])
                is_nested = target == "params" and all(hasattr(item, "elts") for item in items)
                lists += [(item, None) for item in (items if is_nested else [node.value])]
        for index, (listed, ids) in enumerate(lists):
            values, labels = getattr(listed, "elts", []), getattr(ids, "elts", [])
            for number, value in enumerate(values):
                label = labels[number : number + 1]
                self._values[name].append([place, index, as_plain_data([value, *label])])
            if values:
                values.clear()
                labels.clear()


@lru_cache(maxsize=1024)
def _parsed(file: Path, _signature: object) -> _File | None:
    with suppress(*UNREADABLE):
        return _File(parse(file.read_bytes()))
    return None


def _is_benchmark(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    is_fixture = any("fixture" in ast.unparse(node) for node in function.decorator_list)
    return bool(_BENCHMARK.match(function.name)) and not is_fixture


def _mention(node: ast.AST) -> str:
    match node:
        case ast.Name(name, ast.Load()) | ast.Attribute(_, name, ast.Load()) | ast.alias(name):
            return name
        case ast.Constant(str(name)):
            return name
    return ""


def _digest(data: object) -> str:
    return hashlib.sha256(ascii(data).encode()).hexdigest()[:8]
