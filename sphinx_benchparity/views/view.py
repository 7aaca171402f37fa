"""How a reader asks for results to be shown. A `Query` says which results."""

from typing import NamedTuple


class View(NamedTuple):
    parts: tuple[str, ...]
    plots: tuple[str, ...] = ()  # With none, one is chosen to fit.
    layout: str = "long"
    x: str = ""  # The swept key along a plot's horizontal axis.
    log: bool = False  # For a plot's values.
    advice: bool = False  # Remedies, which are for the author and so for the terminal.
