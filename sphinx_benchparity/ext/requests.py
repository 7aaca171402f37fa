"""The results that pages request. Doctrees store only the request, never the result."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal

import msgspec
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

from ..project.options import Options

_ATTRIBUTE = "benchparity"
_CONDITIONAL = ("only", "ifconfig")
_TITLES = (nodes.title, nodes.caption, nodes.rubric)


class Request(msgspec.Struct, frozen=True):
    kind: Literal["directive", "number", "claim"]
    target: str
    docname: str  # Under singlehtml and latex, the environment names only the root document.
    location: str
    text: str = ""  # A claim's wording, or a directive's code.
    options: tuple[tuple[str, str], ...] = ()
    code_offset: int = 0  # How many lines below the directive its code starts.

    @property
    def has_code(self) -> bool:
        """Return whether a directive holds code. Text starting with ":" is a misplaced option."""
        return self.kind == "directive" and self.text.lstrip()[:1] not in ("", ":")

    @property
    def parts(self) -> tuple[str, ...]:
        return Options(self.target, self.options).listed("show")

    @property
    def asked(self) -> Options:
        """Return the options for the views, without "source" if the directive shows its code."""
        given = {name: value for name, value in self.options if name != "keys"}
        if self.has_code and (others := [part for part in self.parts if part != "source"]):
            given["show"] = ", ".join(others)
        return Options(self.target, tuple(given.items()))

    def attach(self, node: nodes.Element) -> None:
        node[_ATTRIBUTE] = msgspec.json.encode(self).decode()

    @classmethod
    def on(cls, node: nodes.Element) -> "Request":
        return msgspec.json.decode(node[_ATTRIBUTE], type=cls)


class PageConditions:
    """Decides what `only` and `ifconfig` will keep, which Sphinx does only after we measure."""

    def __init__(self, app: Sphinx) -> None:
        self._builder, self._config = app.builder, app.config

    def hold(self, directive: str, expression: str) -> bool:
        with suppress(Exception):  # Sphinx warns of a bad expression.
            if directive == "only":
                return self._builder.tags.eval_condition(expression)
            return bool(eval(expression, self._settings))  # As sphinx.ext.ifconfig does.
        # On an error, Sphinx keeps an only's content and drops an ifconfig's.
        return directive == "only"

    @cached_property
    def _settings(self) -> dict[str, Any]:
        values = {setting.name: setting.value for setting in self._config}
        return values | vars(self._config) | {"builder": self._builder.name}


class Use(msgspec.Struct, frozen=True):
    request: Request
    conditions: tuple[tuple[str, str], ...]  # Each `only` or `ifconfig` around it, with its text.
    in_title: bool  # If so, other pages may quote it.

    @classmethod
    def at(cls, node: nodes.Element) -> "Use":
        around = list(_ancestors(node))
        conditions = tuple((e.tagname, e["expr"]) for e in around if e.tagname in _CONDITIONAL)
        return cls(Request.on(node), conditions, any(isinstance(e, _TITLES) for e in around))

    def applies(self, conditions: PageConditions) -> bool:
        return all(conditions.hold(*condition) for condition in self.conditions)


def placeholders(tree: nodes.Node) -> list[nodes.Element]:
    return [
        node
        for node in tree.findall(nodes.Element)
        if _ATTRIBUTE in node.attributes
        and not any(isinstance(above, nodes.substitution_definition) for above in _ancestors(node))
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
    other_uses = by_document(other)
    by_document(env).update({name: other_uses[name] for name in read if name in other_uses})


def _ancestors(node: nodes.Element) -> Iterator[nodes.Element]:
    while node.parent is not None:
        node = node.parent
        yield node
