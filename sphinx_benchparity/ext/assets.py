"""Plots and downloads, in the form that the builder can use. Files are named by content."""

from __future__ import annotations

import hashlib
import shutil
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

from ..worker.signatures import signature

if TYPE_CHECKING:
    from ..views.document import Download
    from ..views.plots.chart import Chart

_PREFIX = "benchparity-"
_NAMES = _PREFIX + "[0-9a-f]" * 16 + "*"


class Assets:
    def __init__(self, app: Sphinx, folder: Path) -> None:
        self._builder = builder = app.builder
        # Sphinx does not notice an edit to a function in conf.py, like one that changes figures.
        is_edited = app.events.listeners.get("benchparity-figure")
        self.basis = signature(Path(app.confdir, "conf.py")) if is_edited else None
        self._output = Path(builder.outdir)
        self._staging = folder / f"{builder.name}-images"
        self._drawn: Counter[str] = Counter()

    @property
    def for_browsers(self) -> bool:
        return self._builder.format == "html" and "epub" not in self._builder.name

    def plot(self, chart: Chart, docname: str, files: set[str]) -> list[nodes.Element]:
        """Nothing, for a builder that shows no images."""
        if self.for_browsers:
            return [self._inline(chart, docname)]
        types = self._builder.supported_image_types
        if "application/pdf" in types:
            return [self._image(chart, "pdf", docname, files)]
        return [self._image(chart, "png", docname, files)] if "image/png" in types else []

    def download(self, download: Download, files: set[str]) -> list[nodes.Element]:
        from ..render.export import samples_csv

        if not getattr(self._builder, "download_support", False):
            return []
        content = samples_csv(download.rows).encode()
        path = self._output / "_downloads" / _name(content) / download.filename
        _write(path, content)
        files.add(path.parent.name)
        link = addnodes.download_reference(
            "", download.label, filename=f"{path.parent.name}/{path.name}", reftarget=path.name
        )
        return [nodes.paragraph("", "", link, classes=["benchparity-small"])]

    def prune(self, keep: set[str]) -> None:
        """Sphinx never deletes what it has copied."""
        output = self._output
        for folder in (self._staging, output, output / "_images", output / "_downloads"):
            for path in folder.glob(_NAMES):
                if path.name not in keep:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()

    def _inline(self, chart: Chart, docname: str) -> nodes.Element:
        from ..render.images import inline_svg

        self._drawn[docname] += 1
        svg = inline_svg(chart, f"{_name(docname.encode())[:20]}-{self._drawn[docname]}")
        drawing = nodes.raw("", svg, format="html")
        return nodes.container("", drawing, classes=["benchparity-plot", "no-search"])

    def _image(
        self, chart: Chart, kind: Literal["pdf", "png"], docname: str, files: set[str]
    ) -> nodes.Element:
        from ..render.images import image

        content = image(chart, kind)
        path = self._staging / f"{_name(content)}.{kind}"
        _write(path, content)
        files.add(path.name)
        self._builder.env.images.add_file(docname, str(path))
        uri = str(path)
        return nodes.image(uri=uri, candidates={"*": uri}, alt=chart.description, align="center")


def _name(content: bytes) -> str:
    return _PREFIX + hashlib.sha256(content).hexdigest()[:16]


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
