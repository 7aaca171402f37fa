"""Draw charts with matplotlib, giving the same bytes every time."""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from html import escape
from typing import Any, Literal, NamedTuple

import matplotlib as mpl
from matplotlib import style
from matplotlib.colors import is_color_like
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont

from ..model.errors import UserError
from ..views.plots.chart import Chart
from .drawing import draw
from .looks import INK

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


class Theme(NamedTuple):
    """Holds what a site changes in every plot."""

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
    """Yield a chart's figure, under our settings and not those of a matplotlibrc."""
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
    """Return a chart's file, and the characters that its font lacks."""
    content = io.BytesIO()
    with warnings.catch_warnings(record=True) as caught, drawn(chart, theme, is_narrow) as figure:
        warnings.filterwarnings("always", _NO_GLYPH)
        metadata = _NO_METADATA[kind]
        figure.savefig(content, format=kind, dpi=200, transparent=kind != "png", metadata=metadata)
    lacking = (re.match(_NO_GLYPH, str(warning.message)) for warning in caught)
    return content.getvalue(), "".join(dict.fromkeys(chr(int(m[1])) for m in lacking if m))


def responsive_svgs(chart: Chart, prefix: str, theme: Theme = _PLAIN) -> str:
    """Return a wide and a narrow drawing. Our style sheet shows the one that fits."""
    return inline_svg(chart, prefix, theme) + inline_svg(chart, f"{prefix}n", theme, is_narrow=True)


def inline_svg(chart: Chart, prefix: str, theme: Theme = _PLAIN, is_narrow: bool = False) -> str:
    """Return an <svg> element in the page's own colour and font, to suit light and dark alike."""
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
    """Return an SVG file in GitHub's colours, since an image cannot inherit those of its page."""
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
