"""Open the project for a build, and make the content of each directive and role.

The `views` package is imported only when content is made. It is slow to import, and a build with no
changes does not need it.
"""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from sphinx.application import Sphinx

from ..declaration import loading
from ..declaration.keys import Benchmark
from ..declaration.page_code import PageCode
from ..freshness.checkout import project_root
from ..model.errors import Problem, UserError
from ..model.masking import masked
from ..model.secrets import without_secrets
from ..model.text import sentence
from ..project import Project, page_copies
from ..results.query import words
from ..worker.paths import is_installed
from .requests import Request, by_document

if TYPE_CHECKING:
    from ..views.document import Block
    from ..views.prose import Phrase

_NAMES = {"directive": "benchmark-parity", "number": "parity", "claim": "parity-claim"}


def open_project(app: Sphinx, may_write: bool) -> ContentMaker:
    """Read the declaration, and add the benchmarks that are written in the pages."""
    config, folder = app.config.benchparity_config, Path(app.confdir)
    # sphinx-multiversion builds a copy of each version, but with today's conf.py.
    if version := getattr(app.config, "smv_current_version", ""):
        folder = Path(app.config.smv_metadata[version]["confdir"])
    pages = sorted(by_document(app.env).items())
    with_code = [use.request for _, uses in pages for use in uses if use.request.has_code]
    fallback = loading.usual_path(_folder_for_init(folder)) if with_code else None
    path = folder / config if config else loading.find(folder, fallback)
    declared = loading.read(path, may_be_absent=not config)
    root = project_root(declared.declaration.folder)
    mistakes = page_copies.update(declared, [_page_code(r, root) for r in with_code], may_write)
    return ContentMaker(Project(declared.declaration), mistakes)


def _page_code(request: Request, root: Path) -> PageCode:
    source, _, number = request.location.rpartition(":")
    path, line = Path(source).resolve(), int(number) if number.isdigit() else 0
    # The copy is committed, so it names no folder of this machine.
    page = path.name if is_installed(str(path)) else Path(os.path.relpath(path, root)).as_posix()
    keys = " ".join(dict(request.options).get("keys", "").splitlines())
    return PageCode(request.target, page, line + request.code_offset, line, keys, request.text)


def _folder_for_init(conf_folder: Path) -> Path:
    """Return the folder in which the author of these docs would run `benchparity init`."""
    docs = conf_folder.parent if conf_folder.name == "source" else conf_folder
    return docs.parent if docs.name in ("doc", "docs") else project_root(docs / "benchmarks")


class ContentMaker:
    """Makes the content that each directive or role shows.

    If the declaration cannot be read, every directive and role reports that error instead.
    """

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
        if request.kind != "directive":
            return self.phrase(request).problems
        _, problems = self.section(request)
        return problems

    def benchmarks(self, request: Request) -> list[Benchmark]:
        """Return the benchmarks that a directive or role names, or [] if a name is invalid."""
        names = words(request.target)[: None if request.kind == "directive" else 1]
        with suppress(UserError):
            return self.project.declaration.select(names) if names else []
        return []

    def basis(self, request: Request) -> object:
        """Return the data on which a directive's or role's content depends, to detect changes.

        This is cheaper than making the content, since it computes no statistics.
        """
        parts = request.asked.listed("show")
        try:
            self._check_code(request)
            declared = self.project.declaration_digest
            return declared, [self.project.basis(b, parts) for b in self.benchmarks(request)]
        except UserError as error:
            return str(error)

    def _section(self, request: Request) -> tuple[list[Block], list[Problem]]:
        from ..project.showing import section
        from ..views.document import CodeBlock, Notice

        try:
            _check_form(request)
            self._check_code(request)
            blocks, problems = section(self.project, request.asked)
        except UserError as error:
            notice = Notice("This benchmark cannot be shown", [[sentence(masked(str(error)))]])
            return [notice], [self._usage(request, error)]
        if request.has_code and ("source" in request.parts or not request.parts):
            if request.parts == ("source",):  # The views have listed the code too.
                blocks = [block for block in blocks if isinstance(block, Notice)]
            blocks = [CodeBlock(without_secrets(request.text.lstrip("\n")), "python"), *blocks]
        return blocks, problems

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


def _check_form(directive: Request) -> None:
    if not directive.target:
        raise UserError("name a benchmark, as in '.. benchmark-parity:: mnist'.")
    if directive.text and not directive.has_code:
        raise UserError("put options right under the directive, with no empty line.")
    if "keys" in dict(directive.options) and not directive.has_code:
        raise UserError(":keys: is for a directive that holds code. Add that after an empty line.")
