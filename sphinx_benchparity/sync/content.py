"""What goes between a pair of markers."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..model.errors import Problem, UserError
from ..project import Project
from ..project.options import Options
from ..render import markdown
from ..results.gate import problems_of
from ..views import page, prose
from ..views.chart import Chart
from ..views.document import Block, Paragraph, strong
from ..views.repeats import Repeats
from .copying import copied
from .markers import Marker
from .plots import Plots

_FLAW = re.compile(r" ❌ \[[^\[\]]*\]\Z")


class Content(NamedTuple):
    text: str
    inline: bool  # Part of a sentence. Otherwise it has lines of its own.
    problems: Sequence[Problem] = ()


class Writer:
    """Give it the markers of one file, from the top down."""

    def __init__(self, project: Project, path: Path) -> None:
        self.plots = Plots(path)
        self._project, self._folder = project, path.parent
        self._repeats = Repeats()

    def content(self, marker: Marker, present: str) -> Content:
        if marker.kind == "parity":
            phrase = prose.number(marker.request, self._project.report)
            return _with_flaw(_literal(phrase.text), phrase)
        if marker.kind == "parity-claim":
            return self._claim(marker.request, _FLAW.sub("", present))
        options = _options(marker.request)
        if marker.kind == "parity-copy":
            return Content(copied(options, self._folder), inline=bool(options.given))
        return self._section(options)

    def _claim(self, request: str, wording: str) -> Content:
        """Its wording is the author's own Markdown, and stays as it is."""
        if not wording.strip() or len(request.split()) < 4:
            raise UserError(
                "a claim needs a benchmark, a variant, a metric, a budget and its wording, like "
                "<!-- parity-claim: mnist lightning time 5% -->under 5%<!-- /parity-claim -->."
            )
        return _with_flaw(wording, prose.claim(wording, request, self._project.report))

    def _section(self, options: Options) -> Content:
        if not options.target:
            raise UserError("name a benchmark, as in <!-- benchmark-parity: mnist -->.")
        view = options.view()
        for name in filter(options.text, ("name", "class")):
            raise UserError(f"the option :{name}: works only in Sphinx. Remove it.")
        report = self._project.report(options.query())
        blocks = self._repeats.shortened(page.compose(report, view))
        if caption := options.text("caption"):
            blocks.insert(0, Paragraph([strong(caption)]))
        texts = (self._block(block, options.target) for block in blocks)
        return Content("\n\n".join(filter(None, texts)), False, problems_of(report))

    def _block(self, block: Block, target: str) -> str:
        if isinstance(block, Chart):
            return self.plots.add(block, target)
        return markdown.render([block]).strip("\n")


def _options(request: str) -> Options:
    """As in "attn :metrics: flop/time :plot: line"."""
    target, *rest = re.split(r"(?:^| ):([\w-]+):", request)
    names, values = rest[::2], [value.strip() for value in rest[1::2]]
    for name in (name for name in names if names.count(name) > 1):
        raise UserError(f"the option :{name}: is given twice. Join its values, or remove one.")
    return Options(target.strip(), tuple(zip(names, values, strict=True)))


def _with_flaw(text: str, phrase: prose.Phrase) -> Content:
    mark = f" ❌ [{_literal(phrase.flaw)}]" if phrase.flaw else ""
    return Content(text + mark, True, phrase.problems)


def _literal(text: str) -> str:
    """A line that begins with a marker is HTML, where a backslash would escape nothing."""
    flat = re.sub(r"[\x00-\x20\x7f]+", " ", text)
    return re.sub(r"[\\`*_\[\]|$~#&<>@]", lambda special: f"&#{ord(special[0])};", flat)
