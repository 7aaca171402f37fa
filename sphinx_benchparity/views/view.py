"""Describe how a reader asks for results to be shown. A `Query` says which results."""

from typing import NamedTuple

COLUMNS = ("figure", "change", "ratio", "difference", "verdict")


class View(NamedTuple):
    parts: tuple[str, ...]
    plots: tuple[str, ...] = ()  # If empty, a fitting plot is chosen.
    columns: tuple[str, ...] = ()  # If empty, fitting columns are chosen.
    layout: str = "long"
    x: str = ""  # The swept key along a plot's horizontal axis.
    scale: str = ""  # Of a plot's values: linear or log. With neither, one is chosen to fit.
    title: str = ""  # Of a plot.
    best_first: bool = False
    advice: bool = False  # Whether to add remedies, which are for the author, in the terminal.

    @property
    def has_verdicts(self) -> bool:
        return not self.columns or "verdict" in self.columns
