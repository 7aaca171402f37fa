"""Build a checkout of the project, and cache the build until its sources change."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from ..declaration.cases import filled
from ..engine.processes.supervisor import Supervisor
from ..freshness import digests, git
from ..freshness.originals import PACKAGE_HOMES
from ..model.masking import masked
from ..worker.signatures import signature
from . import contents, kept
from .contents import Files

INSTALLED = ".installed"  # The folder for what pip makes that has no place among the sources.

_COMPILES = re.compile(
    r"ext[_-]modules|Extension\(|cythonize|cffi_modules|maturin|mesonpy|scikit[_-]build|skbuild"
    r"|setuptools[_-]rust|mypycify|build_ext"
)
_FLAGS = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "RUSTFLAGS", "CMAKE_ARGS")
_LAST_LINES = 30
_BUILD_DATE = {"SOURCE_DATE_EPOCH": "315532800"}  # For compilers: 1980, a zip file's earliest date.


@dataclass
class BuildError(Exception):
    reason: str  # The step that failed, like "pip".
    log: str


def project_in(sources: Files, folder: str) -> str | None:
    """Return the folder of the Python project that pip should build, or None if there is none.

    That is the nearest project at or above `folder`. Failing that, it is the project directly under
    the repository's root, if there is exactly one.
    """
    is_project = partial(_is_project, sources)
    around = filter(is_project, (PurePosixPath(folder), *PurePosixPath(folder).parents))
    tops = {PurePosixPath(name).parent for name in sources if name.count("/") == 1}
    beside = list(filter(is_project, tops))
    return next(map(str, (*around, *(beside if len(beside) == 1 else ()))), None)


def home_of(sources: Files, name: str) -> str | None:
    """Return the folder that must be on `sys.path` to import the package of the file `name`.

    Return None if the file is in no package, or its package is in no project that pip can build.
    """
    packages = [p for p in PurePosixPath(name).parents if str(p / "__init__.py") in sources]
    if not packages:
        return None
    home = packages[-1].parent
    project = home.parent if home.name in PACKAGE_HOMES else home
    return str(home) if _is_project(sources, project) else None


def _is_project(sources: Files, folder: PurePosixPath) -> bool:
    settings = _text(sources, folder / "pyproject.toml")
    has_table = re.search(r"(?m)^\[(build-system|project|tool\.poetry)\]", settings)
    return bool(has_table) or str(folder / "setup.py") in sources


def compiles(sources: Files, project: str) -> bool:
    names = (PurePosixPath(project, file) for file in ("setup.py", "pyproject.toml"))
    return any(_COMPILES.search(_text(sources, name)) for name in names)


@dataclass(frozen=True)
class Recipe:
    """Says how to build a checkout."""

    command: Sequence[str]  # If it is empty, pip builds the project.
    project: str
    python: str
    timeout: float
    deadline: float  # For the whole run, on the monotonic clock.

    def key(self, state: str) -> str:
        """Return a digest of all that a build depends on. `state` is a digest of the sources."""
        python = shutil.which(self.python) or self.python
        basis = state, self.command, self.project, python, signature(python)
        return digests.of_data([*basis, list(map(os.environ.get, _FLAGS))])


def built(
    recipe: Recipe, entry: Path, sources: Files, write_sources: Callable[[Path], None]
) -> Files:
    """Return the files that building the project adds or changes.

    The build is cached in the folder `entry`, and runs only if that folder has no complete build.
    """

    def make(folder: Path) -> None:
        if recipe.command:  # The folder is kept, since one library may look for another there.
            write_sources(copy := folder / "build")
            before = {name: signature(path) for name, path in contents.under(copy).items()}
            _run([filled(recipe.command, {"python": recipe.python})], copy, recipe)
            after = contents.under(copy)
            made = (name for name, path in after.items() if signature(path) != before.get(name))
            (folder / "made").write_text("\0".join(made), errors="surrogateescape")
            return
        # All builds use the same folder, since libraries contain its path.
        copy = folder.with_name("building") / "build"
        kept.delete(copy.parent)  # A run that was killed may have left it.
        try:
            write_sources(copy)
            _run(_pip_commands(recipe, folder / INSTALLED), copy, recipe)
        finally:
            kept.delete(copy.parent)

    kept.made_once(entry, make)
    if not recipe.command:
        return _beside_sources(contents.under(entry / INSTALLED), sources, recipe.project)
    names = (entry / "made").read_text(errors="surrogateescape").split("\0")
    return {name: entry / "build" / name for name in names if name}


def _pip_commands(recipe: Recipe, target: Path) -> list[list[str]]:
    """Return a `pip install` command, and a fallback without build isolation.

    The fallback helps when there is no network, or when the build needs an installed package like
    torch.
    """
    pip = [recipe.python, "-m", "pip"]
    if subprocess.run([recipe.python, "-c", "import pip"], capture_output=True).returncode:
        pip = [sys.executable, "-m", "pip", "--python", recipe.python]  # That Python has none.
    options = "--no-deps", "--no-compile", "--disable-pip-version-check", "--upgrade", "--target"
    command = [*pip, "install", *options, str(target), f"./{recipe.project}"]
    return [command, [*command, "--no-build-isolation"]]


def _run(commands: list[list[str]], copy: Path, recipe: Recipe) -> None:
    """Run the commands until one succeeds. If none does, raise with the first one's log."""
    environment, logs = _BUILD_DATE | git.environment(), []
    tools = Path(shutil.which(recipe.python) or recipe.python).parent
    environment["PATH"] = os.pathsep.join([str(tools), *os.get_exec_path()])
    what = "pip" if commands[1:] else masked(shlex.join(commands[0]))
    for command in commands:
        with (
            Supervisor(deadline=recipe.deadline) as supervisor,
            (copy.parent / "log").open("w+", errors="replace") as log,
        ):
            try:
                status = supervisor.run(command, environment, copy, log, recipe.timeout)
            except OSError as error:
                raise BuildError(f"starting {command[0]!r}: {error.strerror}", "") from None
            if status == 0:
                return
            log.seek(0)
            lines = [line for line in log.read().splitlines() if line.strip()][-_LAST_LINES:]
        logs.append("\n".join(masked(line.replace(f"{copy}{os.sep}", "")) for line in lines))
        if status is None:
            late = f"which timed out after {recipe.timeout:g} s. Fix it, or raise timeout"
            raise BuildError(f"{what}, {late}", logs[-1])
    raise BuildError(what, logs[0])


def _beside_sources(installed: Files, sources: Files, project: str) -> Files:
    """Map each file that pip installed to the path where an in-place build would put it.

    A package's own tests then find its built files. Files that `sources` already has are left out.
    """
    placed = {}
    for versioned, path in installed.items():
        # Drop the version from the name, so that it is the same in both checkouts.
        name = re.sub(r"^([^/-]+)-[^/]+(\.dist-info/)", r"\1\2", versioned)
        top = name.partition("/")[0]
        homes = (PurePosixPath(project, home) for home in PACKAGE_HOMES)
        has_it = (h for h in homes if {f"{h / top}/__init__.py", str(h / top)} & sources.keys())
        placed[str(next(has_it, PurePosixPath(INSTALLED)) / name)] = path
    return {name: path for name, path in placed.items() if name not in sources}


def _text(sources: Files, name: PurePosixPath) -> str:
    path = sources.get(str(name))
    return path.read_text("utf-8", errors="replace") if path and path.is_file() else ""
