"""Measure and warn during a Sphinx build, and tell Sphinx which pages show outdated results.

This happens in the event `env-updated`, which fires once in every build, after any parallel
reading. The module `rendering` is imported only when a page needs it, so that a build with no
changes avoids the slow import of the `views` package.
"""

import gc
import hashlib
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.transforms.post_transforms import SphinxPostTransform

from .. import __version__
from ..freshness.digests import of_data
from ..model.errors import Problem, UserError
from ..worker.signatures import signature
from . import measuring, requests
from .content import open_project
from .requests import PageConditions, Request, Use

_NOT_PUBLISHING = ("gettext", "linkcheck", "dummy")
_SILENT_IN_A_PREVIEW = ("stale", "missing", "claim")  # Only measuring would fix these.
_OUR_FILES = "benchparity-" + "[0-9a-f]" * 16 + "*"  # Matches each `name_for`.

_CURRENT: "WeakKeyDictionary[BuildEnvironment, Build]" = WeakKeyDictionary()


def name_for(content: bytes) -> str:
    """Return a name made from a hash of `content`, for a plot's file or a download's folder."""
    return f"benchparity-{hashlib.sha256(content).hexdigest()[:16]}"


class Page(msgspec.Struct):
    digest: str
    warnings: list[tuple[Problem, str]]  # Each with its location, so that later builds repeat it.
    files: set[str] = msgspec.field(default_factory=set)  # Plots and downloads.


class Build:
    """Holds the state of one Sphinx build, and decides which pages must be written again.

    It stores a hash of the results that each page was written with, in one file per output folder.
    Sphinx's own test for outdated pages would not do, since that uses file times, and is shared by
    all builders that use the same doctree folder.
    """

    def __init__(self, app: Sphinx, mode: str, asked: list[Request]) -> None:
        self.app, self.conditions, self._mode = app, PageConditions(app), mode
        self.mocks = measuring.set_mocks_aside()  # To be put back when the build ends.
        self.content = measuring.open_and_measure(app, mode, asked, self.mocks)
        folder = Path(app.doctreedir) / "benchparity"
        self.images = folder / f"{app.builder.name}-images"  # Sphinx copies them from here.
        output = f"{app.builder.name} {Path(app.outdir)}".encode(errors="replace")
        self._file = folder / f"{hashlib.sha256(output).hexdigest()[:16]}.json"
        self._written: dict[str, Page] = {}  # The pages as they are in the output folder.
        with suppress(OSError, msgspec.MsgspecError):  # Then every page is written again.
            self._written = msgspec.json.decode(self._file.read_bytes(), type=dict[str, Page])
        self._pages: dict[str, Page] = {}  # The pages as they should be.
        self.plots_drawn: Counter[str] = Counter()  # By page.
        self.requoted: set[str] = set()  # Outdated pages with a role in a title or caption.
        self.resolved: set[str] = set()

    def review(self, pages: dict[str, list[Use]]) -> set[str]:
        """Emit every warning, and return the pages that must be written again."""
        release = __version__, signature(__file__)  # An install from git keeps its version number.
        # Sphinx does not notice an edit to a function in conf.py, like one that changes figures.
        edits_figures = self.app.events.listeners.get("benchparity-figure")
        conf = signature(Path(self.app.confdir, "conf.py")) if edits_figures else None
        intact = {}
        for docname, uses in pages.items():
            basis = [(use, self.content.basis(use.request)) for use in uses]
            digest = of_data([release, conf, basis])
            if (page := self._written.get(docname)) and page.digest == digest:
                intact[docname] = page
            self._pages[docname] = intact.get(docname) or Page(digest, self._warnings(uses))
            for problem, location in self._pages[docname].warnings:
                if self._mode != "preview" or problem.subtype not in _SILENT_IN_A_PREVIEW:
                    measuring.warn(problem, location)
        # Saved now, so that after a build that dies halfway, the changed pages are written again.
        self._written = intact
        self._save()
        self._prune(keep={file for page in intact.values() for file in page.files})
        return pages.keys() - intact.keys()

    def wrote(self, request: Request, files: set[str], problems: list[Problem]) -> None:
        """Remember that a request's page was written, and which plot and download `files` it uses.

        Also warn of the `problems` that were found while drawing its plots.
        """
        if page := self._pages.get(request.docname):
            page.files |= files
            for warning in ((problem, request.location) for problem in problems):
                if warning not in page.warnings:
                    page.warnings.append(warning)
                    measuring.warn(*warning)
            self._written[request.docname] = page

    def finish(self) -> None:
        # A partial build may leave quotes of an old title.
        if not self.app.env.found_docs <= self.resolved:
            for docname in self.requoted:
                self._written.pop(docname, None)
        self._save()

    def _save(self) -> None:
        write_file(self._file, msgspec.json.encode(self._written))

    def _prune(self, keep: set[str]) -> None:
        """Delete this extension's plots and downloads, except those whose names are in `keep`.

        Sphinx never deletes a file that it has copied to the output folder, so they would pile up.
        """
        output = Path(self.app.builder.outdir)
        for folder in (self.images, output, output / "_images", output / "_downloads"):
            for path in folder.glob(_OUR_FILES):
                if path.name not in keep:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()

    def _warnings(self, uses: list[Use]) -> list[tuple[Problem, str]]:
        """Return a page's warnings, each with its location.

        A usage mistake or an unsupported claim is reported at every place where it occurs. Any
        other problem, like a stale result, is reported once per page.
        """
        found: dict[object, tuple[Problem, str]] = {}
        for request in (use.request for use in uses):
            for problem in self.content.problems(request):
                is_per_location = problem.subtype in ("usage", "claim")
                key = (problem, request.location) if is_per_location else problem
                found.setdefault(key, (problem, request.location))
        return list(found.values())


def write_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@contextmanager
def _fewer_collections() -> Iterator[None]:
    """Make the garbage collector run less often, until the wrapped code ends.

    Reading records creates many objects, which would trigger slow scans of all of Sphinx's objects.
    """
    usual = gc.get_threshold()
    gc.set_threshold(100 * usual[0])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@_fewer_collections()
def prepare(app: Sphinx, env: BuildEnvironment) -> list[str]:
    """Measure and warn as the mode allows, and return the pages that Sphinx must write again.

    This handles `env-updated`. A page's results may have changed although its source has not.
    """
    _CURRENT.pop(env, None)
    if app.builder.name in _NOT_PUBLISHING:
        return []
    mode, conditions = measuring.mode_of(app.config), PageConditions(app)
    pages = {
        docname: kept
        for docname, uses in sorted(requests.by_document(env).items())
        if (kept := list(filter(conditions.keep, uses)))
    }
    if not pages and mode != "refresh":
        if mode == "auto":
            with suppress(UserError):  # A directive with code may be hidden, or just deleted.
                open_project(app, may_write=True)
        return []
    asked = [use.request for uses in pages.values() for use in uses]
    build = _CURRENT[env] = Build(app, mode, asked)
    outdated = build.review(pages)
    quoted = {docname for docname, uses in pages.items() if any(use.in_title for use in uses)}
    for docname in quoted:
        from .rendering import fill_titles

        fill_titles(env, docname, build.content)
    build.requoted = quoted & outdated
    return sorted(env.found_docs if build.requoted else outdated)


class FillIn(SphinxPostTransform):
    """Replaces placeholders with results, just before a page is written."""

    default_priority = 5  # Before references are resolved and images converted.

    def run(self, **_: Any) -> None:
        if not (build := _CURRENT.get(self.env)):
            return
        build.resolved.add(self.env.docname)
        pages: dict[str, list[tuple[nodes.Element, Request]]] = {}  # A doctree may hold several.
        for node in requests.placeholders(self.document):
            if build.conditions.keep(use := Use.at(node)):
                del node[requests.ATTRIBUTE]
                pages.setdefault(use.request.docname, []).append((node, use.request))
        for placeholders in pages.values():
            from .rendering import fill_page

            fill_page(placeholders, build)


def finish(app: Sphinx, error: Exception | None) -> None:
    if build := _CURRENT.pop(app.env, None):
        sys.modules.update(build.mocks)
        if not error:
            build.finish()
