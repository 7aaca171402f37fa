"""Things go wrong: there is a clear message, nothing is lost, and nothing is left running."""

import errno
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile

import pytest

from sphinx_benchparity.engine.host.lock import lock_path, machine_lock
from workspace import Workspace, costing, processes_in, text_of, wait_for

pytestmark = pytest.mark.usefixtures("two_blocks")

HANGS_ONCE = """
    import os, subprocess, sys, time
    def old(trial): pass
    def new(trial):
        if not os.path.exists("hung"):
            sleep = [sys.executable, "-c", "import time; time.sleep(600)"]
            subprocess.Popen(sleep, start_new_session=True)
            open("hung", "w").close()
            time.sleep(600)
"""


FAULTS = {  # Each variant's body, and what its failure is to tell. {} is the body's line.
    "raises": (
        "raise ValueError('bad batch')",
        ["ValueError: bad batch", 'bench.py", line {}, in raises'],
    ),
    "exits": ("sys.exit(0)", ["exited", "line {}, in exits"]),
    "vanishes": ("os._exit(0)", ["exited with status 0, and gave no result"]),
    "is_killed": ("os.kill(os.getpid(), 9)", ["was killed by SIGKILL"]),
    "crashes": ("ctypes.string_at(0)", ["SIGSEGV", "line {} in crashes"]),
    "hangs": (
        "subprocess.Popen(['sleep', '600']); time.sleep(600)",
        ["timed out", "line {} in hangs"],
    ),
    "asks": ("input()", ["EOFError"]),
    "opens": ("open('model.pt')", ["FileNotFoundError", "starts in the declaration's folder"]),
    "imports": ("import mine", ["No module named 'mine'", "pip install -e ."]),
}


def failures_in(printed):
    """What a refresh told of each failure, by variant."""
    _, *parts = re.split(r"'job': variant '(\w+)'", printed)
    return dict(reversed(list(zip(parts[::2], parts[1::2], strict=True))))


def test_a_failing_variant_is_named_and_the_rest_goes_on(project):
    lines = ["import ctypes, os, subprocess, sys, time", "def old(trial): pass"]
    lines += [f"def {name}(trial): {body}" for name, (body, _) in FAULTS.items()]
    project.write("benchmarks/bench.py", "\n".join(lines))
    project.declare('timeout = "3 s"', **{name: f"bench:{name}" for name in ("old", *FAULTS)})
    project.declare("blocks = 1", name="other", add=True)
    failures = failures_in(project.refresh(status=1))
    for line, (name, (_, told)) in enumerate(FAULTS.items(), 3):
        assert [text for text in told if text.format(line) not in failures[name]] == []
    rows = {row["variant"]: row for row in project.rows(benchmark="job", metric="time")}
    assert {name: rows[name]["state"] for name in FAULTS} == dict.fromkeys(FAULTS, "failed")
    assert rows["old"]["n"] == 4
    assert project.row(benchmark="other")["state"] == "fresh"
    assert processes_in(project / "benchmarks") == []


def test_a_wrong_call_fails_with_its_cause(project):
    project.declare("blocks = 1", old="work:run", mistyped="work:runs", absent="absent:run")
    failures = failures_in(project.refresh(status=1))
    assert "Did you mean 'run'?" in failures["mistyped"]
    assert "No module named 'absent'" in failures["absent"]


def test_a_failure_never_displaces_a_fresh_record(project, monkeypatch):
    project.code(
        "import os\ndef old(trial): pass\ndef new(trial): assert not os.environ.copy().get('BREAK')"
    )
    project.refresh()
    (good,) = project.records()
    before = good.read_bytes()
    monkeypatch.setenv("BREAK", "1")
    assert "is still shown, in doubt" in project.refresh("--force", status=1)
    assert "an older result, since a measurement on" in str(project.row()["caveats"])
    assert "failed: variant 'new' raised AssertionError" in project.run("cache", "status").out
    assert good.read_bytes() == before
    assert project.row()["record"].endswith(good.name)


def test_a_failure_is_tried_again(project, monkeypatch):
    project.code("import os\ndef old(trial): pass\ndef new(trial): os.environ['NEEDED']")
    project.refresh(status=1)
    monkeypatch.setenv("NEEDED", "1")
    assert "last time, variant 'new' raised KeyError" in project.refresh()
    assert project.row()["state"] == "fresh"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_ended_refresh_keeps_what_finished_and_leaves_nothing_behind(project, ending):
    project.write("benchmarks/bench.py", HANGS_ONCE)
    project.declare("blocks = 1", name="first")
    project.declare("blocks = 1", name="second", add=True, old="bench:old", new="bench:new")
    process = project.start("cache", "refresh")
    wait_for((project / "benchmarks/hung").exists)
    assert len(processes_in(project / "benchmarks")) >= 3
    process.send_signal(ending)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode
    wait_for(lambda: not processes_in(project / "benchmarks"))
    printed = project.refresh()
    assert "'first' is fresh" in printed
    assert "Measuring 'second'" in printed
    assert "Waiting" not in printed


@pytest.mark.parametrize("lines", [1, 2, 3, 4, 5])
def test_a_kill_at_any_stage_leaves_only_whole_records(project, lines):
    project.declare('passes = ["memory"]')
    project.declare("blocks = 1", name="second", add=True)
    process = project.start("cache", "refresh")
    for _ in range(lines):
        process.stderr.readline()
    process.kill()
    process.communicate()
    wait_for(lambda: not processes_in(project / "benchmarks"))
    project.refresh()
    assert project.run("cache", "status").status == 0
    assert len(project.records()) == 2


def test_two_refreshes_and_a_build_measure_once_and_never_together(project):
    project.code("""
        import os, time
        def old(trial):
            os.mkdir("busy")
            time.sleep(0.1)
            os.rmdir("busy")
        new = old
    """)
    project.page()
    others = [project.start("cache", "refresh") for _ in range(2)]
    page = project.built(mode="auto")
    assert [other.communicate() and other.returncode for other in others] == [0, 0]
    assert len(project.records()) == 1
    assert "old is given as a median" in text_of(page)


def test_a_full_disk_is_explained_and_leaves_no_partial_file(project, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    project.declare("blocks = 1")
    project.refresh()
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left on device" in project.refresh("--force", status=2)
    assert len(list(project.records()[0].parent.iterdir())) == 1


def start_unprivileged(project, *arguments):
    """Starts the command so that permissions hold, even for root."""
    capabilities = "--bounding-set=-dac_override,-dac_read_search,-fowner"
    prefix = ["setpriv", capabilities] if os.geteuid() == 0 else []
    if prefix and (not shutil.which("setpriv") or subprocess.call([*prefix, "true"])):
        pytest.skip("root can read and write anywhere")
    command = [*prefix, sys.executable, "-m", "sphinx_benchparity", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, cwd=project.folder, **pipes)


def unprivileged(project, *arguments):
    process = start_unprivileged(project, *arguments)
    printed, _ = process.communicate()
    return process.returncode, printed


@pytest.mark.parametrize("folder", ["results", "results/job", "results/job/box"])
def test_a_read_only_results_folder_is_found_before_measuring(project, folder):
    project.declare()
    (project / "benchmarks" / folder).mkdir(mode=0o555, parents=True)
    status, printed = unprivileged(project, "cache", "refresh")
    assert status == 2
    assert f"{folder}: cannot write a record there: Permission denied" in printed
    assert "timing" not in printed


@pytest.mark.parametrize("folder", ["results", "results/job/box"])
def test_an_unreadable_results_folder_is_named(project, folder):
    project.declare("blocks = 1")
    project.refresh()
    (project / "benchmarks" / folder).chmod(0)
    for command in (["check"], ["cache", "status"], ["cache", "refresh"]):
        status, printed = unprivileged(project, *command)
        assert status
        assert "cannot be read: Permission denied" in printed
        assert "Traceback" not in printed
    (project / "benchmarks" / folder).chmod(0o755)


def test_a_record_that_cannot_be_stored_is_kept_elsewhere(project, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    project.code("def old(trial): open('results', 'w')\nnew = old")
    assert "The measurement is safe in" in project.refresh(status=2)
    (spare,) = tmp_path.glob("benchparity-*/job/box/*.json")
    assert len(json.loads(spare.read_text())["cases"][0]["timing"]) == 8


@pytest.mark.parametrize("mode", [0o444, 0], ids=["read-only", "unreadable"])
def test_another_users_lock_file_locks_nobody_out_and_still_excludes(project, mode):
    project.declare("blocks = 1")
    with machine_lock(print):
        lock_path().chmod(mode)
        process = start_unprivileged(project, "cache", "refresh")
        assert "Waiting for another measurement" in process.stdout.readline()
    process.communicate()
    assert (process.returncode, len(project.records())) == (0, 1)


def test_ctrl_c_while_the_command_starts_gives_no_traceback(project):
    project.write("../early/typer.py", "raise KeyboardInterrupt")
    process = project.start("show", env=os.environ | {"PYTHONPATH": "../early"})
    assert (process.communicate(), process.returncode) == (("", ""), 130)


def test_an_ascii_locale_gets_units_that_can_be_read(project):
    project.declare(old=costing(2e-4), new=costing(4e-4))
    project.refresh()
    shown, _ = project.start("show", env=os.environ | {"PYTHONIOENCODING": "ascii"}).communicate()
    assert ("(us)" in shown, "2.00x" in shown, "+-" in shown) == (True, True, True)
    assert "?" not in shown
    assert "\\" not in shown


@pytest.fixture(scope="module")
def two_records(new_project):
    project = new_project()
    project.declare("blocks = 1")
    project.declare("blocks = 1", name="other", add=True)
    project.refresh()
    return project.folder


def with_first_time(value):
    def damage(text):
        record = json.loads(text)
        record["cases"][0]["timing"][0]["values"]["time"] = value
        return json.dumps(record)

    return damage


@pytest.mark.parametrize(
    ("damage", "told"),
    [
        (lambda text: text[:300], "truncated"),
        (lambda text: "", "not a valid record"),
        (lambda text: f"<<<<<<< HEAD\n{text}", "merge markers"),
        (with_first_time(float("nan")), "not a valid record"),
        (with_first_time(-1), "negative time"),
        (lambda text: text.replace('"variant": "new"', '"variant": "x"', 1), "unknown variant"),
        (lambda text: text.replace('"schema": 2', '"schema": 3'), "Upgrade"),
        (lambda text: '{"schema": 1, "inputs": []}', "a field is missing"),
    ],
)
def test_a_damaged_record_is_named_and_left_alone(project, two_records, damage, told):
    shutil.copytree(two_records, project.folder, dirs_exist_ok=True)
    path = project.records()[0]
    path.write_text(damaged := damage(path.read_text()))
    shown = project.run("show")
    assert path.name in shown.err
    assert told in shown.err
    assert "25.0% longer" in shown.out
    assert project.run("check").status == 1
    project.refresh()
    project.run("cache", "prune")
    assert path.read_text() == damaged


def test_a_variant_may_print_a_gigabyte_and_change_directory(project):
    source = """
        import os
        def old(trial): pass
        def new(trial):
            assert os.path.exists("bench.py")
            os.chdir("/")
            for _ in range(342):  # In each of its three trials.
                os.write(1, b"x" * 2**20)
    """
    project.code(source, "blocks = 1\nrounds = 1")
    assert len(project.refresh()) < 2000
    assert project.row()["state"] == "fresh"


def test_spaces_and_other_scripts_in_the_path(tmp_path):
    project = Workspace(tmp_path / "my [próject] 日本")
    project.declare('watch = ["*.py"]', old=costing(1), new=costing(2))
    project.page()
    assert "2.00×" in text_of(project.built(mode="auto"))


@pytest.mark.parametrize("label", ["../up", "a/b", "."])
def test_a_machine_label_cannot_leave_the_results_folder(project, label):
    project.declare()
    assert "is not a name" in project.refresh("--machine", label, status=2)


def test_a_machine_label_cannot_collide_by_letter_case(project):
    project.declare("blocks = 1")
    project.refresh("--machine", "a100")
    assert "only in letter case" in project.refresh("--machine", "A100", status=2)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere only the environment marks it")
def test_a_daemon_with_a_session_and_an_environment_of_its_own_is_ended(project):
    project.code("""
        import os, subprocess
        def old(trial):
            environment = {"PATH": os.environ["PATH"]}
            subprocess.run("sleep 60 &", shell=True, start_new_session=True, env=environment)
        new = old
    """)
    project.refresh()
    assert processes_in(project / "benchmarks") == []


def test_an_exception_that_is_frozen_is_named(project):
    source = """
        import dataclasses
        @dataclasses.dataclass(frozen=True)
        class NoData(Exception):
            path: str
        def setup(): raise NoData("train.csv")
        def new(trial): setup()
    """
    project.write("benchmarks/bench.py", source)
    variants = {"in_trial": "bench:new", "in_setup": '{ function = "builtins:len" }'}
    project.declare('setup = "bench:setup"', old=costing(1), **variants)
    failures = failures_in(project.refresh(status=1))
    assert ["NoData: train.csv" in text.splitlines()[0] for text in failures.values()] == [True] * 2
