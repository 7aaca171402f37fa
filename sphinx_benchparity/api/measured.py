"""What `measure` returns, and how it shows itself."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

from ..model.errors import UserError
from ..project.callables import Function, measured
from ..results.query import Query
from ..results.report import Breadth, Report
from . import Results
from .waiting import Waiting


class Measured(Results):
    def __init__(
        self,
        functions: Mapping[str, Function] | Iterable[Function],
        setup: Function | None,
        keys: dict[str, Any],
    ) -> None:
        try:
            with closing(Waiting()) as listener:
                self._declaration, self._status = measured(functions, setup, keys, listener)
        except (KeyboardInterrupt, UserError) as error:
            raise error.with_traceback(None) from None  # Our own frames would only hide the cause.

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page that `benchparity show --format html` gives."""
        from ..project import showing

        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise UserError(
                f"save() writes HTML, so end {str(path)!r} in .html. For data, use rows()."
            )
        Path(path).write_text(showing.html_page(self._report(Query(), "main")), encoding="utf-8")

    def __repr__(self) -> str:
        from ..project import showing
        from ..render import terminal

        blocks = showing.in_words(self._report(Query(), "main"), advice=True)
        return terminal.render(blocks, colour=False).rstrip()

    def _repr_html_(self) -> str:
        from ..project import showing
        from ..render import html

        return html.fragment(showing.with_plots(self._report(Query(), "main"), advice=True))

    def _report(self, query: Query, breadth: Breadth = "all") -> Report:
        return Report.answering(query, self._declaration, lambda _: self._status, breadth)
