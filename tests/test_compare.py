"""`benchparity compare`, on real git repositories."""

import json
import os
import random
import signal
import subprocess
import sys

import pytest

from sphinx_benchparity.analysis.comparison import compare
from sphinx_benchparity.analysis.series import Observation
from sphinx_benchparity.analysis.verdicts import change_of
from sphinx_benchparity.model.metrics import BUILT_IN
from sphinx_benchparity.results.change import confidence_for
from workspace import Workspace, processes_in, wait_for

QUICK = "blocks = 2\nrounds = 1"
LIBRARY = """
    from clock import spend
    COST = 1
    def work():
        spend(COST)
        return 7
"""


@pytest.fixture
def repository(project):
    project.write(".gitignore", "__pycache__/\n*.so\n/built")
    project.write("src/lib/__init__.py", LIBRARY)
    project.write("src/other.py", LIBRARY)
    source = "import {0}\ndef run(trial): return {0}.work()"
    project.write("benchmarks/a.py", source.format("lib"))
    project.write("benchmarks/b.py", source.format("other"))
    project.declare(QUICK, lib="a:run", other="b:run")
    project.commit()
    project.git("branch", "base")
    return project


@pytest.fixture(autouse=True)
def _as_if_installed(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(project / "src"))


def compared(project, *arguments, status=0):
    finished = project.run("compare", "base", "--format", "json", *arguments)
    assert finished.status == status, finished.err
    return json.loads(finished.out)["rows"]


def states(project, *arguments, status=0):
    return [row["state"] for row in compared(project, *arguments, status=status)]


def test_it_times_what_changed_and_leaves_the_checkout_alone(repository):
    repository.edit("src/lib/__init__.py", "COST = 1", "COST = 1.25")
    repository.git("add", "src")
    repository.edit("src/other.py", "COST = 1", "COST = 1  # A comment.")
    repository.write("README.md", "New.")
    before = repository.git("status", "--porcelain"), (repository / ".git/index").read_bytes()
    slower, same = compared(repository, status=1)
    assert (repository / ".git/index").read_bytes() == before[1]
    assert repository.git("status", "--porcelain") == before[0]
    assert (slower["variant"], slower["verdict"], slower["outputs"]) == ("lib", "over", "match")
    assert slower["ratio"] == pytest.approx(1.25)
    assert (same["variant"], same["state"], same["n"]) == ("other", "unchanged", 0)
    rows = compared(repository, "--budget", "30%", "--all")
    assert [(row["verdict"], row["n"]) for row in rows] == [("within", 2)] * 2


def test_a_noisy_row_gets_more_blocks_up_to_a_limit(repository):
    noise = "import random\n    spend(random.uniform(1, 9))"
    repository.edit("src/lib/__init__.py", "spend(COST)", noise)
    assert compared(repository, "--variant", "lib", "--budget", "1%", status=1)[0]["n"] == 6


def test_the_report_names_the_function_that_got_slower(repository):
    pause = "import time\ndef pause(): time.sleep(0.1), spend(1)\ndef work():\n    pause()"
    repository.edit("src/lib/__init__.py", "def work():", pause)
    told = repository.run("compare", "base", "--format", "markdown").out
    assert told.startswith("❌ Failed against base. job (lib) is over the budget of 5%.")
    assert "under a profiler:\n\n- `lib:pause`: " in told
    shown, _, folded = told.partition("<details>")
    assert "| other |" in folded
    assert "| other |" not in shown


@pytest.mark.parametrize("name", ["uv.lock", "benchmarks/watched/x", "benchmarks/read.txt"])
def test_a_lock_file_a_watched_file_and_data_count_as_changes(repository, name):
    source = "def run(trial): return trial.warmup or bool(open('read.txt').read())"
    repository.write("benchmarks/a.py", f"import clock\n{source}")
    repository.declare(f'{QUICK}\nwatch = ["watched"]', only="a:run")
    for each in ("uv.lock", "benchmarks/watched/x", "benchmarks/read.txt"):
        repository.write(each, "1")
    repository.commit()
    repository.git("branch", "--force", "base")
    assert states(repository) == ["unchanged"]
    if "watched" in name:
        (repository / name).unlink()
    else:
        repository.write(name, "2")
    assert states(repository) == ["fresh"]


@pytest.mark.parametrize("folder", ["", "src", "src/lib"])
def test_a_file_that_the_change_adds_is_not_seen_by_the_old_code(repository, folder):
    """Not even where a new benchmark, which is measured first, needs new data beside it."""
    tuned = "import os\nCOST = 2 if os.path.exists(f'{__path__[0]}/tuning.json') else 1"
    repository.edit(
        "src/lib/__init__.py",
        "COST = 1",
        f"{tuned}\nCOST > 1 and open(f'{{__path__[0]}}/tuning.json')",
    )
    repository.commit()
    repository.git("branch", "--force", "base")
    repository.write("src/lib/tuning.json", "{}")
    source = """
        import lib, pathlib
        def test_a(benchmark):
            assert pathlib.Path(__file__).with_name("inputs").joinpath("a.txt").read_text()
            benchmark(lib.work)
    """
    repository.write(f"./{folder}/test_new.py", source)
    repository.write(f"./{folder}/inputs/a.txt", "a")
    repository.declare(QUICK, new=f'{{ test = "../{folder}/test_new.py::test_a" }}', lib="a:run")
    repository.commit()
    new, lib = compared(repository, status=1)
    assert lib["ratio"] == pytest.approx(2)
    if folder == "src/lib":  # The new benchmark's data cannot be told from the library's.
        assert new["state"] == "fresh"
    else:
        assert new["ratio"] == pytest.approx(2)


def test_a_renamed_benchmark_and_a_moved_submodule_are_never_timed_against_themselves(repository):
    inner = Workspace(repository / "src/inner")
    inner.write("__init__.py", "")
    inner.commit()
    repository.write("benchmarks/b.py", "import inner, clock\ndef run(trial): pass")
    repository.commit()
    repository.git("branch", "--force", "base")
    assert states(repository, "--variant", "other") == ["unchanged"]
    inner.write("__init__.py", "moved = True")
    inner.commit()
    repository.git("mv", "benchmarks/a.py", "benchmarks/c.py")
    repository.edit("benchmarks/benchparity.toml", "a:run", "c:run")
    renamed, moved = compared(repository, status=2)
    assert renamed["state"] == "new"
    assert "the changed submodule src/inner" in moved["reason"]


def test_other_outputs_and_failures(repository):
    repository.edit("src/lib/__init__.py", "return 7", "return 8")
    assert compared(repository, "--variant", "lib", status=1)[0]["verdict"] == "invalid"
    repository.edit("src/lib/__init__.py", "return 8", "raise KeyError")
    assert states(repository, "--variant", "lib", status=1) == ["failed"]
    assert repository.run("compare", "base", "--variant", "lib", "--bisect").status == 125
    repository.commit()
    repository.edit("src/lib/__init__.py", "raise KeyError", "return 7")
    finished = repository.run("compare", "HEAD", "--variant", "lib")
    assert finished.status == 0
    assert "job (lib) fails at" in finished.out.splitlines()[0]


def test_new_benchmarks_run_on_the_old_code_wherever_they_lie(repository):
    repository.edit("src/lib/__init__.py", "COST = 1", "COST = 2\ndef added(): pass")
    repository.write("src/lib/bench.py", "from .helper import run")
    repository.write("src/lib/helper.py", "from . import work\ndef run(trial): return work()")
    repository.write("benchmarks/c.py", "from lib import added\ndef run(trial): added()")
    repository.write("benchmarks/a.py", "import lib\ndef later(trial): lib.work()")
    repository.write("tests/speed/__init__.py", "")
    repository.write("tests/speed/test_a.py", "def test_a(benchmark, work): benchmark(work)")
    fixture = "import pytest, lib\n@pytest.fixture\ndef work(): return lib.work"
    repository.write("tests/conftest.py", fixture)
    test = '{ test = "../tests/speed/test_a.py::test_a" }'
    repository.declare(QUICK, a="lib.bench:run", b=test, c="c:run", d="a:later")
    rows = compared(repository, "--budget", "200%")
    assert [row["ratio"] for row in rows[:2]] == pytest.approx([2, 2])
    assert [row["state"] for row in rows[2:]] == ["new", "new"]
    repository.declare(QUICK, old='{ call = "lib.bench:run", revision = "base" }', new=test)
    assert repository.measured()["ratio"] == pytest.approx(2)


def test_a_command_runs_the_old_code(repository):
    repository.write(
        "benchmarks/tool.py", "import lib, sys; print(lib.COST, file=open(sys.argv[1], 'a'))"
    )
    log = repository.folder.parent / "log"
    repository.declare(QUICK, only=f'{{ command = ["{{python}}", "tool.py", "{log}"] }}')
    repository.edit("src/lib/__init__.py", "COST = 1", "COST = 2")
    assert states(repository, "--budget", "100 s") == ["fresh"]
    assert sorted(log.read_text().split()) == ["1"] * 4 + ["2"] * 4


@pytest.mark.skipif(sys.platform != "linux", reason="copies a Linux library")
def test_what_cannot_come_from_the_other_commit_is_refused_by_name(repository, monkeypatch):
    import markupsafe._speedups

    compiled = repository / "src/lib" / os.path.basename(markupsafe._speedups.__file__)  # noqa: PTH119
    subprocess.check_call(["cp", markupsafe._speedups.__file__, compiled])
    fallback = "try: from . import _speedups\nexcept ImportError: pass\nCOST = 1"
    repository.edit("src/lib/__init__.py", "COST = 1", fallback)
    repository.write("built/tool", "#!/bin/sh").chmod(0o755)
    repository.write("benchmarks/c.py", f"import ctypes\ndef run(t): ctypes.CDLL('{compiled}')")
    repository.declare(QUICK, a="a:run", b='{ command = ["../built/tool"] }', c="c:run")
    rows = compared(repository, status=2)
    assert [row["reason"].removesuffix(", which cannot come from base") for row in rows] == [
        "it uses the compiled module lib._speedups",
        "it uses the program ../built/tool",
        f"it uses the compiled library src/lib/{compiled.name}",
    ]
    assert [row["n"] for row in rows] == [0] * 3

    repository.write("../site-packages/inner/__init__.py", LIBRARY)
    repository.write("python/inner/__init__.py", LIBRARY)
    repository.write("benchmarks/a.py", "import inner\ndef run(trial): inner.work()")
    monkeypatch.setenv("PYTHONPATH", str(repository / "../site-packages"))
    (row,) = compared(repository, "--variant", "a", status=2)
    assert "the installed package inner" in row["reason"]


def test_gits_own_error_is_shown(repository):
    assert "which git cannot find" in repository.run("compare", "v9").err
    blob = repository.git("rev-parse", "base:.gitignore")
    (repository / ".git/objects" / blob[:2] / blob[2:]).unlink()
    finished = repository.run("compare", "base")
    assert finished.status == 2
    assert blob in finished.err
    repository.declare(old='{ call = "a:run", revision = "base" }', new="a:run")
    assert blob in repository.refresh(status=1)


def test_ctrl_c_leaves_nothing_behind(repository, tmp_path):
    hang = f"open({str(tmp_path / 'began')!r}, 'w'); __import__('time').sleep(600)"
    repository.edit("src/lib/__init__.py", "return 7", hang)
    (tmp_path / "temp").mkdir()
    before = repository.git("status", "--porcelain")
    process = repository.start(
        "compare", "base", env=os.environ | {"TMPDIR": str(tmp_path / "temp")}
    )
    wait_for((tmp_path / "began").exists)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 130
    assert repository.git("status", "--porcelain") == before
    assert list((tmp_path / "temp").iterdir()) == processes_in(tmp_path) == []


def test_git_bisect_finds_the_slow_commit_past_one_that_cannot_run(repository):
    commits = []
    for cost in ("1.01", "1 / 0", "1.02", "2", "2.01"):
        repository.write("src/lib/__init__.py", LIBRARY.replace("COST = 1", f"COST = {cost}"))
        repository.commit()
        commits.append(repository.git("rev-parse", "HEAD"))
    repository.git("bisect", "start", "HEAD", "base")
    command = sys.executable, "-B", "-m", "sphinx_benchparity", "compare", "base", "--bisect"
    told = repository.git("bisect", "run", *command, "--variant", "lib")
    assert f"{commits[3]} is the first bad commit" in told.replace("'", "")
    assert f"skip {commits[1]}" in repository.git("bisect", "log")


def test_of_twenty_harmless_rows_one_seems_slower_at_most_once_in_twenty_runs():
    chance, baseline = random.Random(0), [Observation(1, block, 0) for block in range(10)]

    def seems_slower():
        row = [Observation(chance.lognormvariate(0, 0.1), block, 0) for block in range(10)]
        found = compare(baseline, row, BUILT_IN["time"], "rounds", confidence_for(20))
        return change_of(found) == "higher"

    assert 5 < sum(any(seems_slower() for _ in range(20)) for _ in range(600)) <= 30
