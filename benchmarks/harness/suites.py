"""An asv suite under `compare --asv` and under `asv continuous`, and a large pytest suite."""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import journal, load, tools
from harness.figure import Figure, Rate

RUNS, ROWS = 20, 5
LOOP = "def work(count):\n    for _ in range(count):\n        pass\n"
SUITE = f"""
import lib

class Loop:
    params = {[100_000 + row for row in range(ROWS)]}
    def time_work(self, count):
        lib.work(count)
"""
# asv gets the code by copying it, so that neither tool waits for pip.
COPY = "import shutil, sys, sysconfig; shutil.copy(sys.argv[1], sysconfig.get_path('purelib'))"
SETTINGS = {
    "version": 1,
    "project": "lib",
    "repo": ".",
    "branches": ["main"],
    "environment_type": "virtualenv",
    "build_command": [],
    "install_command": [f'python -c "{COPY}" {{build_dir}}/lib.py'],
    "uninstall_command": [],
}
TEST = """
@pytest.mark.parametrize("count", [10, 20, 30, 40, 50])
def test_{}(benchmark, count):
    benchmark(lib.work, count)
"""
ASV_FILES = {"lib.py": LOOP, "benchmarks/__init__.py": "", "benchmarks/loops.py": SUITE}
ASV_FILES |= {"asv.conf.json": json.dumps(SETTINGS), ".gitignore": "env\nresults\n__pycache__"}


def figures() -> Iterator[Figure]:
    with tools.scratch() as folder:
        _commit_twice(folder, ASV_FILES, {"lib.py": f"{LOOP}\nUNUSED = 0\n"})
        _asv(folder, "machine", "--yes")
        _asv(folder, "setup")
        with load.bursts():
            ours, theirs = zip(
                *((_ours(folder), _theirs(folder)) for _ in range(RUNS)), strict=True
            )
    rate, peer = (Rate([failed for failed, *_ in runs]) for runs in (ours, theirs))
    name = f"Identical code fails a check of {ROWS} cases, under load"
    yield Figure(name, str(rate), f"`asv continuous`: {peer}", "5%", rate.low <= 0.05)
    rate = Rate([outcome != "passed" for _, _, outcome in ours])
    yield Figure("It fails or is not fully checked", str(rate), "", "", True)
    own, peers = (sum(seconds for _, seconds, *_ in runs) / RUNS for runs in (ours, theirs))
    told = f"`asv continuous`: {peers:.1f} s"
    yield Figure("The mean time of that check", f"{own:.1f} s", told, "1.5×", own <= 1.5 * peers)
    seconds = _large_suite()
    yield Figure("500 cases are found unchanged", f"{seconds:.0f} s", "", "60 s", seconds <= 60)


def refresh_figures() -> Iterator[Figure]:
    """Time a refresh of each kind of suite, beside the suite's own tool."""
    tests = "import lib, pytest\n" + "".join(map(TEST.format, range(2)))
    own_tools = {
        "pytest": ("pytest-benchmark", 10, ("pytest", "tests")),
        "asv": ("`asv run`", ROWS, ("asv", "run", "--python=same", "--dry-run")),
    }
    for tool, (name, cases, command) in own_tools.items():
        declaration = f'[suites.speed]\n{tool} = "{"tests" if tool == "pytest" else "benchmarks"}"'
        with tools.scratch() as folder:
            _commit_twice(
                folder, ASV_FILES, {"tests/test_it.py": tests, "benchparity.toml": declaration}
            )
            _asv(folder, "machine", "--yes")
            ours = _seconds(folder, "sphinx_benchparity", "cache", "refresh")
            theirs = _seconds(folder, *command)
        yield Figure(
            f"A refresh of {cases} cases of a suite for {tool}",
            f"{ours:.1f} s, {ours / theirs:.1f} times the peer",
            f"{name}: {theirs:.1f} s",
            "At most 1.5 times",
            ours <= 1.5 * theirs,
        )


def _seconds(folder: Path, *command: str) -> float:
    return tools.duration(lambda: tools.python(folder, "-m", *command, package=folder))


@journal.kept
def _ours(folder: Path) -> tuple[bool, float, str]:
    started = time.monotonic()
    outcome = _compare(folder, "--asv", "--budget", "10%", "--max-time", "5 s")["outcome"]
    return outcome == "failed", time.monotonic() - started, outcome


@journal.kept
def _theirs(folder: Path) -> tuple[bool, float]:
    started = time.monotonic()
    printed = _asv(folder, "continuous", "HEAD~", "HEAD")
    assert "BENCHMARKS" in printed.upper(), printed
    assert "failed" not in printed, printed
    return "PERFORMANCE DECREASED" in printed, time.monotonic() - started


@journal.kept
def _large_suite() -> float:
    tests = "import lib, pytest\n" + "".join(map(TEST.format, range(10)))
    files = {f"tests/test_{index}.py": tests for index in range(10)} | {"lib.py": LOOP}
    with tools.scratch() as folder:
        _commit_twice(folder, files, {"other.py": "UNUSED = 0\n"})
        started = time.monotonic()
        rows = _compare(folder, "--pytest", "tests")["rows"]
    assert [row["standing"] for row in rows] == ["unchanged"] * 500
    return time.monotonic() - started


def _compare(folder: Path, *options: str) -> tools.Row:
    command = "-m", "sphinx_benchparity", "compare", "HEAD~", "--format", "json", *options
    return json.loads(tools.python(folder, *command, may_fail=True))


def _asv(folder: Path, *arguments: str) -> str:
    return tools.python(folder, "-m", "asv", *arguments, may_fail=True)


def _commit_twice(folder: Path, *commits: dict[str, str]) -> None:
    git = ["git", "-c", "user.name=Harness", "-c", "user.email=harness@example.org"]
    for files in commits:
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        for step in (["init", "-b", "main"], ["add", "--all"], ["commit", "--message", "Change"]):
            subprocess.run([*git, *step], cwd=folder, check=True, capture_output=True)
