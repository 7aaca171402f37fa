"""`benchparity compare`, on real git repositories."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from itertools import groupby
from types import SimpleNamespace

import pytest

from sphinx_benchparity.analysis.comparison import compare
from sphinx_benchparity.analysis.series import Observation
from sphinx_benchparity.analysis.verdicts import change_of
from sphinx_benchparity.compare.report import confidence_for
from sphinx_benchparity.engine.host.lock import machine_lock
from sphinx_benchparity.engine.processes import ranks
from sphinx_benchparity.model.caveats import CAVEATS
from sphinx_benchparity.model.metrics import BUILT_IN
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
    monkeypatch.setenv("PYTHONPATH", str(project / "src"), prepend=os.pathsep)


def compared(project, *arguments, status=0):
    finished = project.run("compare", "base", "--format", "json", *arguments)
    assert finished.status == status, finished.err
    return json.loads(finished.out)["rows"]


def states(project, *arguments, status=0):
    return [row["state"] for row in compared(project, *arguments, status=status)]


@pytest.mark.parametrize("most_folders", [4000, 0])
def test_data_that_compiled_code_reads_counts_even_if_no_watch_is_possible(
    repository, monkeypatch, most_folders
):
    monkeypatch.setattr("sphinx_benchparity.runner.reads._MOST_FOLDERS", most_folders)
    source = """
        import ctypes
        from clock import spend
        libc, digit = ctypes.CDLL(None), ctypes.create_string_buffer(2)
        def run(trial):
            libc.read(file := libc.open(b"cost.txt", 0), digit, 1)
            libc.close(file)
            spend(int(digit.value))
    """
    repository.write("benchmarks/a.py", source)
    repository.write("benchmarks/cost.txt", "1")
    repository.commit()
    repository.git("branch", "--force", "base")
    repository.write("README.md", "New.")
    assert states(repository, "--variant", "lib") == ["unchanged"]
    repository.write("benchmarks/cost.txt", "2")
    (row,) = compared(repository, "--variant", "lib", status=1)
    assert row["ratio"] == pytest.approx(2)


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


def test_a_noisy_row_gets_more_blocks_until_it_has_a_verdict(repository):
    noise = "import random\n    spend(random.uniform(1, 9))"
    repository.edit("src/lib/__init__.py", "spend(COST)", noise)
    (row,) = compared(repository, "--variant", "lib", "--budget", "1%", status=1)
    assert (row["verdict"], row["n"] > 2) == ("over", True)


def test_a_row_that_is_still_open_when_time_is_up_is_not_fully_checked(repository):
    repository.edit("src/lib/__init__.py", "COST = 1", "COST = 1.01")
    repository.edit(
        "benchmarks/benchparity.toml",
        "blocks = 2\nrounds = 1",
        "blocks = 1\nrounds = 1\nmax_time = '1 ns'",
    )
    arguments = "compare", "base", "--variant", "lib", "--max-time", "1 ns"
    finished = repository.run(*arguments)
    assert finished.out.startswith("Not fully checked against base. job (lib) is inconclusive.")
    assert (finished.status, repository.run(*arguments, "--strict").status) == (0, 1)


def test_the_first_line_counts_outputs_that_could_not_be_compared(repository):
    repository.edit("src/lib/__init__.py", "return 7", "return object()")
    repository.commit()
    repository.git("branch", "--force", "base")
    first_line = repository.run("compare", "base", "--all").out.splitlines()[0]
    assert "The outputs of 1 case could not be compared." in first_line


def test_the_time_limit_ends_a_wait_for_another_measurement(repository):
    with machine_lock(print):
        process = repository.start("compare", "base", "--time-limit", "1 s")
        report = process.communicate()[0]
    assert process.returncode == 2
    assert "Another measurement held this machine until --time-limit." in report


def test_the_report_names_the_function_that_got_slower(repository):
    pause = "import time\ndef pause(): time.sleep(0.02), spend(0.02)\ndef work():\n    pause()"
    repository.edit("src/lib/__init__.py", "COST = 1", "COST = 0.01")
    repository.commit()
    repository.git("branch", "--force", "base")
    repository.edit("src/lib/__init__.py", "def work():", pause)
    told = repository.run("compare", "base", "--format", "markdown").out
    assert told.startswith("❌ Failed against base. job (lib) is over the budget of 5%: 3")
    assert "- **job (lib)**: `lib:pause` at `src/lib/__init__.py:5`, with all that it" in told
    advice = CAVEATS["few-samples"].remedy
    assert advice not in told
    assert advice in " ".join(repository.run("compare", "base", "--variant", "lib").out.split())
    shown, _, folded = told.partition("<details>")
    assert "| other |" in folded
    assert "| other |" not in shown


@pytest.mark.parametrize("name", ["benchmarks/watched/x", "benchmarks/read.txt"])
def test_a_watched_file_and_data_count_as_changes(repository, name):
    source = "def run(trial): return trial.warmup or bool(open('read.txt').read())"
    repository.write("benchmarks/a.py", f"import clock\n{source}")
    repository.declare(f'{QUICK}\nwatch = ["watched"]', only="a:run")
    for each in ("benchmarks/watched/x", "benchmarks/read.txt"):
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
    new, lib, _removed = compared(repository, "job", status=1)
    assert lib["ratio"] == pytest.approx(2)
    if folder == "src/lib":  # The new benchmark's data cannot be told from the library's.
        assert new["state"] == "fresh"
    else:
        assert new["ratio"] == pytest.approx(2)


def test_a_renamed_benchmark_and_a_moved_submodule_are_never_timed_against_themselves(repository):
    inner = Workspace(repository / "src/inner")
    inner.write("__init__.py", "COST = 2")
    inner.commit()
    repository.write("benchmarks/b.py", "import inner, clock\ndef run(t): clock.spend(inner.COST)")
    repository.commit()
    repository.git("branch", "--force", "base")
    assert states(repository, "--variant", "other") == ["unchanged"]
    inner.write("__init__.py", "COST = 1")
    inner.commit()
    repository.git("mv", "benchmarks/a.py", "benchmarks/c.py")
    repository.edit("benchmarks/benchparity.toml", "a:run", "c:run")
    renamed, moved = compared(repository)
    assert renamed["standing"] == "not compared"
    assert moved["ratio"] == pytest.approx(0.5)


def test_other_outputs_and_failures(repository):
    repository.edit("src/lib/__init__.py", "return 7", "return 8")
    assert compared(repository, "--variant", "lib", status=1)[0]["verdict"] == "invalid"
    repository.edit("src/lib/__init__.py", "return 8", "raise KeyError")
    assert states(repository, "--variant", "lib", status=1) == ["failed"]
    assert repository.run("compare", "base", "--variant", "lib", "--bisect").status == 125
    repository.commit()
    repository.edit("src/lib/__init__.py", "raise KeyError", "return 7")
    finished = repository.run("compare", "HEAD", "--variant", "lib")
    assert finished.status == 2
    assert "job (lib) could not be compared" in finished.out.splitlines()[0]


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
    rows = compared(repository, "job", "--budget", "200%")
    assert [row["ratio"] for row in rows[:2]] == pytest.approx([2, 2])
    assert [row["standing"] for row in rows[2:]] == ["new", "new", "removed", "removed"]
    repository.declare(QUICK, old='{ call = "lib.bench:run", revision = "base" }', new=test)
    assert repository.measured()["ratio"] == pytest.approx(2)


def test_a_command_runs_the_old_code(repository):
    repository.write(
        "benchmarks/tool.py", "import lib, sys; print(lib.COST, file=open(sys.argv[1], 'a'))"
    )
    log = repository.folder.parent / "log"
    repository.declare(QUICK, only=f'{{ command = ["{{python}}", "tool.py", "{log}"] }}')
    repository.edit("src/lib/__init__.py", "COST = 1", "COST = 2")
    assert states(repository, "--budget", "100 s", "--variant", "only") == ["fresh"]
    assert sorted(log.read_text().split()) == ["1"] * 5 + ["2"] * 5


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


@pytest.fixture
def sweeping(repository, tmp_path):
    """Declare a case for each cost, whose trials log it. That of 0 never ends."""
    source = f"""
        import time, clock, lib
        def run(trial):
            cost = trial.params["cost"]
            print(cost, file=open({str(tmp_path / "log")!r}, "a"), flush=True)
            time.sleep(0 if cost else 600)
            clock.spend(cost if lib.COST > 1 else 1)
    """

    def declare(keys, costs):
        repository.write("benchmarks/a.py", source)
        repository.declare(f"{keys}\nrounds = 1\nsweep.cost = {costs}", only="a:run")
        repository.commit()
        repository.git("branch", "--force", "base")
        repository.edit("src/lib/__init__.py", "COST = 1", "COST = 2")
        (tmp_path / "log").touch()
        return lambda: [cost for cost, _ in groupby((tmp_path / "log").read_text().split())]

    return declare


def test_all_rows_get_their_first_blocks_and_then_the_worst_goes_first(repository, sweeping):
    order = sweeping("blocks = 6", [1.01, 1.03, 1.02])
    rows = compared(repository)
    assert order() == ["1.01", "1.03", "1.02", "1.03", "1.02", "1.01"]
    assert [row["n"] for row in rows] == [6, 6, 6]
    assert [row["ratio"] for row in rows] == pytest.approx([1.01, 1.03, 1.02])


@pytest.mark.parametrize("ending", ["time limit", "interrupt"])
def test_a_run_that_is_cut_short_reports_what_it_has(repository, sweeping, monkeypatch, ending):
    order = sweeping("blocks = 2", [1.01, 0, 9])
    if ending == "interrupt":
        process = repository.start("compare", "base")
        wait_for(lambda: "0" in order())
        process.send_signal(signal.SIGTERM)
        report, status = process.communicate()[0], process.returncode
    else:  # The clock passes the default limit when the endless trial has begun.
        clock = SimpleNamespace(monotonic=lambda: time.monotonic() + 900 * ("0" in order()))
        monkeypatch.setattr(ranks, "time", clock)
        monkeypatch.setattr(ranks, "_LONGEST_WAIT", 0.05)
        finished = repository.run("compare", "base", "--strict")
        report, status = finished.out, finished.status
    assert status == (128 + signal.SIGTERM if ending == "interrupt" else 1)
    verdict = report.partition("\n")[0]
    assert verdict.startswith("Not fully checked against base. job (cost=0) and job (cost=9) were")
    assert ("was interrupted" if ending == "interrupt" else "its --time-limit") in verdict
    assert "1 row is within" in verdict


def test_with_no_time_for_any_row_nothing_has_passed(repository):
    status, verdict = first_line(repository, "--time-limit", "1 ms")
    assert (status, verdict.startswith("Could not check")) == (2, True)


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


def first_line(project, *arguments):
    finished = project.run("compare", "base", *arguments)
    return finished.status, finished.out.partition("\n")[0]


def test_the_verdict_starts_with_the_worst_row_and_one_cause_is_given_once(repository):
    source = "import lib, clock\ndef run(trial): clock.spend(trial.params['rest']); lib.work()"
    repository.write("benchmarks/a.py", source)
    repository.declare(f"{QUICK}\nsweep.rest = [3, 0]", lib="a:run")
    repository.commit()
    repository.git("branch", "--force", "base")
    repository.edit("src/lib/__init__.py", "COST = 1", "COST = 4")
    comment = repository.run("compare", "base", "--format", "markdown").out
    assert "The worst is job (rest=0): 4" in comment.partition("\n")[0]
    assert comment.count("src/lib/") == comment.count("Likewise for job (rest=3).") == 1


def test_a_branch_means_its_merge_base(repository):
    repository.git("checkout", "--quiet", "base")
    repository.edit("src/lib/__init__.py", "COST = 1", "COST = 0.5")
    repository.commit()
    repository.git("checkout", "--quiet", "-")
    status, told = first_line(repository)
    assert (status, "2 rows are unchanged. base has moved on" in told) == (0, True)
    assert repository.run("compare", "base...HEAD", "--variant", "lib").status == 0
    assert repository.run("compare", "base~0", "--variant", "lib").status == 1


def test_a_leak_fails_and_its_line_is_named(repository):
    keys = f'{QUICK}\nbudget = {{ host_leak = "0.1 MiB" }}'
    repository.declare(keys, lib="a:run", other="b:run")
    leak = "SEEN = []\ndef work():\n    SEEN.append(b'x' * 2**20 * len([1, 2]))"
    repository.edit("src/lib/__init__.py", "def work():", leak)
    timed, leaked = compared(repository, "--variant", "lib", status=1)
    assert (timed["standing"], leaked["standing"]) == ("within", "over")
    assert leaked["cause"] == "src/lib/__init__.py:6"
    assert compared(repository, "--variant", "lib", "--metrics", "time")[0]["standing"] == "within"


@pytest.mark.parametrize(("before", "after", "status"), [(1, 1.6, 0), (40, 42, 0), (40, 60, 1)])
def test_a_peak_may_grow_by_a_tenth_or_by_one_mebibyte(repository, before, after, status):
    holds = "def work():\n    held = b'x' * int({} * COST * 2**20)"
    repository.edit("src/lib/__init__.py", "def work():", holds.format(before))
    repository.declare(f'{QUICK}\npasses = ["memory"]', lib="a:run")
    repository.commit()
    repository.git("branch", "--force", "base")
    repository.edit("src/lib/__init__.py", f"({before} *", f"({after} *")
    _, peak, _ = compared(repository, status=status)
    assert peak["cause"] == ("src/lib/__init__.py:5" if status else None)
    rows = compared(repository, "--metrics", "time", "--budget", "host_memory=30 MiB")
    assert rows[1]["standing"] == "within"


def test_a_percentile_with_a_budget_is_judged_and_a_mistyped_metric_is_an_error(repository):
    source = "import lib\ndef run(t):\n    lib.work(); [t.observe('wait', w) for w in lib.WAITS]"
    repository.write("benchmarks/a.py", source)
    repository.edit("src/lib/__init__.py", "COST = 1", "COST = 1; WAITS = [1] * 570 + [2] * 30")
    repository.declare(f'{QUICK}\nbudget = {{ "wait.p99" = "50%" }}', lib="a:run", same="a:run")
    repository.commit()
    repository.git("branch", "--force", "base")
    repository.edit("src/lib/__init__.py", "[2]", "[2.5]")
    _, tail = compared(repository, "--variant", "lib", status=1)
    assert (tail["metric"], tail["budget"], tail["ratio"]) == ("wait.p99", "5%", 1.25)
    assert "unknown metric 'tiem'" in repository.run("compare", "base", "--metrics", "tiem").err


def test_a_much_slower_first_call_is_shown_for_both_sides(repository):
    once = "DONE = []\ndef work():\n    DONE or DONE.append(spend(3))"
    repository.edit("src/lib/__init__.py", "def work():", once)
    repository.declare(QUICK.replace("2", "3"), lib="a:run", other="b:run")
    shown = repository.run("compare", "base", "--format", "markdown").out.partition("<details>")[0]
    assert "Not fully checked against base. job (lib, time of the first call) is in doubt" in shown
    assert "| 1.00 s | 4.00 s |" in shown


@pytest.mark.parametrize("name", ["pyproject.toml", "uv.lock"])
def test_a_changed_pin_is_not_checked_unless_each_side_has_its_interpreter(repository, name):
    repository.write(name, '[project]\ndependencies = ["packaging>=24"]')
    verdict = first_line(repository)[1]
    assert verdict.startswith(f"Not fully checked against base. {name} changed, but both sides ran")
    assert set(states(repository)) == {"unchanged"}  # Timing would compare the same versions.
    own_python = "--base-python", sys.executable, "--variant", "lib"
    assert first_line(repository, *own_python)[1].startswith("Passed")


def test_removed_benchmarks_and_undeclared_tests_are_named(repository):
    test = "import lib\ndef test_a(benchmark): benchmark(lib.work)\n"
    repository.write("benchmarks/test_a.py", test + test.replace("test_a", "test_b"))
    repository.declare(QUICK, lib='{ test = "test_a.py::test_a" }')
    assert first_line(repository)[1].startswith(
        "Not fully checked against base. job (other) was removed; "
        "benchmarks/test_a.py::test_b is not declared."
    )


def test_paths_inside_each_checkout_count_as_equal(repository):
    repository.edit("src/lib/__init__.py", "return 7", "return {__file__: [__path__[0]]}")
    repository.commit()
    repository.git("branch", "--force", "base")
    assert compared(repository, "--all", "--variant", "lib")[0]["outputs"] == "match"


def test_the_device_option_overrides_the_declaration_and_a_cpu_has_no_gpu_rows(
    repository, monkeypatch
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    keys = f'{QUICK}\ndevice = "cuda"\nbudget.gpu_memory = "1%"'
    repository.declare(keys, lib='{ call = "a:run", device = "cuda" }', other="b:run")
    repository.edit("src/lib/__init__.py", "COST = 1", "COST = 1.01")
    assert "give --device cpu" in compared(repository, status=2)[0]["reason"]
    on_cpu = "--device", "cpu", "--strict"
    rows = compared(repository, *on_cpu)
    assert [(row["metric"], row["standing"]) for row in rows] == [("time", "within")] * 2
    (row,) = compared(repository, *on_cpu, "--variant", "lib", "--metrics", "gpu_memory", status=2)
    assert row["standing"] == "not compared"


def test_time_and_time_per_count_are_one_row_while_the_counts_agree(repository):
    def metrics(*arguments, status=0):
        rows = compared(repository, "--variant", "lib", *arguments, status=status)
        return {row["metric"]: row["standing"] for row in rows}

    repository.write("benchmarks/a.py", "import lib\ndef run(t): t.count(epoch=lib.work())")
    keys = f'{QUICK}\noutputs = "ignore"\nbudget."time/epoch" = "1 s"'
    repository.declare(keys, lib="a:run", other="b:run")
    repository.commit()
    repository.git("branch", "--force", "base")
    repository.edit("src/lib/__init__.py", "COST = 1", "COST = 1.04")
    assert metrics() == {"time": "within"}
    assert metrics("--budget", "time/epoch=1%", status=1) == {"time/epoch": "over"}
    repository.edit("src/lib/__init__.py", "return 7", "return 3")
    assert metrics(status=1) == {"time": "in doubt", "time/epoch": "over"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts a process's sleeps")
class TestWaitsForACore:
    """Real time: `work` uses 10 ms of CPU, whatever else runs."""

    ONE_ROW = "--variant", "lib", "--metrics", "time"
    SOURCE = """
        import time
        def work():
            start = time.thread_time()
            while time.thread_time() < start + 0.01: pass
            {}
    """

    def test_they_are_left_out(self, repository):
        repository.write("src/lib/__init__.py", self.SOURCE.format("pass"))
        repository.commit()
        repository.git("branch", "--force", "base")
        core = min(os.sched_getaffinity(0))
        crowded = f"import os\nos.sched_setaffinity(0, [{core}])\n"
        repository.edit("src/lib/__init__.py", "import time", f"{crowded}import time")
        hogs = [subprocess.Popen([sys.executable, "-c", f"{crowded}while 1: 0"]) for _ in range(3)]
        try:
            (row,) = compared(repository, *self.ONE_ROW, "--budget", "100%")
        finally:
            for hog in hogs:
                hog.kill()
                hog.wait()
        assert row["ratio"] == pytest.approx(1, abs=0.2)

    def test_a_sleep_still_counts(self, repository):
        repository.write("src/lib/__init__.py", self.SOURCE.format("pass"))
        repository.commit()
        repository.git("branch", "--force", "base")
        repository.write("src/lib/__init__.py", self.SOURCE.format("time.sleep(0.2)"))
        within = "--budget", "100 s"  # A row that is over would be profiled too.
        finished = repository.run("compare", "base", *self.ONE_ROW, *within, "--format", "json")
        assert json.loads(finished.out)["rows"][0]["ratio"] > 2
