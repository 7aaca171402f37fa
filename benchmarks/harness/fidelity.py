"""Whether we read the ratio, and the memory, that a plain script reads."""

import math
from collections.abc import Iterator
from statistics import fmean, geometric_mean, median, variance
from typing import NamedTuple

from scipy.stats import t

from harness import plain, tools

HEADER = (
    *("The second job", "Our ratio", "Plain script", "Ours over plain", "Another script"),
    *("Memory (MiB)", ""),
)
AGREEMENT = 0.1
PRECISION = 0.05  # Runs are added until "ours over plain" has this half-width,
MOST_SECONDS = 20  # or until our runs of the pair have taken this long.
SCRIPTS = 6  # For each of our runs.
USUAL_IMPORTS = "ctypes dataclasses inspect json pathlib pickle random tempfile threading typing"


class Pair(NamedTuple):
    name: str
    module: str
    first: str
    second: str
    warmups: int = 1
    threads: int = 1


PAIRS = [
    Pair("Makes reference cycles", "jobs.light", "spins", "makes_cycles"),
    Pair("The same, after a slow import", "jobs.slow_light", "spins", "makes_cycles"),
    Pair("Allocates large buffers", "jobs.light", "spins", "makes_large_buffers"),
    Pair("The same, after a slow import", "jobs.slow_light", "spins", "makes_large_buffers"),
    Pair("Calls `gc.collect()` beside 400,000 objects", "many_objects", "spins", "collects"),
    Pair("Makes many lists beside those", "many_objects", "spins", "allocates"),
    Pair("Returns many lists", "jobs.light", "returns_many_lists", "returns_them_later"),
    Pair("Writes to an array from the import", "jobs.arrays", "reads", "updates"),
    Pair("Makes temporary arrays", "jobs.arrays", "reads", "makes_temporaries"),
    Pair("Has a temporary in its set-up", "jobs.arrays", "reads", "sets_up_with_a_temporary"),
    Pair("Multiplies matrices on two threads", "jobs.arrays", "reads", "multiplies", threads=2),
    Pair("Searches sets of strings", "jobs.light", "searches_a_list", "searches_a_set"),
    Pair("Calls `deepcopy`", "jobs.light", "spins", "copies"),
    Pair("Uses a thread pool", "jobs.light", "spins", "uses_a_pool"),
    Pair(
        "Uses both cores, while its rival has polling threads",
        "jobs.light",
        "sleeps_beside_its_threads",
        "uses_both_cores",
    ),
    Pair("Starts programs", "jobs.light", "spins", "starts_programs"),
    Pair("Writes and reads files", "jobs.light", "spins", "writes_files"),
    Pair("Uses the `open` that it kept on import", "jobs.light", "spins", "opens_files"),
    Pair("Prints", "jobs.light", "spins", "prints"),
    Pair("Logs", "jobs.light", "spins", "logs"),
    Pair("Imports a loaded module in a loop", "jobs.light", "spins", "imports_in_each_call"),
    Pair("Tries to import a missing module", "jobs.light", "spins", "looks_for_a_missing_module"),
    Pair("Imports asyncio, with no warm-up", "jobs.light", "spins", "imports_a_library", 0),
    Pair("Writes to that array, with no warm-up", "jobs.arrays", "reads", "updates", 0),
    Pair(
        "Repeats a longer call, after a slow first one",
        "jobs.light",
        "repeats_a_short_call",
        "repeats_a_long_call",
    ),
    Pair("Makes records in pandas", "jobs.tables", "groups_by_number", "makes_records"),
    Pair("Runs torch's autograd", "jobs.networks", "infers", "differentiates"),
    Pair("Uses a DataLoader with a worker", "jobs.networks", "infers", "loads_in_a_worker"),
    Pair(
        "The same, after an import that ends in a collection",
        "jobs.settled_networks",
        "infers",
        "loads_in_a_worker",
    ),
    Pair("Fits under Lightning's Trainer", "jobs.fits", "in_a_loop", "under_a_trainer"),
]


def figures() -> Iterator[tuple[str | bool, ...]]:
    return map(_row, PAIRS)


def _row(pair: Pair) -> tuple[str | bool, ...]:
    calls = [f"harness.{pair.module}:{name}" for name in (pair.first, pair.second)]
    keys = f'device = "cpu"\nthreads = {pair.threads}\nwarmups = {pair.warmups}\n'
    keys += "" if pair.warmups else "rounds = 1\n"
    runs: list[list[tools.Row]] = []
    blocks: list[dict[str, float]] = []
    spent, half_width = 0.0, math.inf
    while half_width > PRECISION and spent < MOST_SECONDS:
        own = f"seed = {len(runs)}\n" + ("passes = []" if runs else "")
        rows, seconds = tools.ours([f'"{call}"' for call in calls], keys + own)
        runs.append(rows)
        blocks += [plain.block(calls, pair.warmups, pair.threads) for _ in range(SCRIPTS)]
        spent += seconds
        ours = [tools.row(each) for each in runs]
        theirs = [math.log(block["time"]) for block in blocks]
        half_width = _half_width(ours, theirs)
    our_ratio = math.exp(fmean(math.log(row["ratio"]) for row in ours))
    their_ratio = math.exp(fmean(theirs))
    gap = our_ratio / their_ratio
    low, high = gap / math.exp(half_width), gap * math.exp(half_width)
    footprints = (row for row in runs[0] if row["metric"] == "host_footprint")
    footprint = [row["median"] for row in footprints][1:]
    peak = median(block["peak"] for block in blocks)
    is_close, other = abs(gap - 1) <= AGREEMENT, ""
    if not is_close:  # Two plain scripts may differ as much.
        arguments = calls, pair.warmups, pair.threads, USUAL_IMPORTS
        other = f"{geometric_mean(plain.block(*arguments)['time'] for _ in range(SCRIPTS)):.2f}"
    return (
        pair.name,
        f"{our_ratio:.2f}",
        f"{their_ratio:.2f}",
        f"{gap:.2f} ({low:.2f} to {high:.2f})",
        other,
        f"{footprint[0] / 2**20:.1f}; plain {peak / 2**20:.1f}" if footprint else "",
        is_close,
    )


def _half_width(ours: list[tools.Row], theirs: list[float]) -> float:
    """Of the 95% interval for the difference of the two mean logarithms."""
    own = [math.log(row["ratio_high"] / row["ratio_low"]) / 2 for row in ours]
    plain_width = t.ppf(0.975, len(theirs) - 1) * math.sqrt(variance(theirs) / len(theirs))
    return math.hypot(math.hypot(*own) / len(own), plain_width)
