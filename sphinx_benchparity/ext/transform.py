"""Replace placeholders with results, just before a page is written."""

from collections import defaultdict
from typing import Any

from docutils import nodes
from sphinx.transforms.post_transforms import SphinxPostTransform

from . import requests
from .build import CURRENT


class FillIn(SphinxPostTransform):
    default_priority = 5  # Before references are resolved and images converted.

    def run(self, **_: Any) -> None:
        if not (build := CURRENT.get(self.env)):
            return
        build.resolved.add(self.env.docname)
        if not (placeholders := requests.placeholders(self.document)):
            return  # An unchanged build writes its index page again, and needs none of the views.
        from ..views.repeats import Repeats
        from .rendering import Renderer, fill_phrase

        repeats: dict[str, Repeats] = defaultdict(Repeats)  # A tree may hold several pages.
        for node in placeholders:
            use = requests.Use.at(node)
            if not use.applies(build.tags):
                continue
            request, files = use.request, set[str]()
            requests.detach(node)
            if request.kind == "directive":
                renderer = Renderer(build.assets, request.docname, files)
                parent, place = node.parent, node.parent.index(node)
                blocks = repeats[request.docname].shortened(build.content.section(request).blocks)
                section = renderer.section(blocks, node)
                section["classes"] += map(nodes.make_id, request.asked.listed("class"))
                parent[place] = section
            else:
                fill_phrase(node, build.content.phrase(request))
            build.wrote(request, files, [])
