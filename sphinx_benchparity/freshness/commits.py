"""What differs between the working tree and a copy of another commit."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from ..declaration import loading
from ..declaration.keys import Benchmark, CaseValues, Declaration
from ..model.errors import UserError
from ..model.record import case_key
from . import digests, git
from .checkout import Checkout, is_ignored

_LOCK_FILES = (
    *("*.lock", "pylock*.toml", "conda-lock.y*ml", "environment*.y*ml"),
    *("requirements*.txt", "constraints*.txt", "requirements/**/*.txt"),
)


class Differences:
    def __init__(self, declaration: Declaration, root: Path, copy: Path) -> None:
        self._root, self._copy = root, copy
        self._checkout = Checkout(declaration)
        self._differs = cache(self._file_differs)
        listed = git.run(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard") or ""
        self._in_git = {root / name for name in listed.split("\0")}
        self._old: Declaration | None = None
        old_path = self._twin(declaration.path)
        with suppress(UserError):  # That commit has none, or one that does not load.
            self._old = None if old_path.is_symlink() else loading.load(old_path)

    @cached_property
    def lock_files(self) -> list[str]:
        """Those that differ, by their paths from the root."""
        found = {
            path.relative_to(top)
            for top in (self._root, self._copy)
            for folder in (top, top / self._checkout.folder.relative_to(self._root))
            for pattern in _LOCK_FILES
            for path in folder.glob(pattern)
        }
        return sorted(name.as_posix() for name in found if self._differs(self._root / name, False))

    def touch(
        self, benchmark: Benchmark, case: CaseValues, code: set[Path], data: set[Path]
    ) -> bool:
        """Whether any could matter to a case that loaded and read these files."""
        old = self._old.benchmarks.get(benchmark.name) if self._old else None
        if not old or digests.of_declaration(old) != digests.of_declaration(benchmark):
            return True
        if case_key(case) not in map(case_key, old.cases()) or self.lock_files:
            return True
        used = (p for p in code | data if not is_ignored(self._checkout.name_of(p), benchmark))
        return any(self._differs(path, path in code) for path in used) or any(
            self._differs(path, True) for path in self._watched(benchmark)
        )

    def _watched(self, benchmark: Benchmark) -> Iterator[Path]:
        """On either side, since one may have been added or deleted."""
        assert self._old
        names: Iterable[str] = self._checkout.watched(benchmark) | Checkout(self._old).watched(
            benchmark
        )
        return ((self._checkout.folder / name).resolve() for name in names)

    def _file_differs(self, path: Path, is_code: bool) -> bool:
        twin = self._twin(path)
        if not twin.is_file() or not path.is_file():
            return twin.is_file() != path.is_file()
        if twin.samefile(path):  # The commit lacks it, which is no change if git ignores it.
            return path in self._in_git
        if digests.of_text(twin) == digests.of_text(path):
            return False
        return not (is_code and digests.of_file(twin).means_the_same(digests.of_file(path)))

    def _twin(self, path: Path) -> Path:
        return (
            self._copy / path.relative_to(self._root) if path.is_relative_to(self._root) else path
        )
