"""How long short work takes to measure, which is mostly a matter of our own overhead.

With 1,024 rows, a process either returns its temporaries to the kernel or does not. The ratio then
has two modes, so those sweeps usually need more blocks.
"""

import json
import time
from collections.abc import Iterator
from statistics import geometric_mean
from typing import NamedTuple

from harness import journal, suites, tools
from harness.figure import Figure
from harness.spin import count_for

PAIRS = {"norm": "layer norms", "softmax": "softmaxes"}  # We tuned on the first alone.
TWELVE, SIX = list(range(100, 1300, 100)), list(range(128, 769, 128))


class Sweep(NamedTuple):
    name: str
    most: float  # Times the peer.
    rows: int = 32
    rival: str = "fused"
    sizes: list[int] = TWELVE
    forks: int = 1
    agreement: float = 0  # With the peer's ratios, where that is asked for.


SWEEPS = [
    Sweep("12 sizes of two {}, with 32 rows", 1.25, agreement=0.07),
    Sweep("12 sizes of two {}, with 1,024 rows", 3, rows=1024),
    Sweep("6 sizes of {} against `torch.compile`", 5, rival="compiled", sizes=SIX, agreement=0.07),
    Sweep("12 sizes of two {}, with no forking", 3.5, forks=0),
]


def figures() -> Iterator[Figure]:
    for pair in PAIRS:
        for sweep in SWEEPS:
            yield from _sweep(pair, sweep)
    yield _plain_python()
    yield from suites.refresh_figures()


def _sweep(pair: str, sweep: Sweep) -> Iterator[Figure]:
    if sweep.rival == "compiled":
        _peer(pair, sweep)  # This fills the compiler's cache on disk, for both tools.
    variants = [
        f'{{ call = "harness.sweeps:variant", params.way = "{way}", '
        f'env.BENCHPARITY_FORK = "{sweep.forks}" }}'
        for way in ("by_hand", sweep.rival)
    ]
    keys = f'params = {{ pair = "{pair}", rows = {sweep.rows} }}\ntolerance.atol = 1e-5\n'
    rows, seconds = tools.ours(variants, f"{keys}sweep.columns = {sweep.sizes}")
    ratios, peer = _peer(pair, sweep)
    yield Figure(
        sweep.name.format(PAIRS[pair]),
        f"{seconds:.1f} s, {seconds / peer:.1f} times the peer",
        f"`torch.utils.benchmark`: {peer:.1f} s",
        f"At most {sweep.most} times",
        seconds <= sweep.most * peer,
    )
    if sweep.agreement:
        gaps = [row["ratio"] / its for row, its in zip(tools.rows_of(rows), ratios, strict=True)]
        told = f"{geometric_mean(gaps):.2f}; single sizes gave {min(gaps):.2f} to {max(gaps):.2f}"
        is_met = all(abs(gap - 1) <= sweep.agreement for gap in gaps)
        yield Figure("Our ratios there, over the peer's", told, "", "Each within 7%", is_met)


@journal.kept
def _peer(pair: str, sweep: Sweep) -> tuple[list[float], float]:
    arguments = pair, sweep.rival, sweep.rows, sweep.sizes
    script = f"from harness import sweeps; sweeps.print_torchs_ratios(*{arguments})"
    with tools.scratch() as folder:
        started = time.monotonic()
        return json.loads(tools.python(folder, "-c", script)), time.monotonic() - started


def _plain_python() -> Figure:
    variant = f'{{ call = "harness.spin:variant", params.count = {count_for(0.008)} }}'
    rows, seconds = tools.ours([variant] * 3, keys="")
    trials = sum(row["n"] * row["median"] for row in rows if row["metric"] == "time")
    return Figure(
        "Three Python variants of 8 ms",
        f"{seconds:.1f} s, {seconds / trials:.1f} times the timed trials",
        f"The trials alone: {trials:.2f} s",
        "At most 3 times",
        seconds <= 3 * trials,
    )
