"""From a declaration to a verdict, through real workers on a fake clock."""

import getpass
import json
import os
import pty
import socket
from collections import Counter
from contextlib import suppress

import pytest

from workspace import costing

pytestmark = pytest.mark.usefixtures("two_blocks")


@pytest.fixture(scope="module")
def budgeted(new_project):
    project = new_project()
    halved = {f"gain{n}": costing(0.5, f'budget.time = "-{n}%"') for n in (20, 60)}
    variants = {"old": costing(1), "new": costing(1.25), "same": costing(1), **halved}
    project.declare('blocks = 3\nbudget = { time = "5%" }', **variants)
    project.refresh()
    return project


def test_a_planted_slowdown_reads_true_and_is_over_budget(budgeted):
    row = budgeted.row()
    assert row["ratio"] == pytest.approx(1.25)
    assert (row["verdict"], row["change"], row["outputs"]) == ("over", "higher", "match")
    assert (row["state"], row["n"], row["budget"]) == ("fresh", 6, "5%")


def test_identical_code_is_within_budget(budgeted):
    row = budgeted.row(variant="same")
    assert (row["verdict"], row["change"]) == ("within", "unclear")


def test_a_cost_on_every_fifth_call_is_not_within_budget(project):
    source = """
        import itertools
        from clock import spend
        calls = itertools.count(1)
        def old(trial): spend(1)
        def new(trial): spend(1 if next(calls) % 5 else 2)
    """
    project.code(source, 'rounds = 5\nbudget = { time = "5%" }')
    row = project.measured()
    assert row["ratio"] == pytest.approx(1)
    assert row["verdict"] == "inconclusive"
    assert any("occasional costly trials" in each and "+20" in each for each in row["caveats"])


@pytest.mark.parametrize(("variant", "verdict"), [("gain20", "within"), ("gain60", "over")])
def test_a_negative_budget_demands_a_gain(budgeted, variant, verdict):
    assert budgeted.row(variant=variant)["verdict"] == verdict


def test_a_large_ratio_is_told_as_a_multiple(project):
    project.declare(old=costing(1), new=costing(40))
    assert "new is 40× slower than old" in project.refresh()


def test_rounds_share_a_seed_and_blocks_get_fresh_processes(project):
    source = """
        import json, os, random
        from clock import spend
        def old(trial, name="old"):
            spend(1)
            with open("log", "a") as log:
                entry = [name, os.getpid(), trial.seed, trial.warmup, random.random()]
                print(json.dumps(entry), file=log)
        def new(trial): old(trial, "new")
    """
    project.code(source, "blocks = 6\nrounds = 6")
    project.refresh()
    log = list(map(json.loads, (project / "benchmarks/log").read_text().splitlines()))
    log = log[2:]  # Without the rehearsal.
    timed = [entry for entry in log if not entry[3]]
    rounds = list(zip(timed[::2], timed[1::2], strict=True))
    assert len(log) - len(timed) == 12
    assert set(Counter(entry[1] for entry in log).values()) == {7}
    assert all(a[0] != b[0] and a[2:] == b[2:] for a, b in rounds)
    assert len({a[2] for a, _ in rounds}) == 36
    assert {a[0] for a, _ in rounds} == {"old", "new"}


def test_only_marked_regions_are_timed_and_they_add_up(project):
    project.code("""
        from clock import spend
        def old(trial): spend(3)
        def new(trial):
            spend(100)
            for _ in range(2):
                with trial.timed():
                    spend(3)
                spend(100)
    """)
    assert project.measured()["median"] == pytest.approx(6)


def test_sweeps_counts_and_own_metrics(project):
    source = """
        from clock import spend
        def old(trial, speed=100):
            spend(trial.params["size"])
            trial.count(step=4)
            trial.metric("speed", speed, unit="img/s", better="higher")
        def new(trial): old(trial, speed=80)
    """
    project.code(source, 'sweep = { size = [2, 8] }\nbudget = { speed = "10%" }')
    project.refresh()
    assert project.row("time/step", case={"size": 8})["median"] == pytest.approx(2)
    speed = project.row("speed", case={"size": 2})
    assert (speed["unit"], speed["change"], speed["verdict"]) == ("img/s", "lower", "over")


def test_differing_counts_get_a_caveat(project):
    project.code("def old(trial): trial.count(step=4)\ndef new(trial): trial.count(step=3)")
    assert any("step count differs: 3" in each for each in project.measured()["caveats"])


def test_a_skip_carries_its_reason(project):
    project.code("def old(trial): pass\ndef new(trial): trial.skip('no kernel')")
    row = project.measured()
    assert (row["state"], row["reason"], row["median"]) == ("skipped", "no kernel", None)


def test_gpu_memory_on_a_cpu_is_skipped_and_never_zero(project):
    project.declare('passes = ["memory"]\nbudget = { gpu_memory = "1%" }')
    row = project.measured("gpu_memory")
    assert (row["state"], row["median"], row["verdict"]) == ("skipped", None, None)
    assert "CPU" in row["reason"]
    assert project.run("check").status == 0
    assert project.run("check", "--strict").status == 1


def test_a_budget_on_a_metric_that_nothing_reports_is_an_error(project):
    project.declare('budget = { "time/epoc" = "1%" }')
    assert "Did you mean 'epoch'?" in project.refresh(status=2)


def test_precision_adds_blocks_until_the_interval_is_narrow(project):
    noisy = {"old": costing(1, noise=0.05), "new": costing(1.1, noise=0.05)}
    project.declare('blocks = 5\nprecision = "3%"', **noisy)
    row = project.measured()
    assert row["n"] > 10
    assert row["ratio_high"] - row["ratio_low"] <= 0.06


def test_max_time_cuts_rounds_and_then_blocks(project):
    project.declare('blocks = 20\nrounds = 9\nmax_time = "1 ms"')
    row = project.measured()
    assert row["n"] == 5
    assert any("Only 5 blocks" in each for each in row["caveats"])


def test_a_second_refresh_measures_nothing_unless_forced(project):
    project.declare()
    project.refresh()
    assert "'job' is fresh" in project.refresh()
    assert len(project.records()) == 1
    project.refresh("--force")
    assert "measured 2 times" in project.run("show").out


def test_workers_inherit_the_environment_and_may_print_anything(project, monkeypatch):
    monkeypatch.setenv("INHERITED", "7")
    project.code("""
        import os
        from clock import spend
        print("<benchparity on import>")
        def old(trial): spend(1)
        def new(trial):
            os.write(1, b"\\n<benchparity AAAA>\\n\\xff")
            spend(int(os.environ["INHERITED"]))
    """)
    assert project.measured()["ratio"] == pytest.approx(7)


def test_within_a_round_a_trial_begins_on_the_core_where_the_last_one_ended(project):
    project.code("""
        import os
        from sphinx_benchparity.worker.trial import cores
        asked = []
        cores.move_to, cores.current = asked.append, os.getpid
        def old(trial):
            trial.metric("asked", asked[-1] or 0)
            trial.metric("ended", os.getpid())
        new = old
    """)
    project.refresh()
    trials = [sample["values"] for sample in project.record()["cases"][0]["timing"]]
    assert [each["asked"] for each in trials[1::2]] == [each["ended"] for each in trials[::2]]


def test_without_resident_workers_only_one_is_alive(project):
    source = """
        import fcntl, functools
        @functools.cache
        def claim():
            device = open("device", "w")
            fcntl.flock(device, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return device
        def old(trial): claim()
        new = old
    """
    project.code(source)
    assert "BlockingIOError" in project.refresh(status=1)
    project.code(source, "resident = false")
    assert project.measured()["n"] == 4


def test_a_record_names_no_path_host_user_or_secret(project, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    project.code("""
        import getpass, os, socket
        def old(trial): trial.note(at=os.getcwd(), host=socket.gethostname())
        def new(trial): open("/srv/" + getpass.getuser() + "/absent")
    """)
    project.refresh(status=1)
    text = project.records()[0].read_text()
    private = [str(project.folder), "hunter2", "/srv/", f"/{getpass.getuser()}/"]
    private += [f'"{socket.gethostname()}"'] * (socket.gethostname() not in ("localhost", "runner"))
    assert [each for each in private if each in text] == []


def test_a_terminal_gets_a_bar_and_a_log_gets_lines(project):
    project.declare("blocks = 3")
    assert "job: timing (25%" in project.refresh()
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    process = project.start("cache", "refresh", "--force", stderr=theirs, env=environment)
    os.close(theirs)
    drawn = b""
    with suppress(OSError):  # A terminal ends with an error.
        while chunk := os.read(ours, 4096):
            drawn += chunk
    os.close(ours)
    process.communicate()
    assert b"block 2 of 3" in drawn
    assert b"s left" in drawn
