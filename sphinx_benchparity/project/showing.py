"""A report as `benchparity show` gives it, for the command and for `measure`."""

from ..render import html
from ..results.report import Report
from ..views import page
from ..views.document import Block
from ..views.repeats import Repeats
from ..views.view import View
from .options import Options


def in_words(report: Report, advice: bool) -> list[Block]:
    return page.compose(report, View(("summary", "table", "provenance"), advice=advice))


def with_plots(report: Report, plot: str = "", advice: bool = False) -> list[Block]:
    """A scorecard's own plot is the one chart of all its ratios."""
    plot = plot.strip() or ("ratio" if report.is_scorecard else "")
    view = Options("", (("plot", plot),) if plot else ()).view()._replace(advice=advice)
    return Repeats().shortened(page.compose(report, view))


def html_page(report: Report, plot: str = "") -> str:
    first, *others = (status.benchmark for status in report.statuses)
    return html.render("Benchmarks" if others else first.title, with_plots(report, plot))
