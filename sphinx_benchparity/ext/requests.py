"""The results that pages request. Doctrees store only the request, never the result."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Literal

import msgspec
from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.tags import Tags

from ..project.options import Options

_ATTRIBUTE = "benchparity"
_TITLES = (nodes.title, nodes.caption, nodes.rubric)


class Request(msgspec.Struct, frozen=True):
    kind: Literal["directive", "number", "claim"]
    target: str
    docname: str  # Under singlehtml and latex, the environment names only the root document.
    location: str
    text: str = ""  # A claim's wording, or the content that a directive should not have.
    options: tuple[tuple[str, str], ...] = ()

    @property
    def asked(self) -> Options:
        return Options(self.target, self.options)

    def attach(self, node: nodes.Element) -> None:
        node[_ATTRIBUTE] = msgspec.json.encode(self).decode()

    @classmethod
    def on(cls, node: nodes.Element) -> "Request":
        return msgspec.json.decode(node[_ATTRIBUTE], type=cls)


class Use(msgspec.Struct, frozen=True):
    request: Request
    conditions: tuple[str, ...]  # Of the `only` directives around it.
    in_title: bool  # Then other pages may quote it.

    @classmethod
    def at(cls, node: nodes.Element) -> "Use":
        around = list(_ancestors(node))
        conditions = tuple(each["expr"] for each in around if isinstance(each, addnodes.only))
        return cls(Request.on(node), conditions, any(isinstance(each, _TITLES) for each in around))

    def applies(self, tags: Tags) -> bool:
        with suppress(Exception):  # Sphinx warns of a bad expression, and keeps the content.
            return all(map(tags.eval_condition, self.conditions))
        return True


def placeholders(tree: nodes.Node) -> list[nodes.Element]:
    return [
        node
        for node in tree.findall(nodes.Element)
        if _ATTRIBUTE in node.attributes
        and not any(isinstance(each, nodes.substitution_definition) for each in _ancestors(node))
    ]


def detach(node: nodes.Element) -> None:
    del node[_ATTRIBUTE]


def by_document(env: BuildEnvironment) -> dict[str, list[Use]]:
    uses: dict[str, list[Use]] = vars(env).setdefault("benchparity_uses", {})
    return uses


def collect(app: Sphinx, doctree: nodes.document) -> None:
    if uses := [Use.at(node) for node in placeholders(doctree)]:
        by_document(app.env)[app.env.docname] = uses


def purge(_: Sphinx, env: BuildEnvironment, docname: str) -> None:
    by_document(env).pop(docname, None)


def merge(_: Sphinx, env: BuildEnvironment, read: Iterable[str], other: BuildEnvironment) -> None:
    theirs = by_document(other)
    by_document(env).update({name: theirs[name] for name in read if name in theirs})


def _ancestors(node: nodes.Element) -> Iterator[nodes.Element]:
    while node.parent is not None:
        node = node.parent
        yield node
