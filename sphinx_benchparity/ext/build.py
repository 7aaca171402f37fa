"""One build: measure, warn, and tell Sphinx which pages no longer match their results.

This happens in `env-updated`, which runs on every build, once, after any parallel reading.
"""

import gc
import hashlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from weakref import WeakKeyDictionary

import msgspec
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

from .. import __version__
from ..freshness.digests import of_data
from ..model.errors import Problem, UserError
from ..worker.signatures import signature
from . import measuring, mocks, requests
from .assets import Assets
from .filling import ContentMaker
from .opening import open_project
from .requests import PageConditions, Request, Use

_NOT_PUBLISHING = ("gettext", "linkcheck", "dummy")

CURRENT: "WeakKeyDictionary[BuildEnvironment, Build]" = WeakKeyDictionary()


class Page(msgspec.Struct):
    digest: str
    warnings: list[tuple[Problem, str]]  # Each with its location, so that later builds repeat it.
    files: set[str] = msgspec.field(default_factory=set)  # Plots and downloads.


class Build:
    """Tracks which results each page was written with, in one file per output folder.

    Sphinx's own tracking uses file times, and is shared by all builders of a doctree folder.
    """

    def __init__(self, app: Sphinx, content: ContentMaker, mocked: dict[str, ModuleType]) -> None:
        folder = Path(app.doctreedir) / "benchparity"
        self.conditions = PageConditions(app)
        self._silenced = measuring.silenced_warnings(app.config)
        self.content = content
        self.mocked = mocked  # To be put back when the build ends.
        self.assets = Assets(app, folder)
        output = f"{app.builder.name} {Path(app.outdir)}".encode(errors="replace")
        self._file = folder / f"{hashlib.sha256(output).hexdigest()[:16]}.json"
        self._written: dict[str, Page] = {}  # The pages as they are in the output folder.
        with suppress(OSError, msgspec.MsgspecError):  # Then every page is written again.
            self._written = msgspec.json.decode(self._file.read_bytes(), type=dict[str, Page])
        self._pages: dict[str, Page] = {}  # The pages as they should be.
        self.requoted: set[str] = set()  # Pages with a changed title, which any other may quote.
        self.resolved: set[str] = set()

    def review(self, pages: dict[str, list[Use]]) -> set[str]:
        """Emit every warning, and return the pages that must be written again."""
        written = self._written
        release = __version__, signature(__file__)  # An install from git keeps its version number.
        for docname, uses in pages.items():
            basis = [(use, self.content.basis(use.request)) for use in uses]
            digest = of_data([release, self.assets.basis, basis])
            if docname in written and written[docname].digest == digest:
                self._pages[docname] = written[docname]
            else:
                self._pages[docname] = Page(digest, self._warnings(uses))
            for problem, location in self._pages[docname].warnings:
                if problem.subtype not in self._silenced:
                    measuring.warn(problem, location)
        # Saved now, so that after a build that dies halfway, the changed pages are written again.
        intact = {name: page for name, page in self._pages.items() if written.get(name) is page}
        self._written = intact
        self._save()
        self.assets.prune(keep={file for page in intact.values() for file in page.files})
        return pages.keys() - intact.keys()

    def wrote(self, request: Request, files: set[str], problems: list[Problem]) -> None:
        """Note the files that a request put on its page, and warn of problems from drawing."""
        if page := self._pages.get(request.docname):
            page.files |= files
            for warning in ((problem, request.location) for problem in problems):
                if warning not in page.warnings:
                    page.warnings.append(warning)
                    measuring.warn(*warning)
            self._written[request.docname] = page

    def finish(self, docnames: set[str]) -> None:
        if not docnames <= self.resolved:  # A partial build may leave quotes of an old title.
            for docname in self.requoted:
                self._written.pop(docname, None)
        self._save()

    def _save(self) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self._file.write_bytes(msgspec.json.encode(self._written))

    def _warnings(self, uses: list[Use]) -> list[tuple[Problem, str]]:
        """Collect a page's warnings: once for a stale result, and at each place for a mistake."""
        found: dict[object, tuple[Problem, str]] = {}
        for request in (use.request for use in uses):
            for problem in self.content.problems(request):
                is_per_location = problem.subtype in ("usage", "claim")
                key = (problem, request.location) if is_per_location else problem
                found.setdefault(key, (problem, request.location))
        return list(found.values())


@contextmanager
def _fewer_collections() -> Iterator[None]:
    """Run the garbage collector less often, as reading records would make it scan Sphinx's heap."""
    usual = gc.get_threshold()
    gc.set_threshold(100 * usual[0])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@_fewer_collections()
def prepare(app: Sphinx, env: BuildEnvironment) -> list[str]:
    CURRENT.pop(env, None)
    if app.builder.name in _NOT_PUBLISHING:
        return []
    mode, conditions = measuring.mode(app.config), PageConditions(app)
    pages = {
        docname: applying
        for docname, uses in sorted(requests.by_document(env).items())
        if (applying := [use for use in uses if use.applies(conditions)])
    }
    if not pages and mode != "refresh":
        if mode == "auto":
            with suppress(UserError):  # A directive with code may be hidden, or just deleted.
                open_project(app, may_write=True)
        return []
    mocked = mocks.set_aside()
    asked = [use.request for uses in pages.values() for use in uses]
    build = CURRENT[env] = Build(app, _measured(app, mode, asked, mocked), mocked)
    outdated = build.review(pages)
    quoted = {docname for docname, uses in pages.items() if any(use.in_title for use in uses)}
    for docname in quoted:
        from . import titles

        titles.fill(env, docname, build.content)
    build.requoted = quoted & outdated
    return sorted(env.found_docs if build.requoted else outdated)


def finish(app: Sphinx, error: Exception | None) -> None:
    if build := CURRENT.pop(app.env, None):
        sys.modules.update(build.mocked)
        if not error:
            build.finish(app.env.found_docs)


def _measured(
    app: Sphinx, mode: str, asked: list[Request], mocked: dict[str, ModuleType]
) -> ContentMaker:
    """Open the project, and measure what the mode allows."""
    may_measure = mode in ("auto", "refresh")
    try:
        mocks.check_replaceable(mocked)
        content = open_project(app, may_write=may_measure)
    except UserError as error:
        if not asked:
            measuring.warn(Problem("usage", str(error)))
        return ContentMaker(error, {})
    if may_measure and app.builder.format:
        measuring.measure(content, mode, asked)
    return content
