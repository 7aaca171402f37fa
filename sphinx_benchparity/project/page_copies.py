"""Keep up to date the stored copies of benchmark code that is written in documentation pages.

A Sphinx build copies each directive's code to a file that workers can import. This module writes
those files, and detects when a page has been edited since its code was copied.
"""

import re
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from ..declaration import loading, page_code
from ..declaration.keys import Benchmark, Declaration
from ..declaration.page_code import Declared, PageCode
from ..freshness import digests
from ..freshness.checkout import project_root
from ..freshness.tokens import statements
from ..model.errors import UserError
from ..model.files import shown
from ..store import records

# A directive's body ends with its fence in MyST, and with its indentation in reStructuredText.
_DIRECTIVE = r"""(?mx) ^(?P<indent>[ \t]*)
    (?: \.\.\ +benchmark-parity:: | (?P<fence>[`~:]{3,})\{benchmark-parity\} )\ +(?P<name>\S+)\ *\n
    (?P<body> (?(fence) (?s:.*?) (?=^\ *(?P=fence)) | (?: [ \t]*\n | (?P=indent)[ \t].*\n )* ) )"""
_DISPLAY_OPTION = r"(?m)^\s*:(?!keys:)[\w-]+:.*"


def update(declared: Declared, in_pages: list[PageCode], may_write: bool) -> dict[str, UserError]:
    """Add the benchmarks that are written in pages to the declaration.

    With `may_write`, also update the stored copies of their code. Return the error of each
    benchmark that could not be added, by name.
    """
    declaration, benchmarks, mistakes = declared.declaration, declared.declaration.benchmarks, {}
    copies = page_code.read_all(declaration.results)
    for name in sorted({*copies, *(source.name for source in in_pages)}):
        try:
            if sources := [source for source in in_pages if source.name == name]:
                benchmarks[name] = _from_page(declared, sources, copies.get(name), may_write)
            elif copies[name].deleted:
                continue
            elif _excerpt(copies[name], declaration):  # This build leaves out its page.
                benchmarks[name] = declared.benchmark_of(copies[name])
            elif may_write:
                _write(declaration.results, structs.replace(copies[name], deleted=True))
        except UserError as error:
            mistakes[name] = error
    return mistakes


def load_declaration(
    config: str | Path | None, start: Path, may_be_empty: bool = False
) -> Declaration:
    """Load the declaration `config` or, if that is None, the nearest one at or above `start`.

    This is for use outside Sphinx. A benchmark that is written in a page is marked as `unbuilt` if
    its directive has been edited since a build last copied the code.
    """
    declaration = loading.load(start / config if config else loading.find(start), may_be_empty)
    for name, copy in page_code.read_all(declaration.results).items():
        has_page = _file_of(copy, declaration).parent.is_dir()  # A clone lacks a gallery's pages.
        if has_page and not copy.deleted and _excerpt(copy, declaration) != copy.excerpt:
            declaration.benchmarks[name] = replace(declaration.benchmarks[name], unbuilt=True)
    return declaration


def _from_page(
    declared: Declared, sources: list[PageCode], copy: PageCode | None, may_write: bool
) -> Benchmark:
    source, results = sources[0], declared.declaration.results
    for rival in (other for other in sources if other.checksum != source.checksum):
        raise UserError(
            f"{source.page}:{source.line} and {rival.page}:{rival.line} give this name to "
            "different code or keys. Rename one."
        )
    benchmark = declared.benchmark_of(source)
    if not may_write:
        return replace(benchmark, unbuilt=not copy or _meaning(copy) != _meaning(source))
    excerpt = _excerpt(source, declared.declaration)
    source = structs.replace(source, written=source.checksum, excerpt=excerpt)
    if copy != source:  # Writing the same again could start another build.
        if copy and copy.checksum not in (copy.written, source.checksum):
            path = shown(page_code.path_of(results, source.name))
            raise UserError(f"{path} was edited by hand. Move the edit to the page, and delete it.")
        _write(results, source)
    return benchmark


def _write(results: Path, source: PageCode) -> None:
    records.write_text(results, page_code.path_of(results, source.name), source.as_module())


def _meaning(source: PageCode) -> object:
    """Return a value for comparing two versions of a page's benchmark code and its :keys: option.

    The value ignores comments and formatting.
    """
    return source.deleted, list(statements(f"{source.keys}\n{source.code}"))


def _file_of(source: PageCode, declaration: Declaration) -> Path:
    return project_root(declaration.folder) / source.page.partition(":docstring of ")[0]


def _excerpt(source: PageCode, declaration: Declaration) -> str:
    """Find the benchmark's directive in the page's source file, and hash its code and its :keys:.

    Return "" if the directive is not found. The hash lets a command notice an edit without Sphinx.
    """
    file = _file_of(source, declaration)
    text = file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
    directives = re.finditer(_DIRECTIVE, f"{text}\n")
    bodies = [d["body"] for d in directives if d["name"] == source.name and "def " in d["body"]]
    tokens = [list(statements(re.sub(_DISPLAY_OPTION, "", body))) for body in bodies]
    return digests.of_data(tokens) if tokens else ""
