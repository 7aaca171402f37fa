"""A doubt withholds every claim, until it is accepted. An honest benchmark raises none."""

import json
import re

import pytest

import made_up
from sphinx_benchparity.store import records
from workspace import costing, text_of

pytestmark = pytest.mark.usefixtures("two_blocks")
DECLARATION = "benchmarks/benchparity.toml"
VARIANTS = {"old": "work:run", "new": "work:run"}


def record(project, old, new):
    """`old` and `new` have the times of a block's rounds."""
    return made_up.record(project, made_up.TODAY, {}, {"old": [old] * 3, "new": [new] * 3})


@pytest.fixture
def halved(project):
    """A project in which `new` takes half the time, for half the steps."""
    project.declare('budget = { time = "5%", "time/step" = "5%" }', **VARIANTS)
    made = record(project, old=[10, 10], new=[5, 5])
    for sample in made.cases[0].timing:
        sample.counts = {"step": sample.values["time"], "epoch": 1}
    made_up.store(project, made)
    return project


def test_unequal_work_falls_on_totals_and_not_on_the_metric_per_that_count(halved):
    found = {m: halved.row(m) for m in ("time", "time/epoch", "time/step")}
    assert [row["doubts"] for row in found.values()] == [["unequal-work"], ["unequal-work"], []]
    assert (found["time"]["verdict"], found["time/step"]["verdict"]) == ("inconclusive", "within")
    assert "step count differs: 5 for new, 10 for old" in str(found["time/step"]["caveats"])


def test_a_doubt_leads_the_page_marks_numbers_and_fails_claims(halved):
    halved.page("""
        .. benchmark-parity:: job

        It is :parity:`job new time ratio`, :parity-claim:`faster <job new time -30%>`, and
        :parity-claim:`as fast per step <job new time/step 5%>`.
    """)
    assert "the claim 'faster' is not supported" in halved.build().err
    section = halved.html().select_one(".benchparity")
    assert text_of(section).startswith("In doubt The step count differs")
    assert re.search(r"new is 2.00× faster[^.]*\(in doubt: unequal work\)", text_of(section))
    assert "new (in doubt)" in text_of(section.select_one("svg"))
    assert not section.select(".benchparity-good")
    assert (
        "It is 0.50× [in doubt: unequal work], faster [not supported by the measurements], and "
        "as fast per step."
    ) in text_of(halved.html())


def test_a_doubt_withholds_best_and_stays_out_of_the_mean(halved):
    for name in ("job2", "job3"):
        halved.declare(name=name, add=True, **VARIANTS)
        records.write(halved / "benchmarks/results", name, "box", record(halved, [2], [1]))
    shown = halved.run("show", "job*", "--metrics", "time").out
    assert re.findall(r"(?m)^(job\d?) .*best", shown) == ["job2", "job3"]
    assert "Geometric mean of 2 of 3 rows" in shown


def test_a_doubt_fails_a_strict_check_with_no_budget_and_leaves_over_alone(halved):
    halved.declare(**VARIANTS)
    assert halved.run("check").status == 0
    strict = halved.run("check", "--strict")
    assert strict.status == 1
    assert 'set accept = ["unequal-work"]' in strict.out
    halved.declare('budget = { time = "-90%" }', **VARIANTS)
    assert halved.row()["verdict"] == "over"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("budget", 'accept = ["unequal-work"]\nbudget'),
        ('new = "work:run"', 'new = { call = "work:run", accept = ["unequal-work"] }'),
    ],
)
def test_accepting_makes_it_a_plain_caveat_and_costs_no_measurement(halved, old, new):
    halved.edit(DECLARATION, old, new)
    row = halved.row()
    assert (row["state"], row["verdict"], row["doubts"]) == ("fresh", "within", [])
    assert "step count differs" in str(row["caveats"])
    assert halved.run("check", "--strict").status == 0


def test_only_a_doubt_can_be_accepted(project):
    project.declare('accept = ["unequal_work"]')
    assert "Did you mean 'unequal-work'?" in project.refresh(status=2)


def test_a_baseline_that_is_too_short_puts_the_ratio_in_doubt(project):
    project.declare('budget = { time = "1 s" }', old=costing(2e-5), new=costing(0.01))
    made_up.store(project, record(project, old=[2e-5], new=[0.01]))
    row = project.row()
    assert (row["doubts"], row["verdict"]) == (["too-short"], "inconclusive")
    project.declare(old=costing(2e-5, 'accept = ["too-short"]'), new=costing(0.01))
    assert project.row()["doubts"] == []


@pytest.mark.parametrize(
    ("theirs", "doubts"),
    [("def work(): pass", ["other-copy"]), ("def load(): pass", [])],
    ids=["the same package", "only the same name"],
)
def test_the_projects_package_from_somewhere_else(project, tmp_path, monkeypatch, theirs, doubts):
    project.write("src/mylib/__init__.py", "def work(): return 2")
    project.write("../site-packages/mylib/__init__.py", theirs)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    source = "import mylib\nfrom clock import spend\ndef old(t): spend(1)\nnew = old"
    project.code(source, "blocks = 1")
    assert project.measured()["doubts"] == doubts
    monkeypatch.setenv("PYTHONPATH", str(project / "src"))
    project.refresh("--force")
    assert project.row()["doubts"] == []


def test_honest_pools_threads_and_outputs_raise_no_doubt(project):
    source = """
        import datetime, decimal, io, multiprocessing, pathlib, queue, threading, time
        from concurrent.futures import ThreadPoolExecutor
        threads, inbox = ThreadPoolExecutor(2), queue.SimpleQueue()
        processes = multiprocessing.Pool(1)
        def serve():
            while True: inbox.get()
        threading.Thread(target=serve, daemon=True).start()
        def watch():
            while True: time.sleep(0.5)
        threading.Thread(target=watch, daemon=True).start()
        def old(trial):
            threads.submit(time.sleep, 0.002).result()
            processes.apply(time.sleep, [0.002])
            trial.count(step=0.1 + 0.2 if trial.params else 0.3)
            things = [datetime.date.min, decimal.Decimal(1), pathlib.Path("a"), io.BytesIO(b"x")]
            return {"things": things, "error": 0.0, "failures": 0}
    """
    project.write("benchmarks/bench.py", source)
    project.declare(
        'passes = ["memory"]', old="bench:old", new='{ call = "bench:old", params.a = 1 }'
    )
    assert project.measured()["outputs"] == "match"
    assert [row["doubts"] for row in project.rows() if row["doubts"]] == []


def test_a_large_gain_is_within_budget_in_spite_of_costly_trials(project):
    project.declare('budget = { time = "5%" }')
    made_up.store(project, record(project, old=[20] * 5, new=[1, 1, 1, 2, 1]))
    row = project.row()
    assert row["verdict"] == "within"
    assert "occasional costly trials" in str(row["caveats"])
    assert "faster, best" in project.run("show", "j*").out


def shown_for(project, rows):
    project.write("benchmarks/t.csv", "block,round,old,new\n" + "\n".join(rows))
    project.declare(old='{ file = "t.csv" }', new='{ file = "t.csv" }')
    return project.run("show").out


def test_a_large_change_with_a_wide_interval_says_why_it_is_unclear(project):
    shown = shown_for(project, ["1,1,1,3", "2,1,1,30"])
    assert "no clear difference from old in time (95% interval" in shown
    assert "since the trials vary too much" in shown


def test_a_large_change_with_no_interval_is_told_as_it_is(project):
    stats = [{"name": n, "stats": {"rounds": 9, "median": m}} for n, m in (("old", 1), ("new", 10))]
    project.write("benchmarks/t.json", json.dumps({"machine_info": {}, "benchmarks": stats}))
    project.declare(old='{ file = "t.json" }', new='{ file = "t.json" }')
    assert "new is 10× slower than old (no interval)" in project.run("show").out


def test_a_difference_never_contradicts_the_figures_beside_it(project):
    shown_for(project, [f"{n},1,{10 if n < 4 else 1},{1 if n < 4 else 0.1}" for n in range(10)])
    old, new = project.row(variant="old"), project.row()
    assert (old["typical"], new["typical"], new["difference"]) == pytest.approx((1, 0.1, -0.9))
    assert new["difference_low"] < -4.14  # The mean of the blocks' own differences.
