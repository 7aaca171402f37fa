"""How soon `measure` answers, and whether its ratios are those of `timeit`."""

import json
import time
from collections.abc import Iterator
from statistics import median

from harness import journal, tools
from harness.figure import Figure

RUNS = 5
FUNCTIONS = """
import json, random, statistics, timeit

def loop(numbers):
    total = 0
    for number in numbers:
        total += number * number
    return total

def generator(numbers):
    return sum(number * number for number in numbers)

def listed(numbers):
    return sum([number * number for number in numbers])

def setup(n):
    return ([random.randrange(1000) for _ in range(n)],)

SIZES = [1, 10, 100, 1_000, 10_000, 100_000]
"""
OURS = """
from sphinx_benchparity import measure
results = measure([loop, generator, listed], setup, {"n": SIZES})
repr(results)
print(json.dumps([r["ratio"] for r in results.rows() if r["metric"] == "time" and r["ratio"]]))
"""
TIMEIT = """
found = []
for n in SIZES:
    (numbers,) = setup(n)
    names = ["loop", "generator", "listed"]
    timers = [timeit.Timer(f"{name}(numbers)", globals=globals()) for name in names]
    calls = max(30_000 // (n + 10), 1)
    turns = [[timer.timeit(calls) / calls for timer in timers] for _ in range(60)]
    shortest = min(map(min, turns))
    found += [[statistics.median(t[i] / t[0] for t in turns), shortest] for i in (1, 2)]
print(json.dumps(found))
"""
SORTS = """
from sphinx_benchparity import measure
rows = measure([sorted, list.sort], setup, {"n": [10_000]}).rows()
print(json.dumps([r["ratio"] for r in rows if r["metric"] == "time" and r["ratio"]]))
"""


def figures() -> Iterator[Figure]:
    ours, plain = zip(*((_run(OURS), _run(TIMEIT)) for _ in range(RUNS)), strict=True)
    waits = [seconds for _, seconds in ours]
    told = f"{median(waits):.1f} s; single runs took {min(waits):.1f} to {max(waits):.1f}"
    yield Figure("Three functions over six sizes", told, "", "5 s", median(waits) <= 5)
    gaps = []
    for own, theirs in zip(_by_ratio(ours), _by_ratio(plain), strict=True):
        ratios, shortest = zip(*theirs, strict=True)
        if shortest[0] > 1e-6:
            gaps.append((abs(median(own) / median(ratios) - 1), median(own), ratios))
    gap, own, ratios = max(gaps)
    told = f"{gap:.1%}, among {len(gaps)} ratios; ours is {own:.2f} there"
    peer = f"`timeit`: {median(ratios):.2f}; its runs gave {min(ratios):.2f} to {max(ratios):.2f}"
    name = "The largest gap from `timeit`'s ratio, for calls over 1 µs"
    yield Figure(name, told, peer, "5%", gap <= 0.05)
    (ratio,), _ = _run(SORTS)
    yield Figure("`list.sort` against `sorted`", f"{ratio:.2f}×", "", "1×", abs(ratio - 1) < 0.1)


def _by_ratio(runs: tuple[tuple[list, float], ...]) -> list[tuple]:
    return list(zip(*(found for found, _ in runs), strict=True))


@journal.kept
def _run(script: str) -> tuple[list, float]:
    with tools.scratch() as folder:
        started = time.monotonic()
        printed = tools.python(folder, "-c", FUNCTIONS + script)
        return json.loads(printed), time.monotonic() - started
