"""Figures over several cases, and the cases that they must not leave out in silence."""

import made_up
from sphinx_benchparity.model.record import Run
from sphinx_benchparity.project import Project
from sphinx_benchparity.views import prose
from workspace import text_of

OUT_OF_MEMORY = Run("skipped", out_of_memory=True)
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


def store(project, case, seconds, steps=1, **runs):
    """`new` counts so many `steps`, and `old` one. A record replaces that of the same case."""
    blocks = {name: [[time]] * 2 for name, time in seconds.items()}
    made = made_up.record(project, made_up.TODAY, case, blocks, runs=runs)
    for sample in made.cases[0].timing:
        sample.counts = {"step": steps if sample.variant == "new" else 1}
    made_up.store(project, made)


def test_an_aggregate_says_what_it_leaves_out(project):
    project.declare('sweep.kind = ["two", "eight", "doubt", "skip", "wrong"]')
    store(project, {"kind": "two"}, {"old": 8, "new": 4})
    store(project, {"kind": "eight"}, {"old": 8, "new": 1})
    store(project, {"kind": "doubt"}, {"old": 8, "new": 0.5}, steps=2)
    store(project, {"kind": "skip"}, {"old": 8}, new=Run("skipped", "not here"))
    mismatch = Run("measured", outputs="mismatch")
    store(project, {"kind": "wrong"}, {"old": 8, "new": 0.5}, new=mismatch)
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
    store(project, {"kind": "fail"}, {"old": 8}, new=Run("failed", "raised RuntimeError"))
    project.page(":parity:`job new time speedup max`")
    assert "benchparity.failed" in project.build().err
    assert "2 of 4 cases: 1 failed, 1 not measured]" in text_of(project.html())


def test_the_gate_excuses_only_a_baseline_that_ran_out_of_memory(project):
    project.declare('sweep.n = [1, 2]\nbudget.time = "50%"')
    store(project, {"n": 1}, {"old": 1, "new": 1.25})
    store(project, {"n": 2}, {"old": 1}, new=OUT_OF_MEMORY)
    assert "skipped: it ran out of memory" in project.run("check", "--strict").out
    store(project, {"n": 2}, {"new": 1.25}, old=OUT_OF_MEMORY)
    assert project.run("check", "--strict").status == 0
    report = Project.open(None, project.folder).report
    roles = "job new time ratio max", "job old time median n=2"
    phrases = [prose.number(role, report) for role in roles]
    assert [(phrase.text, phrase.flaw, phrase.problems) for phrase in phrases] == [
        ("1.25× (1 of 2 cases: 1 where the baseline ran out of memory)", "", []),
        ("OOM", "", []),
    ]
    store(project, {"n": 1}, {"new": 1.25}, old=OUT_OF_MEMORY)
    assert project.run("check", "--strict").status == 1
