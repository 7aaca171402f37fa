"""Figures over several cases, and the cases that they must not leave out in silence."""

import json

from workspace import text_of

SWEEP = """
from clock import spend

def old(trial):
    spend(8)
    trial.count(step=1)
    return 1

def new(trial):
    kind = trial.params["kind"]
    if kind == "skip":
        trial.skip("not here")
    if kind == "fail":
        raise RuntimeError("broken")
    spend({"two": 4, "eight": 1}.get(kind, 0.5))
    trial.count(step=2 if kind == "doubt" else 1)
    return 2 if kind == "wrong" else 1
"""
SOUND = "kind=two kind=eight"
ROLES = {
    f"time speedup max {SOUND}": "8.0×",
    f"step/time speedup range {SOUND}": "2.0× to 8.0×",
    f"time speedup mean {SOUND}": "4.0×",
    f"time percent min {SOUND}": "-87.5%",
    f"time median mean {SOUND}": "2.50 s",
    f"time speedup max {SOUND} kind=doubt": "16.0× [in doubt: unequal work]",
    f"time speedup max {SOUND} kind=skip": "8.0× (2 of 3 cases: 1 skipped)",
    f"time median min {SOUND} kind=wrong": "1.00 s [2 of 3 cases: 1 with different outputs]",
    "time speedup max kind=wrong": "? [outputs differ]",
    f"time verdict max {SOUND}": "? [not measured]",
}


def test_an_aggregate_says_what_it_leaves_out(project):
    kinds = 'blocks = 2\nrounds = 1\nsweep.kind = ["two", "eight", "doubt", "skip", "wrong"]'
    project.code(SWEEP, kinds)
    project.run("cache", "refresh")
    claims = [f":parity-claim:`yes <job new time {each} {SOUND}>`" for each in ("2x", "3x")]
    project.page("\n\n".join([*(f":parity:`job new {role}`" for role in ROLES), *claims]))
    warnings = project.build().err
    assert [text_of(each) for each in project.html().select("section > p")] == [
        *ROLES.values(),
        *("yes", "yes [not supported by the measurements]"),
    ]
    assert "verdict has no max" in warnings
    assert "2.00× faster than old, short of the budget of 3x" in warnings

    project.edit("benchmarks/benchparity.toml", '"doubt", "skip", "wrong"', '"fail", "unmeasured"')
    project.refresh("--case", "kind=fail", status=1)
    project.page(":parity:`job new time speedup max`")
    assert "benchparity.failed" in project.build().err
    assert "2 of 4 cases: 1 failed, 1 not measured]" in text_of(project.html())


def run_out_of_memory(path, variant):
    record = json.loads(path.read_text())
    (case,) = record["cases"]
    case["runs"][variant] = {"status": "skipped", "out_of_memory": True}
    case["timing"] = [sample for sample in case["timing"] if sample["variant"] != variant]
    path.write_text(json.dumps(record))


def test_the_gate_excuses_only_a_baseline_that_ran_out_of_memory(project):
    project.declare('blocks = 2\nrounds = 1\nsweep.n = [1, 2]\nbudget.time = "50%"')
    project.refresh()
    first, second = project.records()
    whole = second.read_text()
    run_out_of_memory(second, "new")
    assert "skipped: it ran out of memory" in project.run("check", "--strict").out
    second.write_text(whole)
    run_out_of_memory(second, "old")
    assert project.run("check", "--strict").status == 0
    project.page(":parity:`job new time ratio max`, :parity:`job old time median n=2`")
    told = "1.25× (1 of 2 cases: 1 where the baseline ran out of memory), OOM"
    assert told in text_of(project.built())
    run_out_of_memory(first, "old")
    assert project.run("check", "--strict").status == 1
