"""What each request gets: content for the page, and problems to warn of.

The report layer is slow to import, and a build with no change needs none of it.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from ..model.declaration import Benchmark
from ..model.errors import Problem, UserError
from ..project import Project
from ..report.query import words
from . import options
from .requests import Request

if TYPE_CHECKING:
    from ..report.blocks import Block
    from ..report.prose import Phrase

_NAMES = {"directive": "benchmark-parity", "number": "parity", "claim": "parity-claim"}


@dataclass(frozen=True)
class Section:
    blocks: list[Block]
    problems: list[Problem] = field(default_factory=list)


class Answers:
    """A declaration that cannot be read is every request's answer."""

    def __init__(self, project: Project | UserError) -> None:
        self._opened = project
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
        """Those that it names; none if it is mistaken."""
        names = words(request.target)[: None if request.kind == "directive" else 1]
        with suppress(UserError):
            return self.project.declaration.select(names) if names else []
        return []

    def basis(self, request: Request) -> object:
        """All that the answer follows from. Quick, since it takes no statistics."""
        with_source = "source" in options.listed(request, "show")
        with_history = "history" in options.listed(request, "show")
        try:
            declared = self.project.declaration_digest
            named = self.benchmarks(request)
            return declared, [self.project.basis(each, with_source, with_history) for each in named]
        except UserError as error:
            return str(error)

    def _section(self, request: Request) -> Section:
        from ..report import page, problems
        from ..report.blocks import Notice, sentence

        try:
            options.check(request)
            report = self.project.report(options.query(request))
            blocks = page.compose(report, options.parts(request), options.plots(request))
            return Section(blocks, problems.problems(report))
        except UserError as error:
            notice = Notice("This benchmark cannot be shown", [[sentence(str(error))]])
            return Section([notice], [self._usage(request, error)])

    def _phrase(self, request: Request) -> Phrase:
        from ..report import prose

        try:
            if request.kind == "claim":
                return prose.claim(request.text, request.target, self.project.report)
            return prose.number(request.target, self.project.report)
        except UserError as error:
            flaw = "not supported by the measurements" if request.text else "not measured"
            return prose.Phrase(request.text or "?", flaw, [self._usage(request, error)])

    def _usage(self, request: Request, error: UserError) -> Problem:
        if error is self._opened:
            return Problem("usage", str(error))
        target = " ".join(request.target.split())
        return Problem("usage", f"{_NAMES[request.kind]} {target!r}: {error}")
