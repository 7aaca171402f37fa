"""Read and check the options of a directive, or of a marker comment in a Markdown file."""

import re
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

from ..model.errors import UserError, unknown
from ..results.query import Query, filters, words

if TYPE_CHECKING:
    from ..views.view import View

OPTIONS = (
    *("metrics", "show", "plot", "x", "scale", "layout", "case", "machine", "variants"),
    *("baseline", "columns", "title", "unit", "sort", "caption", "name", "class"),
)
PARTS = ("summary", "table", "plot", "provenance", "profile", "history", "source")
DEFAULT_PARTS = PARTS[:4]
_CHOICES = {"layout": ("long", "wide", "matrix"), "scale": ("linear", "log"), "sort": ("value",)}


class Options(NamedTuple):
    target: str
    given: tuple[tuple[str, str], ...]

    def query(self) -> Query:
        return Query(
            names=words(self.target),
            metrics=self.listed("metrics"),
            case=filters(self.text("case")),
            machines=self._machines_in_option(),
            variants=self.listed("variants"),
            baseline=self.text("baseline").strip('"'),
            units=self.listed("unit"),
        )

    def view(self) -> "View":
        """Check the options, and return a `View`, which says what to show and how."""
        from ..views.plots.catalogue import PLOTS
        from ..views.view import COLUMNS, View

        for name, value in self.given:
            check_choices("option", [name], OPTIONS)
            if not value.strip():
                raise UserError(f"the option :{name}: needs a value.")
        check_choices("part", self.listed("show"), PARTS)
        check_choices("plot", self.listed("plot"), PLOTS)
        check_choices("column", self.listed("columns"), COLUMNS)
        for name, known in _CHOICES.items():
            check_choices(name, filter(None, [self.text(name)]), known)
        return View(
            self.parts(),
            self.listed("plot"),
            self.listed("columns"),
            self.text("layout") or "long",
            self.text("x").strip('"'),
            self.text("scale"),
            " ".join(self.text("title").split()),
            best_first=bool(self.text("sort")),
        )

    def machines(self) -> tuple[str, ...]:
        """Return the machine labels in a directive's :machine:, or in a role's machine=LABEL."""
        pairs = (word.partition("=") for word in words(self.target))
        in_filters = (value.strip('"') for key, _, value in pairs if key == "machine")
        return (*self._machines_in_option(), *in_filters)

    def parts(self) -> tuple[str, ...]:
        if shown := self.listed("show"):
            return shown
        asks_for_plot = any(map(self.text, ("plot", "x", "scale", "title")))
        has_plot = asks_for_plot or not Query(words(self.target)).is_scorecard
        return tuple(part for part in DEFAULT_PARTS if part != "plot" or has_plot)

    def text(self, option: str) -> str:
        return dict(self.given).get(option, "").strip()

    def listed(self, option: str) -> tuple[str, ...]:
        return tuple(word.strip('"') for word in words(self.text(option)))

    def _machines_in_option(self) -> tuple[str, ...]:
        """Return the machine labels that the option :machine: lists.

        Words that are joined by a no-break space form one label, even without quotes.
        """
        text = re.sub(r"(?<=[^\s,])\N{NO-BREAK SPACE}(?=[^\s,])", "\0", self.text("machine"))
        return tuple(word.strip('"').replace("\0", " ") for word in words(text))


def check_choices(kind: str, given: Iterable[str], known: Collection[str]) -> None:
    """Raise for the first name that is not known, and suggest one that is."""
    for name in given:
        if name not in known:
            raise UserError(unknown(kind, name, known))
