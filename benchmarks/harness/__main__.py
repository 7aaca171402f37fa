"""Run the named groups of figures, or all, and write each one's table to harness/figures/."""

import compileall
import sys
from collections.abc import Sequence
from datetime import date
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from platform import python_version

import sphinx_benchparity
from harness import journal
from sphinx_benchparity.engine.host.hardware import hardware

GROUPS = {  # Each is a module, with the peers whose versions its table names.
    "fidelity": ["numpy", "pandas", "torch", "pytorch-lightning"],
    "accuracy": ["pyperf", "pytest-benchmark"],
    "intervals": [],
    "caches": ["numpy", "pandas"],
    "tricks": [],
    "changes": [],
    "suites": ["asv"],
    "functions": [],
    "precision": [],
    "short_calls": [],
    "speed": ["pyperf", "pytest-benchmark"],
    "overhead": ["torch", "asv", "pytest-benchmark"],
    "keeping": ["numpy"],
    "sites": ["benched"],
    "gpu": ["torch", "triton"],  # Only when it is named.
}
HEADER = ("Figure", "This tool", "Peers", "Target", "")  # Unless the group has its own.
Cells = Sequence[str | bool]
OUTCOMES = {True: "met", False: "MISSED"}


def line(cells: Cells) -> str:
    return f"| {' | '.join(cell if isinstance(cell, str) else OUTCOMES[cell] for cell in cells)} |"


def table(header: Sequence[str], rows: list[Cells], peers: list[str]) -> str:
    """For readers, so without our own targets, and without a column that is empty."""
    columns = (each for each in zip(header, *rows, strict=True) if each[0] not in ("Target", ""))
    titles, *cells = zip(*(each for each in columns if any(each[1:])), strict=True)
    lines = [line(titles), "|---" * len(titles) + "|", *map(line, cells)]
    host = hardware()
    software = ", ".join([f"Python {python_version()}", *(f"{p} {version(p)}" for p in peers)])
    where = f"Measured on {date.today()} on {host.cores} cores of an {host.cpu}, with {software}."
    return "\n".join([*lines, "", where, ""])


def main(names: list[str]) -> None:
    if unknown := set(names) - GROUPS.keys():
        sys.exit(f"No such group: {', '.join(unknown)}. Choose from: {', '.join(GROUPS)}.")
    # As pip has done for the peers.
    compileall.compile_dir(Path(sphinx_benchparity.__file__).parent, quiet=1)
    for name in names or [name for name in GROUPS if name != "gpu"]:
        group, rows = import_module(f"harness.{name}"), []
        header = getattr(group, "HEADER", HEADER)
        unfinished = Path(__file__).with_name("figures") / f"{name}.unfinished"
        with journal.opened(name):
            for figure in group.figures():
                rows.append(figure)
                print(line(figure), flush=True)
                unfinished.write_text(table(header, rows, GROUPS[name]), "utf-8")
            unfinished.replace(unfinished.with_suffix(".md"))


if __name__ == "__main__":
    main(sys.argv[1:])
