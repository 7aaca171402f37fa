"""From a request to its blocks: for a page, a Markdown file, `show` and `measure`."""

from ..model.errors import Problem
from ..results.report import Report
from ..views import page
from ..views.document import Block
from ..views.gate import problems_of
from ..views.repeats import Repeats
from ..views.view import View
from . import Project
from .options import Options


def section(project: Project, options: Options) -> tuple[list[Block], list[Problem]]:
    """For a directive or a marker, with what to warn of."""
    view = options.view()
    report = project.report(options.query(), parts=view.parts)
    return page.compose(report, view), problems_of(report)


def in_words(report: Report, advice: bool) -> list[Block]:
    return page.compose(report, View(("summary", "table", "provenance"), advice=advice))


def with_plots(report: Report, plot: str = "", advice: bool = False) -> list[Block]:
    """A scorecard's own plot is the one chart of all its ratios."""
    plot = plot.strip() or ("ratio" if report.is_scorecard else "")
    view = Options("", (("plot", plot),) if plot else ()).view()._replace(advice=advice)
    return Repeats().shortened(page.compose(report, view))


def html_page(report: Report, plot: str = "") -> str:
    from ..render import html  # matplotlib is slow to import.

    first, *others = (status.benchmark for status in report.statuses)
    return html.render("Benchmarks" if others else first.title, with_plots(report, plot))
