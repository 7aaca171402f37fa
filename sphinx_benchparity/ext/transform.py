"""Replace placeholders with results, just before a page is written."""

from typing import Any

from docutils import nodes
from sphinx.transforms.post_transforms import SphinxPostTransform

from . import requests
from .assets import Made
from .build import CURRENT, Build

Placeholder = tuple[nodes.Element, requests.Request]


class FillIn(SphinxPostTransform):
    default_priority = 5  # Before references are resolved and images converted.

    def run(self, **_: Any) -> None:
        if not (build := CURRENT.get(self.env)):
            return
        build.resolved.add(self.env.docname)
        pages: dict[str, list[Placeholder]] = {}  # One doctree may hold several pages.
        for node in requests.placeholders(self.document):
            use = requests.Use.at(node)
            if use.applies(build.conditions):
                requests.detach(node)
                pages.setdefault(use.request.docname, []).append((node, use.request))
        for placeholders in pages.values():
            _fill(placeholders, build)


def _fill(placeholders: list[Placeholder], build: Build) -> None:
    """Fill in one page. An unchanged build never gets here, and so imports none of the views."""
    from ..results.rows import grouped
    from ..views.document import downloaded
    from ..views.prose import with_machines
    from ..views.repeats import RepeatRemover
    from .rendering import Renderer, fill_phrase

    directives = [(node, request) for node, request in placeholders if request.kind == "directive"]
    roles = [(node, request) for node, request in placeholders if request.kind != "directive"]
    sections = [build.content.section(request).blocks for _, request in directives]
    rows = [row for blocks in sections for row in downloaded(blocks)]
    quoted = [row for _, request in roles for row in build.content.phrase(request).rows]
    downloads, repeats = build.assets.downloads([*rows, *quoted]) if rows else [], RepeatRemover()
    for paragraph in grouped(roles, lambda role: id(_paragraph_around(role[0]))).values():
        phrases = with_machines([build.content.phrase(request) for _, request in paragraph])
        for (node, request), phrase in zip(paragraph, phrases, strict=True):
            fill_phrase(node, phrase)
            build.wrote(request, set(), [])
    for (node, request), blocks in zip(directives, sections, strict=True):
        made, parent, place = Made(request.docname), node.parent, node.parent.index(node)
        section = Renderer(build.assets, made, downloads).section(repeats.shortened(blocks), node)
        section["classes"] += map(nodes.make_id, request.asked.listed("class"))
        parent[place] = section
        build.wrote(request, made.files, made.problems)


def _paragraph_around(node: nodes.Element) -> nodes.Element:
    while isinstance(node, nodes.Inline):
        node = node.parent
    return node
