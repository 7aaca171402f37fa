"""Plots and downloads, in the form that the builder can use. Files are named by content."""

from __future__ import annotations

import hashlib
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from docutils import nodes
from sphinx.application import Sphinx

from ..model.errors import Problem, UserError
from ..worker.signatures import signature

if TYPE_CHECKING:
    from ..render.images import Theme
    from ..results.rows import Row
    from ..views.plots.chart import Chart

_PREFIX = "benchparity-"
_NAMES = _PREFIX + "[0-9a-f]" * 16 + "*"


@dataclass
class Made:
    """The files that one directive added to the output, and the problems found in drawing them."""

    docname: str
    files: set[str] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)


class Assets:
    def __init__(self, app: Sphinx, folder: Path) -> None:
        self.builder = builder = app.builder
        # Sphinx does not notice an edit to a function in conf.py, like one that changes figures.
        edits_figures = app.events.listeners.get("benchparity-figure")
        self.basis = signature(Path(app.confdir, "conf.py")) if edits_figures else None
        self._edit = partial(app.emit, "benchparity-figure")
        self._output = Path(builder.outdir)
        self._staging = folder / f"{builder.name}-images"
        self._drawn: Counter[str] = Counter()

    @property
    def for_browsers(self) -> bool:
        return self.builder.format == "html" and "epub" not in self.builder.name

    def plot(self, chart: Chart, made: Made) -> list[nodes.Element]:
        """Return a plot's node, or nothing for a builder that shows no images."""
        if self.for_browsers:
            return [self._inline(chart, made)]
        types = self.builder.supported_image_types
        if "application/pdf" in types:
            return [self._image(chart, "pdf", made)]
        return [self._image(chart, "png", made)] if "image/png" in types else []

    def downloads(self, rows: Sequence[Row]) -> list[tuple[str, str]]:
        """Write the files that hold these rows, and return each one's label and address."""
        from ..render.export import downloads

        written = []
        for label, name, text in (
            downloads(rows) if getattr(self.builder, "download_support", False) else ()
        ):
            address = f"{_name(text.encode())}/{name}"
            _write(self._output / "_downloads" / address, text.encode())
            written.append((label, address))
        return written

    def prune(self, keep: set[str]) -> None:
        """Delete our files that no page uses. Sphinx never deletes what it has copied."""
        output = self._output
        for folder in (self._staging, output, output / "_images", output / "_downloads"):
            for path in folder.glob(_NAMES):
                if path.name not in keep:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()

    def _theme(self, made: Made) -> Theme:
        from ..render.images import Theme

        config = self.builder.config
        theme = Theme(config.benchparity_colors, config.benchparity_rcparams, self._edit)
        try:
            theme.check()
        except UserError as error:
            made.problems.append(Problem("usage", f"in conf.py, {error}"))
            return Theme(edit=self._edit)
        return theme

    def _inline(self, chart: Chart, made: Made) -> nodes.Element:
        from ..render.images import responsive_svgs

        self._drawn[made.docname] += 1
        prefix = f"{_name(made.docname.encode())[:20]}-{self._drawn[made.docname]}"
        drawing = nodes.raw("", responsive_svgs(chart, prefix, self._theme(made)), format="html")
        return nodes.container("", drawing, classes=["benchparity-plot", "no-search"])

    def _image(self, chart: Chart, kind: Literal["pdf", "png"], made: Made) -> nodes.Element:
        from ..render.images import image

        content, lacking = image(chart, kind, self._theme(made))
        if lacking:
            remedy = 'Name one that has them, in benchparity_rcparams = {"font.family": [...]}.'
            made.problems.append(Problem("usage", f"the plot's font lacks {lacking!r}. {remedy}"))
        path = self._staging / f"{_name(content)}.{kind}"
        _write(path, content)
        made.files.add(path.name)
        self.builder.env.images.add_file(made.docname, str(path))
        uri = str(path)
        return nodes.image(uri=uri, candidates={"*": uri}, alt=chart.description, align="center")


def _name(content: bytes) -> str:
    return _PREFIX + hashlib.sha256(content).hexdigest()[:16]


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
