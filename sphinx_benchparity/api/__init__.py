"""Results in Python, for notebooks and scripts: those that are stored, and those of `measure`."""

import warnings
from os import PathLike
from pathlib import Path
from typing import Any

from ..model.errors import UserError
from ..project import Project
from ..render import export
from ..results.query import Query
from ..results.report import Report

__all__ = ["Results", "UserError"]


class Results:
    """A project's results. `sphinx_benchparity.load` makes one."""

    def __init__(self, config: str | PathLike[str] | None = None) -> None:
        self._project = Project.open(None if config is None else Path(config), Path.cwd())

    def rows(self, *names: str) -> list[dict[str, Any]]:
        """As `benchparity show --format json` gives them, for these names or globs, or for all."""
        return list(map(export.row_fields, self._report(_query(names)).rows))

    def samples(self, *names: str) -> list[dict[str, Any]]:
        """A flat dict for each trial and metric."""
        rows = self._report(_query(names)).rows
        return [sample for row in rows for sample in export.sample_fields(row)]

    def _report(self, query: Query) -> Report:
        report = self._project.report(query, "all")
        for status in report.statuses:
            for message in self._project.damaged(status.benchmark):
                warnings.warn(message, stacklevel=3)
        return report


def _query(names: tuple[str, ...]) -> Query:
    if wrong := [name for name in names if not isinstance(name, str)]:
        raise TypeError(f"expected names of benchmarks, one to an argument, not {wrong[0]!r}")
    return Query(names)
