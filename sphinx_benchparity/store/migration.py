"""Convert an older record to the current schema. All knowledge of past schemas is kept here."""

from collections.abc import Iterator
from typing import Any

from msgspec import to_builtins

from ..model.record import FROM_SOURCE, SCHEMA, Flaw

Json = dict[str, Any]

_HOST_PEAKS = ["host_memory", "host_footprint"]
_EARLIER = "earlier-method"


def migrated(record: Json) -> Json:
    """Convert a record from schema 1, which releases 0.1 and 0.2 wrote."""
    inputs, release = record["inputs"], record.get("written_by", "0.1")[:3]
    is_warm_gpu = inputs.pop("gpu_method", 1) == 2  # Version 1 timed the GPU's first allocations.
    is_valid = inputs["method"] == 1 and (record["device"] == "cpu" or is_warm_gpu)
    inputs["method"] = {"0.1": 1, "0.2": 2}.get(release, 3) if is_valid else 0
    inputs["declaration"].pop("sweep", None)  # Each case now has its own freshness.
    for stack in record["stacks"].values():
        for name, version in stack.get("versions", {}).items():
            stack["versions"][name] = version.replace("(not the installed copy)", FROM_SOURCE)
    for case in record["cases"]:
        for run in case["runs"].values():
            run["baseline_variation"] = run.pop("wavering", "")
            run["flaws"] = to_builtins(list(_flaws(release, case["conditions"], run)))
    return record | {"schema": SCHEMA}


def _flaws(release: str, conditions: Json, run: Json) -> Iterator[Flaw]:
    times = "An earlier method measured these times."
    if release == "0.1":
        text = "It could hide the cost of garbage collection, and add that of forking a process."
        yield Flaw(_EARLIER, ["time"], f"{times} {text}")
        text = "It let a command skip writing its output."
        yield Flaw(_EARLIER, ["time"], f"{times} {text}", of_command=True)
        text = "They include the temporaries of a trial's set-up, which can hide a difference."
        peaks = [*_HOST_PEAKS, "gpu_memory", "gpu_reserved"]
        yield Flaw(_EARLIER, peaks, f"An earlier method measured these peaks. {text}")
    if release == "0.1" and not conditions.get("heap_filled"):
        text = "leaves out child processes, and whatever fitted into the space that imports left."
        yield Flaw(_EARLIER, [*_HOST_PEAKS, "host_leak"], f"This host memory {text}")
    if release == "0.2":
        text = "a short job with cold caches, and give too narrow an interval after a slow import."
        yield Flaw(_EARLIER, ["time"], f"{times} It could time {text}")
    if conditions.get("cache_released"):
        text = "each gave its memory back after every trial. The times include allocating it again."
        yield Flaw(_EARLIER, ["timing"], f"The variants did not fit on the GPU together, so {text}")
    if run.get("crowded"):
        text = "The other variants left {variant} short of GPU memory, which slows it."
        yield Flaw("crowded-gpu", ["time"], text)
