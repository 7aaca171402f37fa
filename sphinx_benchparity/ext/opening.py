"""Open the project for a build, with the benchmarks that are written in its pages."""

import os
from pathlib import Path

from sphinx.application import Sphinx

from ..declaration import loading
from ..declaration.page_code import PageCode
from ..freshness.checkout import project_root
from ..project import Project, page_copies
from ..worker.paths import is_installed
from .filling import ContentMaker
from .requests import Request, by_document


def open_project(app: Sphinx, may_write: bool) -> ContentMaker:
    config, folder = app.config.benchparity_config, _conf_folder(app)
    pages = sorted(by_document(app.env).items())
    with_code = [use.request for _, uses in pages for use in uses if use.request.has_code]
    fallback = loading.usual_path(_folder_for_init(folder)) if with_code else None
    path = folder / config if config else loading.find(folder, fallback)
    declared = loading.read(path, may_be_absent=not config)
    root, in_pages = project_root(declared.declaration.folder), dict[str, list[PageCode]]()
    for request in with_code:
        in_pages.setdefault(request.target, []).append(_page_code(request, root))
    mistakes = page_copies.update(declared, in_pages, may_write)
    return ContentMaker(Project(declared.declaration), mistakes)


def _page_code(request: Request, root: Path) -> PageCode:
    source, _, number = request.location.rpartition(":")
    path, line = Path(source).resolve(), int(number) if number.isdigit() else 0
    # The copy is committed, so it names no folder of this machine.
    page = path.name if is_installed(str(path)) else Path(os.path.relpath(path, root)).as_posix()
    keys = " ".join(dict(request.options).get("keys", "").splitlines())
    return PageCode(request.target, page, line + request.code_offset, line, keys, request.text)


def _conf_folder(app: Sphinx) -> Path:
    """Return the folder of conf.py, or under sphinx-multiversion that of the version built.

    That extension builds a copy of each version, but with today's conf.py.
    """
    if version := getattr(app.config, "smv_current_version", ""):
        return Path(app.config.smv_metadata[version]["confdir"])
    return Path(app.confdir)


def _folder_for_init(conf_folder: Path) -> Path:
    """Return the folder in which the author of these docs would run `benchparity init`."""
    docs = conf_folder.parent if conf_folder.name == "source" else conf_folder
    return docs.parent if docs.name in ("doc", "docs") else project_root(docs / "benchmarks")
