"""Charts drawn with matplotlib, to the same bytes every time."""

import io
import re
import warnings
from html import escape
from typing import Any, Literal

import matplotlib as mpl
from matplotlib import style

from ..views.plots.chart import Chart
from .drawing import draw
from .looks import INK

_STYLE: dict[str, Any] = {
    "font.size": 9.5,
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
# How matplotlib names a font before 3.10.
_FONT_SHORTHAND = re.compile(r"font: (?:(?P<weight>\d+) )?(?P<size>[\d.]+px) [^;\"]*")


def image(chart: Chart, kind: Literal["svg", "pdf", "png"]) -> bytes:
    content = io.BytesIO()
    # From matplotlib's defaults, whatever a matplotlibrc or another extension has set.
    with style.context("default"), mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type, unused-ignore]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw(chart).savefig(
            content, format=kind, dpi=200, transparent=kind != "png", metadata=_NO_METADATA[kind]
        )
    return content.getvalue()


def inline_svg(chart: Chart, prefix: str) -> str:
    """An <svg> element in the page's own colour and font, so it suits any theme, light or dark."""
    svg = image(chart, "svg").decode()
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    svg = re.sub(r"<[^>]+>", lambda tag: _adapted(tag[0], prefix), svg)
    box = re.findall(r'viewBox="[^"]*"', svg)[0]
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" {box} '
        f'role="img" aria-label="{escape(chart.description)}" stroke-linejoin="round">'
    )
    return opening + svg[svg.index(">") + 1 :]


def standalone_svg(chart: Chart, scheme: Literal["light", "dark"]) -> str:
    """An image cannot see the page's colours, so it brings its own, which are GitHub's."""
    ink, paper = ("#1f2328", "#ffffff") if scheme == "light" else ("#f0f6fc", "#0d1117")
    look = f"color: {ink}; background: {paper}; font-family: Helvetica, Arial, sans-serif"
    svg = inline_svg(chart, "plot").replace("<svg ", f'<svg width="640" style="{look}" ', 1)
    svg = re.sub(r"[\x00-\x09\x0b-\x1f]", " ", svg)  # XML forbids these.
    return re.sub(r" +\n", "\n", svg)  # Pre-commit hooks strip trailing spaces.


def _adapted(tag: str, prefix: str) -> str:
    tag = re.sub(r'(\bid="|url\(#|href="#)', rf"\g<1>{prefix}-", tag)  # Ids are shared by a page.
    tag = _FONT_SHORTHAND.sub(_without_family, tag)
    return re.sub(r"font-family:[^;\"]*;? ?", "", tag.replace(INK, "currentColor"))


def _without_family(font: re.Match[str]) -> str:
    weight = f"font-weight: {font['weight']}; " if font["weight"] else ""
    return f"{weight}font-size: {font['size']}"
