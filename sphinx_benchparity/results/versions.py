"""The software that a record's variants ran on."""

from ..declaration.keys import Benchmark
from ..freshness.packages import normalized
from ..model.record import Record, Stack


def versions_of(record: Record, variant: str) -> dict[str, str]:
    stack = record.stacks.get(variant, Stack())
    python = {"Python": stack.python} if stack.python else {}
    return python | stack.libraries | stack.packages | stack.versions


def named_versions(benchmark: Benchmark, record: Record) -> dict[str, dict[str, list[str]]]:
    """For each package that the page names: its versions, and the variants that had each."""
    stacks = record.stacks.values()
    direct = sorted({name for stack in stacks for name in stack.direct})
    behind = {module: name for stack in stacks for module, name in stack.modules.items()}
    recorded = {name for stack in stacks for name in stack.packages | stack.versions}
    asked = ((normalized(each), behind.get(each)) for each in benchmark.packages or ())
    wanted = [name if name in recorded else of_module or name for name, of_module in asked]
    packages = direct if benchmark.packages is None else wanted
    names = ["Python", *packages, *(name for stack in stacks for name in stack.libraries)]
    named: dict[str, dict[str, list[str]]] = {name: {} for name in names}
    for variant in benchmark.variants:
        for name, version in versions_of(record, variant.name).items():
            if name in named:
                named[name].setdefault(version, []).append(variant.label)
    return named
