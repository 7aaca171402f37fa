"""Choose how a variant looks in every plot. Colour is never the only difference."""

import re
import textwrap
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..views.plots.chart import Chart, Series

LINE = 0.17  # The height of a line of text, in inches.
NOTE: dict[str, Any] = {"textcoords": "offset points", "annotation_clip": False}
INK = "#1a1b1c"  # Becomes the page's text colour in HTML.
# After Okabe and Ito, with a grey and a darker yellow that show on both white and black.
_PALETTE = ("#1F83C2", "#D98E00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#8C8C8C", "#A39A00")
_LONGEST_WORD = 30  # Words up to this length, like function names, are not broken.
_MARKERS = "osD^vPX*<>phd"
_DASHES = ("-", "-.", ":")  # A budget has "--".
_HATCHES = (
    *("", "////", "....", "xxxx", "\\\\\\\\", "----", "||||", "++++"),
    *("oo", "xx", "\\\\", "//", "**", "..", "++", "OO", "//..", "--..", "||.."),
)


class Look(NamedTuple):
    colour: str
    marker: str
    dashes: str
    hatch: str


def look(number: int) -> Look:
    turn, colour = divmod(number, len(_PALETTE))
    marker, hatch = _MARKERS[number % len(_MARKERS)], _HATCHES[number % len(_HATCHES)]
    return Look(_PALETTE[colour], marker, _DASHES[turn % len(_DASHES)], hatch)


class Frame(NamedTuple):
    """Holds the chart, width and colours with which a panel is drawn."""

    chart: Chart
    characters: int  # How many fit across the panel.
    is_narrow: bool  # Whether it is for a phone.
    colours: Mapping[str, str]  # The site's own colours, by variant name.

    def look(self, series: Series) -> Look:
        usual = look(series.colour)
        return usual._replace(colour=self.colours.get(series.name, usual.colour))


def wrapped(text: str, width: int) -> str:
    """Wrap text to at most three lines. A longer text keeps its end, where labels mark flaws."""
    text = re.sub(r"[\x00-\x1f]", " ", text)
    longest = max(map(len, text.split()), default=0)
    lines = textwrap.wrap(text, max(width, min(longest, _LONGEST_WORD)))
    return "\n".join([f"{lines[0]}…", *lines[-2:]] if len(lines) > 3 else lines)
