"""What each trick against noise or cost is worth: the same comparison, with it and without.

The tricks that did not earn their place are gone from the code. So this measures the last release
that had them all, and switches one off by editing a copy of it.
"""

import math
import subprocess
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from statistics import median
from typing import NamedTuple

from scipy.stats import bootstrap

from harness import load, plain, tools
from harness.figure import Rate, mean_ratio
from harness.spin import COUNT

RELEASE = "8d8ebfc"
COMPARISONS = 30
PLANTED = 1.05
HEADER = ("Trick", "", "Bias", "Coverage", "Half-width", "Seconds", "Half-width, on over off")


class Trick(NamedTuple):
    name: str
    edits: list[tuple[str, str, str]]  # A file, a text in it, and the text that switches it off.
    call: str = "spin:variant"
    count: int = COUNT
    under_load: bool = False
    keys: str = ""


_TRICKS = [
    Trick(
        "Stack and heap offsets",
        [("worker/offsets.py", "    heap, python_stack,", "    return action()\n    _, _,")],
    ),
    Trick(
        "One address layout",
        [("runner/processes/layout.py", "usual | _ADDR_NO_RANDOMIZE", "usual")],
        call="slow_import:variant",
    ),
    Trick(
        "Starting on the last trial's core",
        [("worker/launcher.py", "cores.move_to(request.core)", "pass")],
    ),
    Trick(
        "Leaving a core whose speed flickers",
        [("runner/host/idle.py", "if round_time < _BRIEF_ROUND:", "if False:")],
    ),
    Trick(
        "Waiting for an idle core",
        [("runner/host/idle.py", "if _others_are_running():", "if False:")],
        under_load=True,
    ),
    Trick(
        "Preloading",
        [("worker/launcher.py", "if request.find_preloads else", "if False else")],
        call="spin:after_an_import",
        keys="blocks = 5",
    ),
    Trick(
        "Preloading a slower library",
        [("worker/launcher.py", "if request.find_preloads else", "if False else")],
        call="spin:after_a_slow_import",
        keys="blocks = 5\nrounds = 2",
    ),
    Trick(
        "Freezing the collector",
        [("worker/launcher.py", "gc.freeze()", "pass")],
        call="many_objects",
        keys="blocks = 5",
    ),
]


def figures() -> Iterator[tuple[str, ...]]:
    for trick in _TRICKS:
        yield from _rows(trick)


def _rows(trick: Trick) -> Iterator[tuple[str, ...]]:
    counts = trick.count, round(trick.count * PLANTED)
    variants = [f'{{ call = "harness.{trick.call}", params.count = {n} }}' for n in counts]
    truth = PLANTED
    if trick.call.startswith("many_objects"):  # Its cost is not in proportion to a count.
        calls = ["harness.many_objects:spins", "harness.many_objects:allocates"]
        variants = [f'"{call}"' for call in calls]
        truth = mean_ratio([plain.block(calls)["time"] for _ in range(COMPARISONS)]).value
    runs: dict[str, list[tuple[tools.Row, float]]] = {"on": [], "off": []}
    with (
        tools.scratch() as on,
        tools.scratch() as off,
        load.bursts() if trick.under_load else nullcontext(),
    ):
        _export(on, [])
        _export(off, trick.edits)
        for _ in range(COMPARISONS):
            for state, package in (("on", on), ("off", off)):
                rows, seconds = tools.ours(variants, f"passes = []\n{trick.keys}", package)
                runs[state].append((tools.row(rows), seconds))
    widths = {state: [_half_width(row) for row, _ in own] for state, own in runs.items()}
    for state, own in runs.items():
        bias = mean_ratio([row["ratio"] / truth for row, _ in own])
        covered = Rate([row["ratio_low"] <= truth <= row["ratio_high"] for row, _ in own])
        yield (
            trick.name if state == "on" else "",
            state,
            f"{bias.value - 1:+.1%} ({bias.low - 1:+.1%} to {bias.high - 1:+.1%})",
            f"{covered.value:.0%}",
            f"{median(widths[state]):.2%}",
            f"{median(seconds for _, seconds in own):.1f}",
            _narrowing(widths["on"], widths["off"]) if state == "on" else "",
        )


def _half_width(row: tools.Row) -> float:
    return math.log(row["ratio_high"] / row["ratio_low"]) / 2


def _narrowing(on: list[float], off: list[float]) -> str:
    def ratio(with_it: list[float], without: list[float]) -> float:
        return median(with_it) / median(without)

    found = bootstrap((on, off), ratio, paired=True, method="percentile", vectorized=False, rng=0)
    return "{:.2f} ({:.2f} to {:.2f})".format(ratio(on, off), *found.confidence_interval)


def _export(folder: Path, edits: list[tuple[str, str, str]]) -> None:
    command = ["git", "archive", RELEASE, "sphinx_benchparity"]
    archive = subprocess.check_output(command, cwd=tools.BENCHMARKS.parent)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    for name, old, new in edits:
        path = folder / "sphinx_benchparity" / name
        assert old in path.read_text(), f"{name} has no {old!r}"
        path.write_text(path.read_text().replace(old, new))
    tools.python(folder, "-m", "compileall", "-q", ".")
