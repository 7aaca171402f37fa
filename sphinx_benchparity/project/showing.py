"""Turn a request for results into paragraphs, tables and charts, ready to be rendered.

Sphinx pages, Markdown files, `benchparity show` and `measure` all use this module.
"""

from ..model.errors import Problem, UserError
from ..results.page_files import with_files
from ..results.report import Report
from ..views import page
from ..views.document import Block, RepeatRemover
from ..views.gate import problems_of
from ..views.plots.chart import Chart
from ..views.view import View
from . import Project
from .options import Options


def section(project: Project, options: Options) -> tuple[list[Block], list[Problem]]:
    """Return the content for one directive or Markdown marker, and the problems to warn about."""
    view = options.view()
    report = project.report(options.query(), parts=view.parts)
    return page.compose(report, view), problems_of(report)


def in_words(report: Report, advice: bool) -> list[Block]:
    return page.compose(report, View(("summary", "table", "provenance"), advice=advice))


def with_plots(report: Report, plot: str = "", advice: bool = False) -> list[Block]:
    """Return the report as document blocks, including the kinds of plot that `plot` names.

    If `plot` is empty, a scorecard gets one chart of its ratios.
    """
    plot = plot.strip() or ("ratio" if report.is_scorecard else "")
    view = Options("", (("plot", plot),) if plot else ()).view()._replace(advice=advice)
    return RepeatRemover().shortened(page.compose(report, view))


def only_chart(report: Report, options: Options) -> Chart:
    """Return the report's chart for these options, or raise unless there is exactly one chart."""
    view = options.view()
    blocks = page.compose(with_files(report, view.parts), view)
    if len(charts := [block for block in blocks if isinstance(block, Chart)]) == 1:
        return charts[0]
    if charts:
        remedy = "Name one benchmark, one metric and one kind of plot."
        raise UserError(f"that gives {len(charts)} plots. {remedy}")
    reasons = [problem.message for problem in problems_of(report)]
    reasons += (f"{row.reason_and_remedy}." for row in report.rows if row.reason)
    raise UserError(" ".join(["there is nothing to plot.", *reasons[:1]]))


def html_page(report: Report, plot: str = "") -> str:
    from ..render import html  # matplotlib is slow to import.

    first, *others = (status.benchmark for status in report.statuses)
    return html.render("Benchmarks" if others else first.title, with_plots(report, plot))
