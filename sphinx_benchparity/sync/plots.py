"""Keep a Markdown file's plots as light and dark SVG files, in a folder beside the file."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import msgspec

from ..model.files import read_bytes
from ..render import markdown
from ..render.markdown import Dialect
from ..views.plots.chart import Chart

Scheme = Literal["light", "dark"]

_MOST_BYTES = 64 * 2**20
_STAMP = "<!-- Written by benchparity sync: "


class Plots:
    def __init__(self, document: Path) -> None:
        self._folder = document.with_name(f"{document.stem}-plots")
        self._wanted: dict[Path, tuple[Chart, Scheme]] = {}
        self._counts: Counter[str] = Counter()

    def add(self, chart: Chart, target: str, dialect: Dialect, base_url: str) -> str:
        """Add a chart to the plots that must be written, and return the markup that displays it.

        The markup names a light and a dark SVG file, and GitHub picks the file for the reader's
        theme. The dialect "plain" gets only the light file.
        """
        name = "-".join(re.findall(r"[a-z0-9]+", target.lower()))[:60] or "all"
        self._counts[name] += 1

        def address(scheme: Scheme) -> str:
            file = f"{name}-{self._counts[name]}-{scheme}.svg"
            self._wanted[self._folder / file] = chart, scheme
            return base_url + quote(f"{self._folder.name}/{file}")

        if dialect == "plain":
            return markdown.image(chart.description, address("light"))
        light, dark = escape(address("light")), escape(address("dark"))
        described = escape(" ".join(chart.description.split()))
        return (
            "<picture>\n"
            f'<source media="(prefers-color-scheme: dark)" srcset="{dark}">\n'
            f'<img src="{light}" alt="{described}">\n'
            "</picture>"
        )

    def outdated(self) -> list[Path]:
        return [path for path, (chart, _) in self._wanted.items() if not _shows(path, chart)]

    def unused(self) -> Iterator[Path]:
        """Yield the SVG files that sync once wrote and that no marker needs now."""
        for path in sorted(self._folder.glob("*.svg")):
            if path not in self._wanted and _text(path).startswith(_STAMP):
                yield path

    def draw(self, path: Path) -> str:
        from ..render.images import standalone_svg

        chart, scheme = self._wanted[path]
        svg = standalone_svg(chart, scheme)
        return f"{_stamp(chart, svg)}\n{svg}"


def _shows(path: Path, chart: Chart) -> bool:
    """Return whether the SVG file at `path` is up to date with `chart`.

    This is decided by the hash in the file's first line. Drawing the chart again and comparing the
    files would not work, since another version of matplotlib writes other bytes.
    """
    stamp, _, svg = _text(path).partition("\n")
    return stamp == _stamp(chart, svg)


def _stamp(chart: Chart, svg: str) -> str:
    """Return an SVG file's first line: a comment with a hash of the chart's data and the SVG."""
    data = msgspec.json.encode(chart, enc_hook=float)
    # The last digits of a statistic depend on the platform's maths library.
    figures = json.loads(data, parse_float=lambda text: f"{float(text):.6g}")
    digest = hashlib.sha256(json.dumps([figures, svg.strip()]).encode()).hexdigest()
    return f"{_STAMP}{digest[:16]} -->"


def _text(path: Path) -> str:
    """Read a file, or "" if it is missing, and undo any change of line endings by Git."""
    content = read_bytes(path, _MOST_BYTES) if path.is_file() else b""
    return content.decode(errors="replace").replace("\r\n", "\n")
