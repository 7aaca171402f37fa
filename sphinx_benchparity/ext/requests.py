"""Define the directive and the roles. Each puts a placeholder with a `Request` in the doctree.

They check nothing while Sphinx reads a page. An incremental build does not read an unchanged page
again, so it would not repeat their warnings. Results are filled in only when a page is written, so
a stored doctree never holds any.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal

import msgspec
from docutils import nodes
from docutils.parsers.rst.directives import unchanged
from docutils.parsers.rst.states import RSTState
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.docutils import ReferenceRole, SphinxDirective, SphinxRole

from ..project.options import OPTIONS, Options

ATTRIBUTE = "benchparity"  # A placeholder holds its request under this name.
_CONDITIONAL = ("only", "ifconfig")
_TITLES = (nodes.title, nodes.caption, nodes.rubric)
_ANY_OPTION = defaultdict[str, Any](lambda: unchanged, dict.fromkeys((*OPTIONS, "keys"), unchanged))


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
        """Return whether this request is from a directive whose body holds code.

        A body that starts with ":" is taken for a misplaced option, and not for code.
        """
        return self.kind == "directive" and self.text.lstrip()[:1] not in ("", ":")

    @property
    def parts(self) -> tuple[str, ...]:
        return Options(self.target, self.options).listed("show")

    @property
    def asked(self) -> Options:
        """Return the options that say what to show, which are all the options except :keys:.

        If the directive holds code, that code is displayed separately. So "source" is removed from
        :show:, unless it is the only part listed.
        """
        given = {name: value for name, value in self.options if name != "keys"}
        if self.has_code and (others := [part for part in self.parts if part != "source"]):
            given["show"] = ", ".join(others)
        return Options(self.target, tuple(given.items()))

    def attached_to(self, node: nodes.Element) -> nodes.Element:
        """Store this request in an attribute of `node`, and return the node as a placeholder.

        A standard node is used, since a custom node class would break a title that holds a role.
        """
        node[ATTRIBUTE] = msgspec.json.encode(self).decode()
        return node

    @classmethod
    def on(cls, node: nodes.Element) -> "Request":
        return msgspec.json.decode(node[ATTRIBUTE], type=cls)


class BenchmarkParity(SphinxDirective):
    optional_arguments = 1
    final_argument_whitespace = True
    has_content = True
    option_spec = _ANY_OPTION

    def run(self) -> list[nodes.Node]:
        request = Request(
            "directive",
            " ".join(self.arguments),
            self.env.docname,
            self.get_location(),
            "\n".join(self.content).rstrip(),
            tuple((name, str(value or "")) for name, value in self.options.items()),
            # docutils counts from the start of its input, and MyST from the directive.
            self.content_offset + 1 - (self.lineno if isinstance(self.state, RSTState) else 0),
        )
        shell = request.attached_to(self._shell(request))
        self.set_source_info(shell)
        if self.options.get("name"):
            self.add_name(shell)
        return [shell]

    def _shell(self, request: Request) -> nodes.Element:
        """Return the directive's placeholder node: a figure or table if it has a caption.

        With no caption, it is a plain container. Sphinx numbers figures and tables before results
        are known, so the choice depends only on the directive's options.
        """
        if not (text := self.options.get("caption")):
            return nodes.container()
        content, _ = self.state.inline_text(text, self.lineno)
        is_figure = not {"plot", "history"}.isdisjoint(request.asked.parts())
        caption = (nodes.caption if is_figure else nodes.title)(text, "", *content)
        self.set_source_info(caption)
        return nodes.figure("", caption) if is_figure else nodes.table("", caption)


class ParityRole(SphinxRole):
    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        request = Request("number", self.text, self.env.docname, self.get_location())
        return [request.attached_to(nodes.inline(self.text, self.text))], []


class ParityClaim(ReferenceRole):
    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        text = self.title if self.has_explicit_title else ""
        request = Request("claim", self.target, self.env.docname, self.get_location(), text)
        return [request.attached_to(nodes.inline(self.title, self.title))], []


class Use(msgspec.Struct, frozen=True):
    """One occurrence of a directive or role in a page.

    It holds the `Request`, the `only` and `ifconfig` conditions around it, and whether it is in a
    title.
    """

    request: Request
    conditions: tuple[tuple[str, str], ...]  # Each `only` or `ifconfig` around it, with its text.
    in_title: bool  # If so, other pages may quote it.

    @classmethod
    def at(cls, node: nodes.Element) -> "Use":
        around = list(_ancestors(node))
        conditions = tuple((e.tagname, e["expr"]) for e in around if e.tagname in _CONDITIONAL)
        return cls(Request.on(node), conditions, any(isinstance(e, _TITLES) for e in around))


class PageConditions:
    """Predicts whether content inside an `only` or `ifconfig` directive will stay in its page.

    Sphinx evaluates those directives only after this extension has decided what to measure.
    """

    def __init__(self, app: Sphinx) -> None:
        self._builder, self._config = app.builder, app.config

    def keep(self, use: Use) -> bool:
        return all(self._holds(*condition) for condition in use.conditions)

    def _holds(self, directive: str, expression: str) -> bool:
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


def placeholders(tree: nodes.Node) -> list[nodes.Element]:
    return [
        node
        for node in tree.findall(nodes.Element)
        if ATTRIBUTE in node.attributes
        and not any(isinstance(above, nodes.substitution_definition) for above in _ancestors(node))
    ]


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
