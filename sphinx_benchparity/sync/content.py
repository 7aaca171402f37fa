"""Make the text that goes between a pair of markers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, get_args
from urllib.parse import quote

from ..model.errors import Problem, UserError
from ..project import Project
from ..project.options import Options, check_choices
from ..project.showing import section
from ..render import markdown
from ..views import prose
from ..views.document import Paragraph, strong
from ..views.plots.chart import Chart
from ..views.repeats import RepeatRemover
from .copying import CopySources
from .markers import Marker
from .plots import Plots

# Matches what sync appends to the author's wording of a claim: its notes, machine and flaw.
_ADDED = re.compile(
    r"( \(((absolute )?output error |outputs not checked|over its budget for )[^()]*\))?"
    r"( \(on the machine [^()]*\))?"
    r"( ❌ \[[^\[\]]*\])?\Z"
)


class MarkerContent(NamedTuple):
    text: str
    inline: bool  # Whether the text is part of a sentence, and not on lines of its own.
    problems: Sequence[Problem] = ()


class Writer:
    """Makes the content for the markers of one file. Give it the markers from the top down."""

    def __init__(self, project: Project, path: Path) -> None:
        self.plots = Plots(path)
        self._project, self._sources = project, CopySources(path.parent)
        self._repeats = RepeatRemover()

    def content(self, marker: Marker, present: str) -> MarkerContent | prose.Phrase:
        """Make a marker's content, or a phrase that `in_paragraph` must still finish."""
        if marker.kind == "parity":
            phrase = prose.number(marker.request, self._project.report)
            return replace(phrase, text=_literal(phrase.text))
        if marker.kind == "parity-claim":
            return self._claim(marker.request, _ADDED.sub("", present))
        options = _options(marker.request)
        if marker.kind == "parity-copy":
            return MarkerContent(self._sources.copied(options), inline=bool(options.given))
        return self._section(options)

    def _claim(self, request: str, wording: str) -> prose.Phrase:
        """Check a claim. Its `wording` is the author's own Markdown, and is left unchanged."""
        if not wording.strip() or len(request.split()) < 4:
            raise UserError(
                "a claim needs a benchmark, a variant, a metric, a budget and its wording, like "
                "<!-- parity-claim: mnist lightning time 5% -->under 5%<!-- /parity-claim -->."
            )
        return prose.claim(wording, request, self._project.report)

    def _section(self, options: Options) -> MarkerContent:
        if not options.target:
            raise UserError("name a benchmark, as in <!-- benchmark-parity: mnist -->.")
        dialect, base_url = _dialect(options), _base_url(options)
        others = tuple(pair for pair in options.given if pair[0] not in ("dialect", "base-url"))
        for name in filter(options.text, ("name", "class")):
            raise UserError(f"the option :{name}: works only in Sphinx. Remove it.")
        blocks, problems = section(self._project, options._replace(given=others))
        blocks = self._repeats.shortened(blocks)
        if caption := options.text("caption"):
            blocks.insert(0, Paragraph([strong(caption)]))
        texts = (
            self.plots.add(block, options.target, dialect, base_url)
            if isinstance(block, Chart)
            else markdown.render([block], dialect).strip("\n")
            for block in blocks
        )
        return MarkerContent("\n\n".join(filter(None, texts)), False, problems)


def _dialect(options: Options) -> markdown.Dialect:
    given = dict(options.given).get("dialect", "github")
    check_choices("dialect", [given], get_args(markdown.Dialect))
    return "plain" if given == "plain" else "github"


def _base_url(options: Options) -> str:
    """Return the option `:base-url:` with a trailing slash, or "" if it is not given."""
    if (given := dict(options.given).get("base-url")) is None:
        return ""
    if not re.fullmatch(r"https?://[^\s?#]+", given):
        raise UserError(
            "the option :base-url: needs the address of this file's folder, like "
            "https://example.org/project/."
        )
    return quote(given.rstrip("/"), safe=":/@%~") + "/"


def _options(request: str) -> Options:
    """Parse a marker's request, like "attn :metrics: flop/time :plot: line"."""
    target, *rest = re.split(r"(?:^| ):([\w-]+):", request)
    names, values = rest[::2], [value.strip() for value in rest[1::2]]
    for name in (name for name in names if names.count(name) > 1):
        raise UserError(f"the option :{name}: is given twice. Join its values, or remove one.")
    return Options(target.strip(), tuple(zip(names, values, strict=True)))


def in_paragraph(items: Sequence[MarkerContent | prose.Phrase]) -> list[MarkerContent]:
    """Finish the phrases of one paragraph, which may be about different machines."""
    phrases = iter(prose.with_machines([item for item in items if isinstance(item, prose.Phrase)]))
    return [
        item if isinstance(item, MarkerContent) else _with_flaw(next(phrases)) for item in items
    ]


def _with_flaw(phrase: prose.Phrase) -> MarkerContent:
    mark = f" ❌ [{_literal(phrase.flaw)}]" if phrase.flaw else ""
    return MarkerContent(phrase.text + mark, True, phrase.problems)


def _literal(text: str) -> str:
    """Escape text with HTML entities.

    A line that begins with a marker is HTML, where a backslash would escape nothing.
    """
    flat = re.sub(r"[\x00-\x20\x7f]+", " ", text)
    return re.sub(r"[\\`*_\[\]|$~#&<>@]", lambda special: f"&#{ord(special[0])};", flat)
