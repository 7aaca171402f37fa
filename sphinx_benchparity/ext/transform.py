"""Replace placeholders with results, just before a page is written."""

from typing import Any

from docutils import nodes
from sphinx.transforms.post_transforms import SphinxPostTransform

from . import options, requests
from .build import CURRENT


class FillIn(SphinxPostTransform):
    default_priority = 5  # Before references are resolved and images converted.

    def run(self, **_: Any) -> None:
        from .rendering import Renderer, fill_phrase

        if not (build := CURRENT.get(self.env)):
            return
        build.resolved.add(self.env.docname)
        for node in requests.placeholders(self.document):
            use = requests.Use.at(node)
            if not use.applies(build.tags):
                continue
            request, files = use.request, set[str]()
            requests.detach(node)
            if request.kind == "directive":
                renderer = Renderer(build.assets, request.docname, files)
                parent, place = node.parent, node.parent.index(node)
                section = renderer.section(build.content.section(request).blocks, node)
                section["classes"] += map(nodes.make_id, options.listed(request, "class"))
                parent[place] = section
            else:
                fill_phrase(node, build.content.phrase(request))
            build.wrote(request.docname, files)
