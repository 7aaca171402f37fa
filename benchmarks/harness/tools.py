"""Run each tool as its users would, in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import journal
from sphinx_benchparity.project import Project
from sphinx_benchparity.render.export import rows_json
from sphinx_benchparity.results.query import Query

BENCHMARKS = Path(__file__).parents[1]
Row = dict[str, Any]


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "pyproject.toml").touch()
        yield Path(folder)


def python(
    folder: Path,
    *arguments: str,
    threads: int = 1,
    may_fail: bool = False,
    package: Path | None = None,
) -> str:
    """`may_fail` accepts exit status 1. `package` is a folder with another copy of this tool."""
    entries = [package, BENCHMARKS, os.environ.get("PYTHONPATH")]
    path = os.pathsep.join(str(entry) for entry in entries if entry)
    environment = os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": str(threads)}
    environment |= {"ASV_PYTHONPATH": str(package)} if package else {}  # asv drops PYTHONPATH.
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode not in (0, int(may_fail)):
        raise RuntimeError(f"{' '.join(arguments)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@journal.kept
def duration(action: Callable[[], object]) -> float:
    started = time.monotonic()
    action()
    return time.monotonic() - started


def command(*arguments: object) -> str:
    """A variant that runs Python with these arguments."""
    return f"{{ command = {json.dumps(['{python}', *map(str, arguments)])} }}"


@journal.kept
def ours(
    variants: Sequence[str], keys: str = "passes = []", package: Path | None = None
) -> tuple[list[Row], float]:
    """Every row, and the seconds that the refresh took. The variants are named v0, v1 and so on."""
    listed = "".join(f"variants.v{index} = {each}\n" for index, each in enumerate(variants))
    with scratch() as folder:
        (folder / "benchparity.toml").write_text(f"[benchmarks.job]\n{keys}\n{listed}")
        started = time.monotonic()
        python(folder, "-m", "sphinx_benchparity", "cache", "refresh", package=package)
        seconds = time.monotonic() - started
        shown = rows_json(Project.open(None, folder).report(Query(), "all").rows)
    return json.loads(shown)["rows"], seconds


def rows_of(rows: list[Row], variant: int = 1, metric: str = "time") -> list[Row]:
    """One for each case."""
    return [row for row in rows if (row["variant"], row["metric"]) == (f"v{variant}", metric)]


def row(rows: list[Row], variant: int = 1, metric: str = "time") -> Row:
    return rows_of(rows, variant, metric)[0]


@journal.kept
def pyperf(jobs: Sequence[tuple[str, str]], *options: str) -> str:
    """What compare_to says of two jobs, each a set-up and a statement."""
    with scratch() as folder:
        for index, (setup, statement) in enumerate(jobs):
            timeit = ["-m", "pyperf", "timeit", "--copy-env", "-o", f"{index}.json", *options]
            python(folder, *timeit, "--setup", setup, statement)
        return python(folder, "-m", "pyperf", "compare_to", "0.json", "1.json")


@journal.kept
def pytest_benchmark(jobs: Sequence[tuple[str, str]], *options: str) -> list[list[float]]:
    """Each job's samples."""
    tests = (
        f"{setup}\ndef test_{index}(benchmark): benchmark(lambda: {statement})\n"
        for index, (setup, statement) in enumerate(jobs)
    )
    with scratch() as folder:
        (folder / "test_jobs.py").write_text("".join(tests))
        alone = ["--disable-plugin-autoload", "-p", "pytest_benchmark.plugin"]
        python(folder, "-m", "pytest", *alone, "--benchmark-json=out.json", *options)
        results = json.loads((folder / "out.json").read_text())["benchmarks"]
    return [each["stats"]["data"] for each in results]
