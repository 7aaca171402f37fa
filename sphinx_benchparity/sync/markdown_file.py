"""Fill in the text between the marker comments of one Markdown file, and check or write it."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..model.errors import Problem, UserError
from ..model.files import read_bytes, shown
from ..project import Project
from ..views.prose import Phrase
from .content import Writer, in_paragraph, is_inline
from .markers import LINE_END, MarkerError, Part, has_parts, is_markdown, parts_of

NO_MARKER = "found no marker outside code. Add one like <!-- benchmark-parity: NAME -->"
_MOST_BYTES = 16 * 2**20
_ONLY_INDENT_OR_BULLET = re.compile(r"[\s>]*(([-+*]|\d+[.)])\s+)?")


class Document:
    """Holds a Markdown file's text, with current results filled in between its marker comments.

    Creating a `Document` changes no file; only `write` does. So the command can find a mistake in
    any of its documents before it writes the first.
    """

    def __init__(self, path: Path, project: Project, say: Callable[[str], None]) -> None:
        self._path, self._say, self._writer = path, say, Writer(project, path)
        self._problems: dict[Problem, int] = {}  # Each with the first line that has it.
        self._outdated_lines: list[int] = []  # Where a marker's content would change.
        self._misplaced_lines: list[int] = []  # Where an inline marker begins its line.
        self._old = _read(path)
        try:
            self.parts = parts_of(self._old)
            self._new = self._filled()
            self._check_readable()
        except MarkerError as error:
            raise UserError(f"{shown(path)}:{error.line}: {error}") from None
        self._outdated_plots = self._writer.plots.outdated()
        self._unused_plots = list(self._writer.plots.unused())

    def check(self) -> bool:
        """Print an error for each marked part, plot or result that is out of date.

        Return True if there was no error.
        """
        name = shown(self._path)
        # With a broken budget the file is still accurate, and `benchparity check` enforces it.
        self._warn([problem for problem in self._problems if problem.subtype == "budget"])
        errors = [] if self.parts else [f"{name}: {NO_MARKER}, or leave this file out."]
        errors += [
            f"{name}:{line}: {problem.message}"
            for problem, line in self._problems.items()
            if problem.subtype != "budget"
        ]
        remedy = f"Run: benchparity sync {name}"
        errors += [f"{name}:{n}: this part is out of date. {remedy}" for n in self._outdated_lines]
        errors += [f"{shown(path)}: is out of date. {remedy}" for path in self._outdated_plots]
        errors += [f"{shown(path)}: is no longer shown. {remedy}" for path in self._unused_plots]
        for error in errors:
            self._say(f"error: {error}")
        return not errors

    def write(self) -> None:
        self._warn(list(self._problems))
        for path in self._outdated_plots:
            _write(path, self._writer.plots.draw(path))
            self._say(f"Wrote {shown(path)}")
        if self._outdated_lines:
            _write(self._path, self._new, replacing=self._old)
            self._say(f"Wrote {shown(self._path)}")
        for path in self._unused_plots:
            with _changing(path):
                path.unlink()
            with suppress(OSError):  # The folder may hold other files.
                path.parent.rmdir()
            self._say(f"Deleted {shown(path)}")

    def _warn(self, problems: list[Problem]) -> None:
        """Print a warning for each of `problems`, and for each inline marker that begins a line."""
        for line in self._misplaced_lines:
            self._say(
                f"warning: {shown(self._path)}:{line}: a line that begins with a marker is "
                "HTML, and breaks its paragraph. Put a word before the marker."
            )
        for problem in problems:
            self._say(f"warning: {shown(self._path)}:{self._problems[problem]}: {problem.message}")

    def _filled(self) -> str:
        pieces, done = [], 0
        for part, content in zip(self.parts, self._contents(), strict=True):
            layout = self._in_sentence if is_inline(part.opening) else self._on_lines
            if (text := layout(content.text, part)) != self._old[part.span]:
                self._outdated_lines.append(part.opening.line)
            for problem in content.problems:
                self._problems.setdefault(problem, part.opening.line)
            pieces += [self._old[done : part.span.start], text]
            done = part.span.stop
        return "".join([*pieces, self._old[done:]])

    def _contents(self) -> Iterator[Phrase]:
        paragraph, done = list[Phrase](), 0
        for part in self.parts:
            if _has_empty_line(self._old[done : part.span.start]):
                yield from in_paragraph(paragraph)
                paragraph = []
            try:
                paragraph.append(self._writer.content(part.opening, self._old[part.span]))
            except UserError as error:
                raise MarkerError(part.opening.line, str(error)) from None
            done = part.span.stop
        yield from in_paragraph(paragraph)

    def _check_readable(self) -> None:
        """Raise `MarkerError` if filling in the text would hide markers from the next sync.

        This is detected by counting the marked parts in the new text.
        """
        if not self._outdated_lines or has_parts(self._new, len(self.parts)):
            return
        indented = (part for part in self.parts if len(part.opening.lead.expandtabs(4)) >= 4)
        part = next((part for part in indented if part.opening.lead.isspace()), self.parts[0])
        raise MarkerError(
            part.opening.line,
            "once it is filled in, Markdown would read this part as code, or hide its closing "
            "marker. Remove the indentation before both markers.",
        )

    def _in_sentence(self, text: str, part: Part) -> str:
        """Check the position of an inline marker, and return its `text` unchanged.

        Raise if the marked part spans paragraphs. If the marker begins a line, save that line's
        number for a warning.
        """
        if _has_empty_line(self._old[part.span]):
            message = "this marker is for part of a sentence. Close it in the same paragraph."
            raise MarkerError(part.opening.line, message)
        if _ONLY_INDENT_OR_BULLET.fullmatch(part.opening.lead):
            self._misplaced_lines.append(part.opening.line)
        return text

    def _on_lines(self, text: str, part: Part) -> str:
        """Return `text` laid out on lines of its own, to go between the markers of `part`.

        Each line gets the same indent or ">" prefix as the opening marker, and the same line
        ending.
        """
        lead = part.opening.lead
        if not re.fullmatch(r"[\s>]*", lead):
            message = "this marker inserts whole lines. Give it a line of its own."
            raise MarkerError(part.opening.line, message)
        ends = LINE_END.search(self._old, part.opening.end) or LINE_END.search(self._old)
        lines = (lead + line if line else lead.rstrip() for line in f"\n{text}\n".split("\n"))
        return (ends[0] if ends else "\n").join(["", *lines, lead])


def _has_empty_line(text: str) -> bool:
    return bool(re.search(r"\n[ \t>]*\n", LINE_END.sub("\n", text)))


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
    with _changing(path), ExitStack() as stack:
        target.parent.mkdir(exist_ok=True)
        stack.callback(partial.unlink, missing_ok=True)
        partial.write_bytes(text.encode())
        if target.exists():
            shutil.copymode(target, partial)
        if replacing is not None and target.read_bytes() != replacing.encode():
            raise UserError(
                f"{shown(path)}: was saved while sync ran, so it is left as it is. Run sync again."
            )
        partial.replace(target)


@contextmanager
def _changing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Free space, or fix permissions."
        raise UserError(f"{shown(path)}: cannot be changed: {error.strerror}. {remedy}") from None
