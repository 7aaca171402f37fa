"""A short job is timed warm. The CPU's cache is a file that names who ran last."""

import json

import pytest

pytestmark = pytest.mark.usefixtures("two_blocks")

CACHE = """
    import json, os, pathlib
    from clock import spend
    streak = 0
    def run(trial, name, cost, cold_calls):
        global streak
        last = pathlib.Path("last")
        streak = streak + 1 if last.exists() and last.read_text() == name else 0
        last.write_text(name)
        spend(cost * (2 if streak < cold_calls else 1))
        with open("log", "a") as log:
            print(json.dumps([name, os.getpid(), trial.seed, trial.warmup]), file=log)
    def old(trial): run(trial, "old", trial.params["cost"], 0)
    def new(trial): run(trial, "new", 1.5 * trial.params["cost"], trial.params["cold_calls"])
"""


def calls(project, name):
    log = map(json.loads, (project / "benchmarks/log").read_text().splitlines())
    return [entry[1:] for entry in log if entry[0] == name]


def in_last_worker(calls):
    return [warmup for pid, _, warmup in calls if pid == calls[-1][0]]


@pytest.mark.parametrize("cold_calls", [1, 2])
def test_a_job_whose_first_calls_are_slow_reads_as_in_a_loop(project, cold_calls):
    project.code(CACHE, f"rounds = 9\nparams = {{ cost = 0.002, cold_calls = {cold_calls} }}")
    assert project.measured()["ratio"] == pytest.approx(1.5)
    old, new = ([(seed, warmup) for _, seed, warmup in calls(project, n)] for n in ("old", "new"))
    assert old == new
    assert len({seed for seed, _ in new}) == len(new)  # So no cache has a timed trial's answer.
    turns = "".join("w" if each else " " for each in in_last_worker(calls(project, "new"))[1:])
    lengths = set(map(len, turns.split()))
    assert (len(turns.split()), min(lengths) >= 2, len(lengths) > 1) == (9, True, True)


@pytest.mark.parametrize("params", ["cost = 0.002, cold_calls = 0", "cost = 1, cold_calls = 1"])
def test_a_job_that_is_warm_at_once_or_long_gets_no_lead_in(project, params):
    project.code(CACHE, f"params = {{ {params} }}")
    project.refresh()
    assert in_last_worker(calls(project, "new")) == [True, False, False]


def test_a_mismatch_is_not_excused_by_the_state_that_lead_ins_leave(project):
    counting = """
    def counted(job, error):
        calls = iter(range(1, 10**6))
        return lambda trial: (job(trial), next(calls) + error)[1]
    old, new = counted(old, 0.0), counted(new, 0.5)
    """
    project.code(CACHE + counting, "params = { cost = 0.002, cold_calls = 1 }")
    assert project.measured()["outputs"] == "mismatch"
