"""List the versions of the software that a record's variants ran on."""

import re

from ..declaration.keys import Benchmark, Variant
from ..freshness.packages import normalized
from ..model.record import Record, Stack


def versions_of(record: Record, variant: str) -> dict[str, str]:
    stack = record.stacks.get(variant, Stack())
    python = {"Python": stack.python} if stack.python else {}
    return python | stack.libraries | stack.packages | stack.versions


def named_versions(benchmark: Benchmark, record: Record) -> dict[str, dict[str, list[str]]]:
    """Return the versions to show beside a result, as {package: {version: variant labels}}."""
    known = [variant for variant in benchmark.variants if variant.name in record.stacks]
    stacks = [record.stacks[variant.name] for variant in known]
    direct = sorted({name for v in known for name in _compared_in(v, record.stacks[v.name])})
    behind = {module: name for stack in stacks for module, name in stack.modules.items()}
    recorded = {name for stack in stacks for name in stack.packages | stack.versions}
    asked = ((normalized(name), behind.get(name)) for name in benchmark.packages or ())
    wanted = [name if name in recorded else of_module or name for name, of_module in asked]
    packages = direct if benchmark.packages is None else wanted
    names = ["Python", *packages, *(name for stack in stacks for name in stack.libraries)]
    named: dict[str, dict[str, list[str]]] = {name: {} for name in names}
    for variant in benchmark.variants:
        for name, version in versions_of(record, variant.name).items():
            if name in named:
                named[name].setdefault(version, []).append(variant.label)
    return named


def _compared_in(variant: Variant, stack: Stack) -> list[str]:
    """List the packages that a variant is about: those that it imports, or its declaration names.

    If there are none, list every package that the variant loaded.
    """
    loaded = stack.packages | stack.versions
    words = re.findall(r"[\w-]+", f"{variant.name} {variant.target} {[*variant.params.values()]}")
    by_name = (stack.modules.get(word, normalized(word)) for word in words)
    return [*stack.direct, *(name for name in by_name if name in loaded)] or list(loaded)
