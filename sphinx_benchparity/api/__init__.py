"""Provide results to notebooks and scripts: stored ones by `load`, and new ones by `measure`."""

import warnings
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..model.errors import UserError
from ..model.text import value_text
from ..project import Project
from ..render import export
from ..results.query import Query
from ..results.report import Breadth, Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Results", "UserError"]


class Results:
    """Gives access to a project's results. `sphinx_benchparity.load` returns one."""

    def __init__(self, config: str | PathLike[str] | None = None) -> None:
        self._project = Project.open(None if config is None else Path(config), Path.cwd())

    def rows(self, *names: str) -> list[dict[str, Any]]:
        """Return the rows that `benchparity show --format json` prints.

        `names` are names of benchmarks, or globs. With none, all benchmarks are included.
        """
        return list(map(export.row_fields, self._report(Query(_checked(names)), "all").rows))

    def samples(self, *names: str) -> list[dict[str, Any]]:
        """Return a flat dict for each trial and metric."""
        rows = self._report(Query(_checked(names)), "all").rows
        return [sample for row in rows for sample in export.sample_fields(row)]

    def plot(self, *names: str, **options: Any) -> "Figure":
        """Draw one plot, with the options of the directive, like `plot="bar", sort="value"`."""
        from ..project import showing
        from ..project.options import Options
        from ..render.images import drawn

        typed = {name: _as_typed(value) for name, value in options.items() if value is not None}
        given = {"show": "plot"} | typed
        asked = Options(" ".join(_checked(names)), tuple(given.items()))
        with drawn(showing.only_chart(self._report(asked.query(), "time"), asked)) as figure:
            figure.draw_without_rendering()  # Ticks are made now, under our settings.
        return figure

    def __repr__(self) -> str:
        from ..project import showing
        from ..render import terminal

        blocks = showing.in_words(self._report(Query(), "main"), advice=True)
        return terminal.render(blocks, colour=False).rstrip()

    def _repr_html_(self) -> str:
        from ..project import showing
        from ..render import html

        return html.fragment(showing.with_plots(self._report(Query(), "main"), advice=True))

    def _report(self, query: Query, breadth: Breadth) -> Report:
        report = self._project.report(query, breadth)
        for message in self._project.damaged(report.query.names):
            warnings.warn(message, stacklevel=3)
        return report


def _checked(names: tuple[str, ...]) -> tuple[str, ...]:
    if wrong := [name for name in names if not isinstance(name, str)]:
        raise TypeError(f"expected names of benchmarks, one to an argument, not {wrong[0]!r}")
    return names


def _as_typed(value: Any) -> str:
    """Convert a Python value to the text of a directive's option.

    A list becomes "a, b". A dict becomes a filter on cases, like 'n="10" n="20"'.
    """
    if isinstance(value, Mapping):
        listed = {key: item if isinstance(item, list) else [item] for key, item in value.items()}
        return " ".join(f'{key}="{value_text(item)}"' for key in listed for item in listed[key])
    return ", ".join(value) if isinstance(value, list | tuple) else str(value)
