"""`benchparity sync`: results in a README, or in any other Markdown file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..model.errors import UserError
from ..model.files import shown
from .arguments import Config, open_project
from .output import say

if TYPE_CHECKING:
    from ..sync.markdown_file import Document

_README = Path("README.md")
_NO_MARKER = "found no marker outside code. Add one like <!-- benchmark-parity: NAME -->"

Files = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[FILE]...", help="Markdown files. By default, README.md.", show_default=False
    ),
]
Check = Annotated[
    bool,
    typer.Option("--check", help="Write nothing. Fail if a marked part or its result is stale."),
]


def sync(
    context: typer.Context, files: Files = None, check: Check = False, config: Config = None
) -> None:
    """Rewrite the marked parts of Markdown files, and their plots."""
    from ..sync.markdown_file import Document

    if not files and not _README.exists():
        raise UserError("there is no README.md here. Go to its folder, or name a Markdown file.")
    project = open_project(context)
    documents = [Document(path, project) for path in dict.fromkeys(files or [_README])]
    if not check and not any(document.parts for document in documents):
        say(f"warning: {_NO_MARKER}.")
    for document in documents:
        for line in document.misplaced_lines:
            say(
                f"warning: {shown(document.path)}:{line}: a line that begins with a marker is "
                "HTML, and breaks its paragraph. Put a word before the marker."
            )
    if check:
        passed = list(map(_check, documents))
        raise typer.Exit(0 if all(passed) else 1)
    for document in documents:
        _write(document)


def _write(document: "Document") -> None:
    document.write()
    for problem, line in document.problems.items():
        say(f"warning: {shown(document.path)}:{line}: {problem.message}")
    if document.outdated_lines:
        say(f"Wrote {shown(document.path)}")
    for path in document.outdated_plots:
        say(f"Wrote {shown(path)}")
    for path in document.unused_plots:
        say(f"Deleted {shown(path)}")


def _check(document: "Document") -> bool:
    name = shown(document.path)
    errors = [] if document.parts else [f"{name}: {_NO_MARKER}, or leave this file out."]
    for problem, line in document.problems.items():
        if problem.subtype == "budget":  # The file is accurate, and `check` enforces budgets.
            say(f"warning: {name}:{line}: {problem.message}")
        else:
            errors.append(f"{name}:{line}: {problem.message}")
    remedy = f"Run: benchparity sync {name}"
    errors += [f"{name}:{n}: this part is out of date. {remedy}" for n in document.outdated_lines]
    errors += [f"{shown(path)}: is out of date. {remedy}" for path in document.outdated_plots]
    errors += [f"{shown(path)}: is no longer shown. {remedy}" for path in document.unused_plots]
    for error in errors:
        say(f"error: {error}")
    return not errors
