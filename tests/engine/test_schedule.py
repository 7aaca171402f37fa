"""What the runner and the workers do around a trial, seen from inside real ones."""

import itertools
import json
import os
import subprocess
import sys

import pytest

FORKS = sys.platform == "linux" and os.environ.get("BENCHPARITY_FORK") != "0"


def test_an_error_in_a_timed_trial_shows_the_users_frames_alone(project):
    project.code("def old(trial): pass\ndef new(trial): trial.warmup or next(iter([]))")
    told = project.refresh(status=1)
    assert "raised StopIteration (bench.py:2)" in told
    assert "sphinx_benchparity" not in told


@pytest.mark.parametrize(
    "choice", ["", "gc.set_threshold(gc.get_threshold()[0] * 9)", "gc.disable()"]
)
def test_trials_collect_garbage_as_a_plain_script_would(project, choice):
    settings = "json.dumps([gc.isenabled(), gc.get_threshold(), len(gc.callbacks)])"
    source = f"import gc, json\n{choice}\ndef old(t): t.note(gc={settings})\nnew = old"
    project.code(source, "blocks = 1")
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
        from clock import spend
        def log(event):
            with open("log", "a") as file:
                print(event, file=file)
        def slow_start():
            time.sleep(0.3 * ("SLOW" in os.environ))
            log("forked")
        os.register_at_fork(after_in_child=slow_start)
        def old(trial): log("trial"), spend(60)
    """
    project.code(source)
    project.declare(old="bench:old", new='{ call = "bench:old", env.SLOW = "1" }')
    project.refresh()
    events = (project / "benchmarks/log").read_text().split()
    in_a_row = [len(list(run)) for event, run in itertools.groupby(events) if event == "trial"]
    assert in_a_row == [2, 6, 6, 6]  # The rehearsal, and three blocks.


def test_each_trial_starts_seeded_with_its_own_params(project):
    source = """
        import numpy
        def old(trial):
            trial.params["sizes"].pop()
            return numpy.random.rand(3)
        new = old
    """
    project.code(source, "params.sizes = [1]\nblocks = 1")
    row = project.measured()
    assert (row["state"], row["outputs"]) == ("fresh", "match")
