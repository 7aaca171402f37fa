"""Finished blocks outlive a refresh that is killed, or that reaches its time limit."""

import os
import shutil
import signal
import time
from pathlib import Path
from unittest import mock

import pytest
from msgspec import structs

from sphinx_benchparity.engine import events
from sphinx_benchparity.engine.host import hardware, lock
from sphinx_benchparity.engine.host.lock import machine_lock
from workspace import wait_for

# It hangs in the timed trial whose number the file "hang" holds, outside the project.
JOB = """
    import os, time, library
    from clock import spend
    def old(trial):
        spend(1)
        trial.note(api_key="hunter2hunter2")
        if not trial.warmup and trial._region.repeater._kind == "timing":
            with open("../../log", "a+") as log:
                print(trial.seed, file=log, flush=True)
            if dict(os.environ).get("HANG") == str(len(open("../../log").readlines())):
                open("../../hangs", "w").close(), time.sleep(600)
"""


@pytest.fixture(autouse=True)
def _job(project, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    install(project, "1.0")
    project.write("benchmarks/bench.py", JOB)
    declare(project, blocks=2)


def declare(project, blocks):
    project.declare(f"blocks = {blocks}\nrounds = 2", new="bench:old")


def install(project, version):
    project.write("../site-packages/library.py", "")
    project.write("../site-packages/library.dist-info/RECORD", "library.py,,\n")
    metadata = f"Metadata-Version: 2.1\nName: library\nVersion: {version}\n"
    project.write("../site-packages/library.dist-info/METADATA", metadata)


def trials(project):
    return len((project / "../log").read_text().split())


def kill_in_trial(project, number):
    process = project.start("cache", "refresh", env=os.environ | {"HANG": str(number)})
    wait_for((project / "../hangs").exists)
    process.send_signal(signal.SIGKILL)
    process.communicate()


def kept_files():
    return list(Path(os.environ["BENCHPARITY_CACHE"]).glob("blocks/*"))


@pytest.mark.parametrize(
    ("blocks", "trial", "finished"), [(2, 1, 0), (3, 4, 1), (4, 7, 3), (7, 14, 6)]
)
def test_after_a_kill_only_the_block_under_way_runs_again(project, blocks, trial, finished):
    declare(project, blocks)
    kill_in_trial(project, trial)
    assert not any("hunter2" in path.read_text() for path in kept_files())
    assert ("Going on from" in project.refresh()) == bool(finished)
    assert trials(project) == trial + 2 * (blocks - finished)
    samples = project.cases()[0]["timing"]
    assert [(s["block"], s["round"]) for s in samples] == [divmod(n, 2) for n in range(2 * blocks)]
    assert not kept_files()


def test_damaged_blocks_and_those_of_anything_else_are_never_reused(project):
    kill_in_trial(project, 3)
    (kept,) = kept_files()
    files = kept, project / "../log", *project.folder.glob("benchmarks/*.*")
    after_the_kill = {path: path.read_bytes() for path in files}
    other = structs.replace(hardware.hardware(), cpu="Another")
    for change in ("code", "declaration", "version", "hardware", "threads", "force", "damage"):
        with pytest.MonkeyPatch.context() as patch:
            if change == "code":
                project.edit("benchmarks/clock.py", "now = 0.0", "now = 1.0")
            elif change == "declaration":
                project.edit("benchmarks/benchparity.toml", "blocks = 2", "blocks = 2\nseed = 1")
            elif change == "version":
                install(project, "2.0")
            elif change == "hardware":
                patch.setattr(hardware, "hardware", lambda: other)
            elif change == "threads":
                patch.setenv("OMP_NUM_THREADS", "7")
            elif change == "damage":
                kept.write_text('{"tally": 1}')
            assert "Going on" not in project.refresh(*["--force"] * (change == "force")), change
            assert (trials(project), project.row()["n"]) == (3 + 4, 4), change
        shutil.rmtree(project / "benchmarks/results")
        install(project, "1.0")
        for path, content in after_the_kill.items():
            path.write_bytes(content)
    assert "Going on from" in project.refresh()  # So each change was the only obstacle.


def test_a_package_that_only_timed_trials_import_counts_for_kept_blocks(project):
    project.edit("benchmarks/bench.py", "time, library", "time")
    project.edit(
        "benchmarks/bench.py", "        with open(", "        import library\n        with open("
    )
    kill_in_trial(project, 3)
    install(project, "2.0")
    assert "Going on" not in project.refresh()


@pytest.mark.parametrize(("trial", "is_kept"), [(4, False), (30, True)])
def test_times_of_kept_workers_are_saved_only_once_those_are_checked(project, trial, is_kept):
    clock = "import itertools, time\ntime.perf_counter = itertools.count().__next__\nspend = abs"
    project.write("benchmarks/clock.py", clock)  # It changes no global, so workers are kept.
    variant = '{ call = "bench:old", env.BENCHPARITY_FORK = "0" }'
    project.declare("blocks = 7\nrounds = 2\nsweep.n = [2, 3]", new=variant)
    kill_in_trial(project, trial)
    assert ("Going on" in project.refresh()) == is_kept


@pytest.mark.parametrize(("trial", "status", "blocks"), [(7, 1, 7), (12, 0, 5)])
def test_at_the_time_limit_five_blocks_make_a_record(project, monkeypatch, trial, status, blocks):
    declare(project, blocks=7)
    real, hangs = time.monotonic, project / "../hangs"
    with monkeypatch.context() as patch:
        patch.setenv("HANG", str(trial))
        patch.setattr(time, "monotonic", lambda: real() + 900 * hangs.exists())
        patch.setattr("sphinx_benchparity.engine.processes.ranks._LONGEST_WAIT", 0.05)
        told = project.refresh("--time-limit", "10 min", status=status)
    assert ("no time to finish 'job'" in told) == bool(status)
    assert project.measured()["n"] == 2 * blocks


def test_a_wait_for_the_lock_names_its_holder_and_ends_at_the_limit(project, monkeypatch):
    clock = mock.Mock(wraps=time, sleep=mock.Mock())  # Each sleep takes a minute on it, at once.
    clock.monotonic = lambda: time.monotonic() + 60 * clock.sleep.call_count
    monkeypatch.setattr(lock, "time", clock)
    with machine_lock(print):
        told = project.refresh("--time-limit", "10 min", status=1)
    assert f"Waiting for another measurement to end: process {os.getpid()} of " in told


def test_a_mistaken_limit_is_explained(project):
    assert "--time-limit: " in project.refresh("--time-limit", "soon", status=2)


def test_progress_is_that_of_the_whole_run(project):
    project.declare("blocks = 2\nsweep.n = [1, 2, 3]", name="sweep", add=True, new="bench:old")
    assert "  sweep: measuring (25%" in project.refresh()


def test_the_time_left_is_estimated_from_the_blocks_of_this_run(project, monkeypatch):
    declare(project, 7)
    kill_in_trial(project, 7)  # Three blocks are finished.
    shares = []
    monkeypatch.setattr(events, "time_left", lambda _, done: shares.append(done) or "")
    project.refresh()
    # The rehearsal and the other four blocks are this run's work.
    assert sorted(set(shares)) == pytest.approx([0, 0.2, 0.4, 0.6, 0.8])
