"""The software that a record's variants ran on."""

from ..declaration.keys import Benchmark
from ..freshness.packages import normalized
from ..model.record import FROM_SOURCE, Record, Stack

_REWORDED = {"(not the installed copy)": FROM_SOURCE}  # As release 0.1 stored it.


def versions_of(record: Record, variant: str) -> dict[str, str]:
    stack = record.stacks.get(variant, Stack())
    return (
        ({"Python": stack.python} if stack.python else {})
        | stack.libraries
        | stack.packages
        | {name: _REWORDED.get(version, version) for name, version in stack.versions.items()}
    )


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
