"""Fill in the marked parts of one Markdown file, to compare with the file or to write to it."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..model.errors import Problem, UserError
from ..model.files import read_bytes, shown
from ..project import Project
from ..views.prose import Phrase
from .content import MarkerContent, Writer, in_paragraph
from .markers import LINE_END, MarkerError, Part, has_parts, is_markdown, parts_of

_MOST_BYTES = 16 * 2**20
_ONLY_INDENT_OR_BULLET = re.compile(r"[\s>]*(([-+*]|\d+[.)])\s+)?")


class Document:
    """Holds a Markdown file with its marked parts filled in.

    Only `write` changes files, so a mistake in any document can stop the command before it writes.
    """

    def __init__(self, path: Path, project: Project) -> None:
        self.path = path
        self.problems: dict[Problem, int] = {}  # Each with the first line that has it.
        self.outdated_lines: list[int] = []  # Where a marker's content would change.
        self.misplaced_lines: list[int] = []  # Where an inline marker begins its line.
        self._writer = Writer(project, path)
        self._old = _read(path)
        try:
            self.parts = parts_of(self._old)
            self._new = self._filled()
            self._check_readable()
        except MarkerError as error:
            raise UserError(f"{shown(path)}:{error.line}: {error}") from None
        self.outdated_plots = self._writer.plots.outdated()
        self.unused_plots = list(self._writer.plots.unused())

    def write(self) -> None:
        for path in self.outdated_plots:
            _write(path, self._writer.plots.draw(path))
        if self.outdated_lines:
            _write(self.path, self._new, replacing=self._old)
        for path in self.unused_plots:
            try:
                path.unlink()
            except OSError as error:
                raise _cannot_change(path, error) from None
            with suppress(OSError):  # The folder may hold other files.
                path.parent.rmdir()

    def _filled(self) -> str:
        pieces, done = [], 0
        for part, content in zip(self.parts, self._contents(), strict=True):
            line, present = part.opening.line, self._old[part.span]
            with _blaming(part):
                text = _inline(content, present) if content.inline else self._lines(content, part)
            for problem in content.problems:
                self.problems.setdefault(problem, line)
            if content.inline and _ONLY_INDENT_OR_BULLET.fullmatch(part.opening.lead):
                self.misplaced_lines.append(line)
            if text != present:
                self.outdated_lines.append(line)
            pieces += [self._old[done : part.span.start], text]
            done = part.span.stop
        return "".join([*pieces, self._old[done:]])

    def _contents(self) -> Iterator[MarkerContent]:
        paragraph, done = list[MarkerContent | Phrase](), 0
        for part in self.parts:
            if _has_empty_line(self._old[done : part.span.start]):
                yield from in_paragraph(paragraph)
                paragraph = []
            with _blaming(part):
                paragraph.append(self._writer.content(part.opening, self._old[part.span]))
            done = part.span.stop
        yield from in_paragraph(paragraph)

    def _check_readable(self) -> None:
        """Raise `MarkerError` unless the new text has as many marked parts as the old."""
        if not self.outdated_lines or has_parts(self._new, len(self.parts)):
            return
        indented = (part for part in self.parts if len(part.opening.lead.expandtabs(4)) >= 4)
        part = next((part for part in indented if part.opening.lead.isspace()), self.parts[0])
        raise MarkerError(
            part.opening.line,
            "once it is filled in, Markdown would read this part as code, or hide its closing "
            "marker. Remove the indentation before both markers.",
        )

    def _lines(self, content: MarkerContent, part: Part) -> str:
        """Format a block's lines with the opening marker's line ending and its indent or ">"."""
        lead = part.opening.lead
        if not re.fullmatch(r"[\s>]*", lead):
            raise UserError("this marker inserts whole lines. Give it a line of its own.")
        ends = LINE_END.search(self._old, part.opening.end) or LINE_END.search(self._old)
        lines = (
            lead + line if line else lead.rstrip() for line in f"\n{content.text}\n".split("\n")
        )
        return (ends[0] if ends else "\n").join(["", *lines, lead])


@contextmanager
def _blaming(part: Part) -> Iterator[None]:
    """Turn a `UserError` into a `MarkerError` at the line of this part's marker."""
    try:
        yield
    except UserError as error:
        raise MarkerError(part.opening.line, str(error)) from None


def _has_empty_line(text: str) -> bool:
    return bool(re.search(r"\n[ \t>]*\n", LINE_END.sub("\n", text)))


def _inline(content: MarkerContent, present: str) -> str:
    if _has_empty_line(present):
        raise UserError("this marker is for part of a sentence. Close it in the same paragraph.")
    return content.text


def _read(path: Path) -> str:
    """Read a Markdown file, keeping its line endings and byte-order mark to write them back."""
    content = read_bytes(path, _MOST_BYTES)
    if not is_markdown(path) and not is_markdown(path.resolve()):
        raise UserError(
            f"{shown(path)}: is not named as Markdown, and sync writes nothing else. "
            "Name a .md file. In a Sphinx page, use the directive benchmark-parity."
        )
    with suppress(UnicodeDecodeError):
        if b"\0" not in content:
            return content.decode()
    raise UserError(f"{shown(path)}: is not in UTF-8, which GitHub expects. Save it as UTF-8.")


def _write(path: Path, text: str, replacing: str | None = None) -> None:
    """Write a file atomically, so that a full disk cannot destroy the author's own text."""
    target = path.resolve()
    partial = target.with_name(f".{target.name}.partial")
    try:
        target.parent.mkdir(exist_ok=True)
        partial.write_bytes(text.encode())
        if target.exists():
            shutil.copymode(target, partial)
        if replacing is not None and target.read_bytes() != replacing.encode():
            partial.unlink()
            raise UserError(
                f"{shown(path)}: was saved while sync ran, so it is left as it is. Run sync again."
            )
        partial.replace(target)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise _cannot_change(path, error) from None


def _cannot_change(path: Path, error: OSError) -> UserError:
    return UserError(
        f"{shown(path)}: cannot be changed: {error.strerror}. Free space, or fix permissions."
    )
