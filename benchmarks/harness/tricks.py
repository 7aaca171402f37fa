"""What each trick is worth: comparisons with it, and from a copy that is edited to lack it."""

import math
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

import sphinx_benchparity
from harness import caches, plain, tools
from harness.figure import mean_ratio

HEADER = ("Trick", "It is", "Our ratio over the true one", "Half-width", "Seconds")
COMPARISONS = 4
PLANTED = 1.05
_ARRAYS = ["harness.jobs.arrays:reads", "harness.jobs.arrays:updates"]


def _planted(call: str, count: int, *keys: str) -> list[str]:
    shared = ", ".join([f'call = "harness.{call}"', *keys])
    return [f"{{ {shared}, params.count = {round(count * n)} }}" for n in (1, PLANTED)]


class Trick(NamedTuple):
    name: str
    edit: tuple[str, str, str]  # A file, a text in it, and the text that switches the trick off.
    variants: list[str] = _planted("spin:variant", 300_000)
    keys: str = ""
    truth: Callable[[], float] = lambda: PLANTED  # Or one plain script's reading of it.


TRICKS = [
    Trick(
        "Forking workers",
        ("engine/processes/ranks.py", 'self.environment.get("BENCHPARITY_FORK") == "0"', "True"),
        _planted("jobs.slow_equals:loops", 100_000),
        "sweep.case = [0, 1]",
    ),
    Trick(
        "One interpreter for both variants",
        (
            "declaration/kinds.py",
            "location.import_path(variant.call))",
            "location.import_path(variant.call), {0: variant.name})",
        ),
        _planted("spin:variant", 100_000),
    ),
    Trick(
        "Importing for later blocks side by side",
        ("engine/passes/workers.py", "needs, self.later_blocks, beside", "needs, (), ()"),
        _planted("jobs.slow_equals:loops", 100_000),
    ),
    Trick(
        "Preloading a trial's imports",
        ("worker/reports.py", "SLOW_IMPORT = 0.1", "SLOW_IMPORT = 1e9"),
        _planted("spin:after_an_import", 100_000),
    ),
    Trick(
        "Copying a fork's memory first",
        ("engine/passes/rounds.py", "self._copies_pages(trials), ", ""),
        [f'"{call}"' for call in _ARRAYS],
        "blocks = 5\nrounds = 3",
        lambda: plain.block(_ARRAYS)["time"],
    ),
    Trick(
        "Lead-ins for short jobs",
        ("engine/passes/rounds.py", ", self._needs_lead_ins(trials)", ""),
        ['"harness.jobs.cached:spins"', '"harness.jobs.cached:groups"'],
        "blocks = 5",
        lambda: caches.loops(["groups"])[0][1],
    ),
    Trick(
        "Starting on the last trial's core",
        ("worker/starting/launcher.py", "cores.move_to(request.core)", "pass"),
    ),
    Trick(
        "Stopping early", ("engine/case.py", "if rule.may_stop_early(self.so_far())", "if False")
    ),
    Trick(
        "More rounds for short trials",
        ("engine/passes/schedule.py", "if benchmark.adds_rounds:", "if False:"),
        _planted("spin:variant", 100_000),
    ),
    Trick(
        "Setting a repeated call up once",
        ("engine/case.py", "self._rehearsal.allows_holding()", "False"),
        _planted("spin:repeated", 3000),
    ),
    Trick(
        "Keeping a costly worker",
        ("engine/running.py", "self._may_keep and bool(alike)", "False"),
        _planted("jobs.slow_equals:repeated_loops", 3000, 'env.BENCHPARITY_FORK = "0"'),
        "sweep.case = [1, 2, 3]",
    ),
]


def figures() -> Iterator[tuple[str, ...]]:
    for trick in TRICKS:
        yield from _rows(trick)


def _rows(trick: Trick) -> Iterator[tuple[str, ...]]:
    runs: dict[str, list[tuple[tools.Row, float, float]]] = {"on": [], "off": []}
    with tools.scratch() as on, tools.scratch() as off:
        _copy(on)
        _copy(off, *trick.edit)
        for _ in range(COMPARISONS):
            truth = trick.truth()
            for state, package in (("on", on), ("off", off)):
                rows, seconds = tools.ours(trick.variants, f"passes = []\n{trick.keys}", package)
                runs[state].append((tools.row(rows), truth, seconds))
    for state, own in runs.items():
        bias = mean_ratio([row["ratio"] / truth for row, truth, _ in own])
        widths = (math.log(row["ratio_high"] / row["ratio_low"]) / 2 for row, _, _ in own)
        yield (
            trick.name if state == "on" else "",
            state,
            f"{bias.value:.3f} ({bias.low:.3f} to {bias.high:.3f})",
            f"{median(widths):.1%}",
            f"{median(seconds for _, _, seconds in own):.1f}",
        )


def _copy(folder: Path, name: str = "__init__.py", old: str = "", new: str = "") -> None:
    source = Path(sphinx_benchparity.__file__).parent
    file = shutil.copytree(source, folder / source.name) / name
    if old not in (text := file.read_text()):
        raise ValueError(f"{name} no longer has {old!r}. Correct the trick's edit.")
    file.write_text(text.replace(old, new))
    tools.python(folder, "-m", "compileall", "-q", "-f", ".")
