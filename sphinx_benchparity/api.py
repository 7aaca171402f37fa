"""Results as plain Python data, for notebooks and scripts. It reads, and never measures."""

import warnings
from os import PathLike
from pathlib import Path
from typing import Any

from .model.errors import UserError
from .project import Project
from .render import export
from .results.query import Query
from .results.rows import Row

__all__ = ["Results", "UserError"]


class Results:
    """A project's results. `sphinx_benchparity.load` makes one."""

    def __init__(self, config: str | PathLike[str] | None = None) -> None:
        self._project = Project.open(None if config is None else Path(config), Path.cwd())

    def rows(self, *names: str) -> list[dict[str, Any]]:
        """As `benchparity show --format json` gives them, for these names or globs, or for all."""
        return list(map(export.row_fields, self._rows(names)))

    def samples(self, *names: str) -> list[dict[str, Any]]:
        """A flat dict for each trial and metric."""
        return [sample for row in self._rows(names) for sample in export.sample_fields(row)]

    def _rows(self, names: tuple[str, ...]) -> list[Row]:
        if wrong := [name for name in names if not isinstance(name, str)]:
            raise TypeError(f"expected names of benchmarks, one to an argument, not {wrong[0]!r}")
        report = self._project.report(Query(names), "all")
        for status in report.statuses:
            for message in self._project.damaged(status.benchmark):
                warnings.warn(message, stacklevel=3)
        return report.rows
