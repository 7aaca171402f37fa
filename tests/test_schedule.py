"""What the runner and the workers do around a trial, seen from inside real ones."""

import itertools
import json
import os
import subprocess
import sys
import time
from collections import defaultdict

import pytest

from sphinx_benchparity.project import Project
from sphinx_benchparity.runner.host.idle import CoreFinder
from sphinx_benchparity.runner.passes.pace import Pace
from workspace import costing

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells the core")
FORKS = sys.platform == "linux" and os.environ.get("BENCHPARITY_FORK") != "0"


def timed(project):
    return project.record()["cases"][0]["timing"]


@linux_only
def test_each_round_waits_once_and_starts_on_the_core_that_was_found(project, monkeypatch):
    allowed, waits = sorted(os.sched_getaffinity(0)), []

    def find(_self, _core, _round_time):
        waits.append(time.monotonic())
        return allowed[len(waits) % len(allowed)]

    monkeypatch.setattr(CoreFinder, "wait_for_idle_core", find)
    project.code("""
        import time
        from sphinx_benchparity.worker import cores
        asked = []
        cores.move_to = asked.append
        def old(trial):
            trial.metric("began", time.monotonic())
            trial.metric("core", asked[-1] or 0)
        new = old
    """)
    project.refresh()
    trials = [sample["values"] for sample in timed(project)]
    assert [sum(wait < trial["began"] for wait in waits) for trial in trials] == sorted(
        [1, 2, 3, 4, 5, 6] * 2
    )
    assert [trial["core"] for trial in trials[::2]] == [
        allowed[count % len(allowed)] for count in range(1, 7)
    ]


@pytest.mark.parametrize("stack", ["slots", "pointer"])
def test_offsets_differ_between_rounds_and_agree_within_one(project, stack):
    if stack == "pointer" and not os.access("/proc/self/syscall", os.R_OK):
        pytest.skip("the kernel does not tell the stack pointer")
    source = """
        import inspect, os
        def pointer():
            if not os.access("/proc/self/syscall", os.R_OK):
                return 0
            with open("/proc/self/syscall") as file:
                return int(file.read().split()[-2], 16)
        on_import = pointer()
        def old(trial):
            trial.metric("pointer", on_import - pointer())
            trial.metric("slots", sum(each.frame.f_code.co_stacksize for each in inspect.stack()))
        new = old
    """
    project.code(source, "rounds = 5")
    project.refresh()
    by_round = defaultdict(set)
    for sample in timed(project):
        by_round[sample["block"], sample["round"]].add(sample["values"][stack])
    assert all(len(offsets) == 1 for offsets in by_round.values())
    assert len(set.union(*by_round.values())) > 5


def test_an_error_in_a_timed_trial_shows_the_users_frames_alone(project):
    project.code("def old(trial): pass\ndef new(trial): trial.warmup or next(iter([]))")
    told = project.refresh(status=1)
    assert "raised StopIteration (bench.py:2)" in told
    assert "offsets" not in told


@pytest.mark.parametrize(
    "choice", ["", "gc.set_threshold(gc.get_threshold()[0] * 9)", "gc.disable()"]
)
def test_trials_collect_garbage_as_a_plain_script_would(project, choice):
    settings = "json.dumps([gc.isenabled(), gc.get_threshold(), len(gc.callbacks)])"
    project.code(f"import gc, json\n{choice}\ndef old(t): t.note(gc={settings})\nnew = old")
    project.refresh()
    plain = subprocess.check_output(
        [sys.executable, "-c", f"import gc, json\n{choice}\nprint({settings})"]
    )
    noted = project.record()["cases"][0]["runs"]["old"]["notes"]["gc"]
    assert json.loads(noted) == json.loads(plain)


@pytest.mark.skipif(not FORKS, reason="needs forking")
def test_no_worker_is_still_starting_during_a_trial(project):
    source = """
        import os, time
        def log(event):
            with open("log", "a") as file:
                print(event, file=file)
        def slow_start():
            time.sleep(0.3 * ("SLOW" in os.environ))
            log("forked")
        time.sleep(0.3)  # So that the launcher is kept, and forks only for workers from now on.
        os.register_at_fork(after_in_child=slow_start)
        def old(trial): log("trial")
    """
    project.code(source)
    project.declare(old="bench:old", new='{ call = "bench:old", env.SLOW = "1" }')
    project.refresh()
    events = (project / "benchmarks/log").read_text().split()
    assert [len(list(run)) for event, run in itertools.groupby(events) if event == "trial"] == [
        6
    ] * 3


def test_variants_that_run_one_after_another_wait_alike(project, monkeypatch):
    told = []
    monkeypatch.setattr(
        CoreFinder, "wait_for_idle_core", lambda _, core, seconds: told.append(seconds) or core
    )
    project.declare("resident = false", old=costing(1), new=costing(3))
    project.refresh()
    assert told == [0] * 4 + [told[4]] * 4 + [told[8]] * 4
    assert told[4] > 1


def test_a_wait_for_an_idle_core_does_not_cut_the_rounds_of_later_blocks(project):
    project.declare('blocks = 10\nrounds = 5\nmax_time = "20 s"')
    benchmark, now = Project.open(None, project.folder).declaration.select()[0], [0]
    pace = Pace(benchmark, lambda: now[0])
    for wait in (0, 3):
        pace.begin_block()
        for _ in range(10):
            pace.note_trial(0.1)
        pace.note_wait(wait)
        now[0] += 1 + wait
        pace.end_block()
    assert pace.rounds == 5


def test_garbage_from_the_import_is_freed_where_the_launcher_runs_the_trials(project, monkeypatch):
    monkeypatch.setenv("BENCHPARITY_FORK", "0")
    project.code("""
        import gc, weakref
        class Model: pass
        model = Model()
        model.itself, watched = model, weakref.ref(model)
        gc.collect()
        del model
        def old(trial): assert watched() is None
        new = old
    """)
    assert project.measured()["state"] == "fresh"


def test_each_trial_starts_seeded_with_its_own_params_and_no_garbage(project):
    source = """
        import gc, numpy, weakref
        gc.disable()
        class Model: pass
        earlier = weakref.WeakSet()
        def old(trial):
            assert not earlier
            model = Model()
            model.itself = model
            earlier.add(model)
            trial.params["sizes"].pop()
            return numpy.random.rand(3)
        new = old
    """
    project.code(source, "params.sizes = [1]")
    row = project.measured()
    assert (row["state"], row["outputs"]) == ("fresh", "match")
