"""Run the named groups of figures, or all, and write each one's table to harness/figures/."""

import compileall
import sys
from datetime import date
from importlib.metadata import version
from pathlib import Path

import sphinx_benchparity
from harness import accuracy, sites, speed
from harness.figure import Figure
from sphinx_benchparity.runner.host.hardware import hardware

GROUPS = {"accuracy": accuracy.figures, "speed": speed.figures, "sites": sites.figures}
PEERS = ("pyperf", "pytest-benchmark", "benched")


def table(figures: list[Figure]) -> str:
    lines = ["| Figure | This tool | Peers | Target | |", "|---|---|---|---|---|"]
    for each in figures:
        outcome = "met" if each.met else "**missed**"
        lines.append(f"| {each.name} | {each.ours} | {each.peers} | {each.target} | {outcome} |")
    host = hardware()
    peers = ", ".join(f"{name} {version(name)}" for name in PEERS)
    where = f"Measured on {date.today()} on {host.cores} cores of an {host.cpu}, with {peers}."
    return "\n".join([*lines, "", where, ""])


def main(names: list[str]) -> None:
    if unknown := set(names) - GROUPS.keys():
        sys.exit(f"No such group: {', '.join(unknown)}. Choose from: {', '.join(GROUPS)}.")
    # As pip has done for the peers.
    compileall.compile_dir(Path(sphinx_benchparity.__file__).parent, quiet=1)
    for name in names or GROUPS:
        figures = []
        for figure in GROUPS[name]():
            print(figure, flush=True)
            figures.append(figure)
        (Path(__file__).with_name("figures") / f"{name}.md").write_text(table(figures), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
