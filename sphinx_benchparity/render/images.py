"""Draw a chart as a matplotlib figure, and save it as an image whose bytes are reproducible."""

import io
import math
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any, Literal, NamedTuple

import matplotlib as mpl
from matplotlib import style, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..model.errors import UserError
from ..views.plots.chart import Chart, Panel
from . import scatter, shapes
from .shapes import INK, LINE, Frame, wrapped

_STYLE: dict[str, Any] = {
    "font.size": 10,
    "text.parse_math": False,  # A label may hold dollar signs.
    "axes.unicode_minus": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.titlesize": "medium",
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.linewidth": 0.6,
    "grid.alpha": 0.15,
    "grid.linewidth": 0.6,
    "hatch.linewidth": 0.6,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "benchparity",
    "pdf.fonttype": 42,
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor", "grid.color"], INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], INK),
}
_NO_METADATA = {
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "pdf": dict.fromkeys(["CreationDate", "Creator", "Producer"]),
    "png": dict.fromkeys(["Software"]),
}
_NO_GLYPH = r"Glyph (\d+) .*missing"
# How matplotlib names a font before 3.10.
_FONT_SHORTHAND = re.compile(r"font: (?:(?P<weight>\d+) )?(?P<size>[\d.]+px) [^;\"]*")
KINDS = {
    "box": shapes.box,
    "ratio": shapes.ratio,
    "bar": shapes.bar,
    "stacked": shapes.stacked,
    "histogram": shapes.histogram,
    "line": shapes.line,
    "columns": shapes.columns,
    "heatmap": shapes.heatmap,
    "tradeoff": scatter.tradeoff,
}
_IN_ROWS = ("box", "ratio", "bar", "stacked")
_UPRIGHT = ("line", "columns", "tradeoff")  # Their value axis is vertical.
_WIDE, _NARROW = 6.4, 4.1  # Inches. On a screen of 400 px, a narrow figure's text has over 11 px.
_UNBROKEN = "\N{NO-BREAK SPACE}is\N{NO-BREAK SPACE}better"
_SHARED_WITHIN = 10  # Panels whose values are further apart than this factor keep their own scales.


class Theme(NamedTuple):
    """Holds a docs site's style for plots: colours, rcParams, and a hook that edits each figure."""

    colours: Mapping[str, str] = {}  # By a variant's name.
    rcparams: Mapping[str, Any] = {}
    edit: Callable[[Figure, list[str]], object] | None = None  # It gets the benchmarks' names too.

    def check(self) -> None:
        if not isinstance(self.colours, Mapping):
            raise UserError("benchparity_colors must map a variant's name to its colour.")
        try:
            with mpl.rc_context(mpl.RcParams(self.rcparams)):
                findfont(FontProperties(), fallback_to_default=False)
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"benchparity_rcparams: {error.args[0]}") from None
        for name, colour in self.colours.items():
            if not is_color_like(colour):
                remedy = "Give one that matplotlib knows, like '#792ee5' or 'tab:red'."
                raise UserError(
                    f"benchparity_colors: {colour!r} for {name!r} is no colour. {remedy}"
                )


_PLAIN = Theme()


@contextmanager
def drawn(chart: Chart, theme: Theme = _PLAIN, is_narrow: bool = False) -> Iterator[Figure]:
    """Draw a chart in our style and the site's theme, ignoring matplotlibrc. Yield the figure."""
    settings: Any = {**_STYLE, **theme.rcparams}
    with style.context("default"), mpl.rc_context(settings):
        figure = draw(chart, is_narrow, theme.colours)
        if "figure.figsize" in theme.rcparams and not is_narrow:
            figure.set_size_inches(mpl.rcParams["figure.figsize"])
        if theme.edit:
            theme.edit(figure, list(chart.benchmarks))
        yield figure


def image(
    chart: Chart, kind: Literal["svg", "pdf", "png"], theme: Theme = _PLAIN, is_narrow: bool = False
) -> tuple[bytes, str]:
    """Return the chart as the bytes of an image file, and any characters that the font lacks."""
    content = io.BytesIO()
    with warnings.catch_warnings(record=True) as caught, drawn(chart, theme, is_narrow) as figure:
        warnings.filterwarnings("always", _NO_GLYPH)
        metadata = _NO_METADATA[kind]
        figure.savefig(content, format=kind, dpi=200, transparent=kind != "png", metadata=metadata)
    lacking = (re.match(_NO_GLYPH, str(warning.message)) for warning in caught)
    return content.getvalue(), "".join(dict.fromkeys(chr(int(m[1])) for m in lacking if m))


def responsive_svgs(chart: Chart, prefix: str, theme: Theme = _PLAIN) -> str:
    """Return a wide and a narrow <svg> of the chart. Our CSS shows whichever fits the screen."""
    return inline_svg(chart, prefix, theme) + inline_svg(chart, f"{prefix}n", theme, is_narrow=True)


def inline_svg(chart: Chart, prefix: str, theme: Theme = _PLAIN, is_narrow: bool = False) -> str:
    """Return the chart as an <svg> element that inherits the page's text colour and font.

    It can then be read in both light and dark themes.
    """
    svg = image(chart, "svg", theme, is_narrow)[0].decode()
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    has_font = "font.family" in theme.rcparams
    svg = re.sub(r"<[^>]+>", lambda tag: _adapted(tag[0], prefix, has_font), svg)
    box = re.findall(r'viewBox="[^"]*"', svg)[0]
    size = 'class="benchparity-narrow" display="none"' if is_narrow else 'class="benchparity-wide"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" {box} '
        f'{size} role="img" aria-label="{escape(chart.description)}" stroke-linejoin="round">'
    )
    return opening + svg[svg.index(">") + 1 :]


def standalone_svg(chart: Chart, scheme: Literal["light", "dark"]) -> str:
    """Return the chart as an SVG file in the colours of GitHub's light or dark theme.

    The colours are fixed, because an image file cannot inherit them from the page that shows it.
    """
    ink, paper = ("#1f2328", "#ffffff") if scheme == "light" else ("#f0f6fc", "#0d1117")
    look = f"color: {ink}; background: {paper}; font-family: Helvetica, Arial, sans-serif"
    svg = inline_svg(chart, "plot").replace("<svg ", f'<svg width="640" style="{look}" ', 1)
    svg = re.sub(r"[\x00-\x09\x0b-\x1f]", " ", svg)  # XML forbids these.
    return re.sub(r" +\n", "\n", svg)  # Pre-commit hooks strip trailing spaces.


def _adapted(tag: str, prefix: str, has_font: bool) -> str:
    tag = re.sub(r'(\bid="|url\(#|href="#)', rf"\g<1>{prefix}-", tag)  # Keep a page's ids unique.
    if not has_font:
        tag = re.sub(r"font-family:[^;\"]*;? ?", "", _FONT_SHORTHAND.sub(_without_family, tag))
    return tag.replace(INK, "currentColor")


def _without_family(font: re.Match[str]) -> str:
    weight = f"font-weight: {font['weight']}; " if font["weight"] else ""
    return f"{weight}font-size: {font['size']}"


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Show the figure in a notebook, which would otherwise need pyplot to be imported."""
        content = io.BytesIO()
        self.savefig(content, format="png")
        return content.getvalue()


def draw(chart: Chart, is_narrow: bool = False, colours: Mapping[str, str] | None = None) -> Figure:
    width, count = _NARROW if is_narrow else _WIDE, len(chart.panels)
    has_grid = chart.kind in ("line", "columns", "histogram") and count > 1 and not is_narrow
    columns, per_inch = 1 + has_grid, 120 / mpl.rcParams["font.size"]
    frame = Frame(chart, int((width / columns - 0.7) * per_inch), is_narrow, colours or {})
    across = int((width - 0.2) * per_inch)  # Characters.
    heights = [_height(panel, frame) for panel in chart.panels[::columns]]
    legend = {wrapped(label, 40): handle for label, handle in _legend(frame).items()}
    in_a_row = max(1, across // (max(map(len, legend), default=0) + 7))
    title = wrapped(chart.title, across - 10)
    lines = math.ceil(len(legend) / in_a_row) + len(title.splitlines())
    figure = _Figure(figsize=(width, sum(heights) + 0.3 + 0.25 * lines), layout="constrained")
    grid = figure.subplots(len(heights), columns, squeeze=False, height_ratios=heights)
    cells, upright = list(grid.flat[:count]), chart.kind in _UPRIGHT
    for spare in grid.flat[count:]:
        spare.remove()
    for index, (axes, panel) in enumerate(zip(cells, chart.panels, strict=True)):
        axes.set_title(wrapped(panel.title, frame.characters - 5))
        if chart.log_values:
            (axes.set_yscale if upright and chart.kind != "tradeoff" else axes.set_xscale)("log")
        KINDS[chart.kind](axes, panel, frame)
        if upright and index % columns == 0:
            axes.set_ylabel(wrapped(chart.value_label.replace(" is better", _UNBROKEN), 34))
        if index >= count - columns:
            label = chart.position_label if upright else chart.value_label
            axes.set_xlabel(wrapped(label, min(frame.characters, 62)))
    if chart.kind == "tradeoff":
        for axes in cells if chart.log_values else ():
            _plain_log_ticks(axes, upright=False)
    elif chart.kind != "heatmap":
        _set_ranges(cells, chart, upright)
    if title:
        figure.suptitle(title, x=0.01, ha="left", fontweight="bold")
    if legend:
        handles = list(legend.values())
        figure.legend(handles, list(legend), loc="outside lower center", ncols=in_a_row)
    return figure


def _set_ranges(cells: Sequence[Axes], chart: Chart, upright: bool) -> None:
    """Set the range of each panel's value axis. An axis of amounts, like times, starts at zero.

    The panels share one range, unless that would make some panel's values too small to see.
    """
    ranges = {}
    for axes in cells:
        low, high = axes.get_ylim() if upright else axes.get_xlim()
        least = axes.dataLim.y0 if upright else axes.dataLim.x0
        if not math.isfinite(least):  # The panel has no values.
            continue
        if chart.log_values and chart.kind in ("bar", "columns"):  # Every bar must have a length.
            values = (v.value for p in chart.panels for s in p.series for _, v in s.points)
            low = 10 ** math.floor(math.log10(min(values) / 1.25))
        elif chart.from_zero and chart.reference is None and not chart.log_values:
            low, high = 0 if least >= 0 else low, 1.03 * max(high, 0)
        if not chart.log_values and (lacking := 2 * chart.resolution - (high - low)) > 0:
            low = low - lacking / 2 if low else 0
            high = low + 2 * chart.resolution
        ranges[axes] = low, high
    lows, highs = zip(*ranges.values() or [(1, 10)], strict=True)
    are_alike = max(highs) <= _SHARED_WITHIN * min(highs)
    is_shared = are_alike or chart.log_values or chart.reference is not None
    for axes in cells:
        limits = ranges[axes] if axes in ranges and not is_shared else (min(lows), max(highs))
        (axes.set_ylim if upright else axes.set_xlim)(*limits)
        if chart.log_values:
            _plain_log_ticks(axes, upright)
        else:
            axes.locator_params("y" if upright else "x", nbins=5, steps=[1, 2, 5, 10])


def _plain_log_ticks(axes: Axes, upright: bool) -> None:
    """Label the ticks of a log axis with plain numbers, like 100.

    matplotlib's own labels need its math notation, which we switch off so that labels stay text.
    """
    axis = axes.yaxis if upright else axes.xaxis
    low, high = axes.get_ylim() if upright else axes.get_xlim()
    if high / low < 4:
        axis.set_major_locator(ticker.MaxNLocator(5))
    else:
        steps = (1, 2, 5) if high / low < 100 else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=7))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(ticker.NullFormatter())


def _height(panel: Panel, frame: Frame) -> float:
    kind, title = frame.chart.kind, 0.25 if panel.title else 0
    if kind in _IN_ROWS:
        return shapes.pitch(panel, frame) * len(panel.series) + title + 0.3
    if kind == "heatmap":
        return 2.4 * LINE * len(panel.series) + title + (1 if frame.is_narrow else 0.5)
    return {"tradeoff": 3.3, "histogram": 1.9}.get(kind, 2.7) + title


def _legend(frame: Frame) -> dict[str, Artist]:
    kind = frame.chart.kind
    all_series = [series for panel in frame.chart.panels for series in panel.series]
    entries: dict[str, Artist] = {}
    for series in [part for whole in all_series for part in whole.parts] or all_series:
        if kind == "line":
            entries[series.label] = Line2D([], [], **shapes.stroke(series, frame))
        elif kind in ("histogram", "columns", "stacked"):
            entries[series.label] = Patch(**shapes.filling(series, frame))
    if any(series.budget is not None for series in all_series):
        entries["Budget"] = Line2D([], [], color=INK, linestyle="--", linewidth=1)
    if kind == "tradeoff":
        entries["Filled: a best trade-off"] = Line2D([], [], ls="", marker="o", c=INK)
    if kind == "heatmap":
        entries |= {
            name: Patch(color=shapes.shade(v)) for name, v in (("Better", 1), ("Worse", -1))
        }
    return entries
