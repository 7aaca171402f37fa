"""Fill in the roles in titles and captions, which Sphinx copies while they are placeholders."""

from typing import cast

from docutils import nodes
from sphinx.domains.std import StandardDomain
from sphinx.environment import BuildEnvironment
from sphinx.util.nodes import clean_astext

from .filling import ContentMaker
from .rendering import fill_phrase
from .requests import Request, placeholders


def fill(env: BuildEnvironment, docname: str, content: ContentMaker) -> None:
    doctree = env.get_doctree(docname)
    for tree in (env.titles[docname], env.longtitles[docname], env.tocs[docname], doctree):
        for node in placeholders(tree):
            if isinstance(node, nodes.inline):
                fill_phrase(node, content.phrase(Request.on(node)))
    standard = cast("StandardDomain", env.get_domain("std"))
    for name, (home, label, _) in standard.labels.items():
        if home != docname or (target := doctree.ids.get(label)) is None:
            continue
        if isinstance(target, nodes.section | nodes.rubric):
            title = target if isinstance(target, nodes.rubric) else target.next_node(nodes.title)
            standard.labels[name] = home, label, clean_astext(title or target)
        elif caption := standard.get_numfig_title(target):
            standard.labels[name] = home, label, caption
