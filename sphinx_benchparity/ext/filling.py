"""Make the page content for each directive and role, and collect the problems to warn about.

The views are slow to import, and a build with no change needs none of them.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from ..declaration.keys import Benchmark
from ..model.errors import Problem, UserError
from ..model.masking import masked
from ..model.secrets import without_secrets
from ..project import Project
from ..results.query import words
from .requests import Request

if TYPE_CHECKING:
    from ..views.document import Block
    from ..views.prose import Phrase

_NAMES = {"directive": "benchmark-parity", "number": "parity", "claim": "parity-claim"}


class Section(NamedTuple):
    blocks: list[Block]
    problems: list[Problem]


class ContentMaker:
    """Makes the content of each request. If the declaration is broken, all show that error."""

    def __init__(self, project: Project | UserError, mistakes: dict[str, UserError]) -> None:
        self._opened = project
        self._mistakes = mistakes  # By name, why a page's code makes no benchmark.
        self.section = cache(self._section)
        self.phrase = cache(self._phrase)

    @property
    def project(self) -> Project:
        if isinstance(self._opened, UserError):
            raise self._opened
        return self._opened

    def problems(self, request: Request) -> list[Problem]:
        return (self.section if request.kind == "directive" else self.phrase)(request).problems

    def benchmarks(self, request: Request) -> list[Benchmark]:
        """Return the benchmarks that a request names, or none if the request is invalid."""
        names = words(request.target)[: None if request.kind == "directive" else 1]
        with suppress(UserError):
            return self.project.declaration.select(names) if names else []
        return []

    def basis(self, request: Request) -> object:
        """Return everything that a request's content depends on, without computing statistics."""
        with_source = "source" in request.asked.listed("show")
        with_history = "history" in request.asked.listed("show")
        try:
            self._check_code(request)
            declared = self.project.declaration_digest
            named = self.benchmarks(request)
            return declared, [self.project.basis(b, with_source, with_history) for b in named]
        except UserError as error:
            return str(error)

    def _section(self, request: Request) -> Section:
        from ..model.text import sentence
        from ..project.showing import section
        from ..views.document import Notice

        try:
            _check(request)
            self._check_code(request)
            blocks, problems = section(self.project, request.asked)
            return Section(_below_code(request, blocks) if request.has_code else blocks, problems)
        except UserError as error:
            notice = Notice("This benchmark cannot be shown", [[sentence(masked(str(error)))]])
            return Section([notice], [self._usage(request, error)])

    def _phrase(self, request: Request) -> Phrase:
        from ..views import prose

        try:
            if request.kind == "claim":
                return prose.claim(request.text, request.target, self.project.report)
            return prose.number(request.target, self.project.report)
        except UserError as error:
            flaw = "not supported by the measurements" if request.text else "not measured"
            return prose.Phrase(request.text or "?", flaw, [self._usage(request, error)])

    def _check_code(self, request: Request) -> None:
        if request.has_code and request.target in self._mistakes:
            raise self._mistakes[request.target]

    def _usage(self, request: Request, error: UserError) -> Problem:
        if error is self._opened:
            return Problem("usage", str(error))
        target = " ".join(request.target.split())
        return Problem("usage", f"{_NAMES[request.kind]} {target!r}: {error}")


def _check(directive: Request) -> None:
    if not directive.target:
        raise UserError("name a benchmark, as in '.. benchmark-parity:: mnist'.")
    if directive.text and not directive.has_code:
        raise UserError("put options right under the directive, with no empty line.")
    if "keys" in dict(directive.options) and not directive.has_code:
        raise UserError(":keys: is for a directive that holds code. Add that after an empty line.")


def _below_code(directive: Request, blocks: list[Block]) -> list[Block]:
    """Put the directive's own code above its result, unless `:show:` leaves that out."""
    from ..views.document import CodeBlock, Notice

    if directive.parts and "source" not in directive.parts:
        return blocks
    if directive.parts == ("source",):  # The views have listed the code too.
        blocks = [block for block in blocks if isinstance(block, Notice)]
    return [CodeBlock(without_secrets(directive.text.lstrip("\n")), "python"), *blocks]
