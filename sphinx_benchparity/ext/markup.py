"""The directive and the roles. They leave placeholders, and check nothing.

A warning given while reading would vanish from the next incremental build.
"""

from collections.abc import Callable
from typing import Any

from docutils import nodes
from docutils.parsers.rst import directives
from docutils.parsers.rst.states import RSTState
from sphinx.util.docutils import ReferenceRole, SphinxDirective, SphinxRole

from ..project.options import OPTIONS
from .requests import Request

RoleResult = tuple[list[nodes.Node], list[nodes.system_message]]


class _AnyOption(dict[str, Callable[[str], Any]]):
    def __missing__(self, _: str) -> Callable[[str], str]:
        return directives.unchanged


class BenchmarkParity(SphinxDirective):
    optional_arguments = 1
    final_argument_whitespace = True
    has_content = True
    option_spec = _AnyOption(dict.fromkeys((*OPTIONS, "keys"), directives.unchanged))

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
        shell = self._shell(request)
        request.attach(shell)
        self.set_source_info(shell)
        if self.options.get("name"):
            self.add_name(shell)
        return [shell]

    def _shell(self, request: Request) -> nodes.Element:
        """Return the node for the result: a figure or table if captioned, or else a container.

        Figures and tables are numbered before results are known, so the options alone decide.
        """
        if not (text := self.options.get("caption")):
            return nodes.container()
        content, _ = self.state.inline_text(text, self.lineno)
        is_figure = request.asked.shows_a_figure()
        caption = (nodes.caption if is_figure else nodes.title)(text, "", *content)
        self.set_source_info(caption)
        return nodes.figure("", caption) if is_figure else nodes.table("", caption)


class ParityRole(SphinxRole):
    def run(self) -> RoleResult:
        request = Request("number", self.text, self.env.docname, self.get_location())
        return _placeholder(request, self.text)


class ParityClaim(ReferenceRole):
    def run(self) -> RoleResult:
        text = self.title if self.has_explicit_title else ""
        request = Request("claim", self.target, self.env.docname, self.get_location(), text)
        return _placeholder(request, self.title)


def _placeholder(request: Request, text: str) -> RoleResult:
    node = nodes.inline(text, text)  # A node class of our own would break titles.
    request.attach(node)
    return [node], []
