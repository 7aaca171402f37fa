"""What must hold of every comparison in words, on generated records and imported tables."""

import re
import shutil
from datetime import datetime, timezone

import pytest
import steady
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import made_up
from sphinx_benchparity.model.record import OwnMetric, Run
from workspace import costing

GENERATED = settings(
    max_examples=80,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
NUMBER = r"[-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
UP, DOWN = r"longer|slower|higher|as long", r"less time|faster|\blower"


@st.composite
def samples(draw):
    """Two variants' values by block: of any size and ratio, constant or noisy, with stalls."""
    chance = draw(st.randoms(use_true_random=True))
    chance.seed(draw(st.integers(0, 99)))
    level = draw(st.sampled_from([3e-12, 8e-10, 6e-6, 0.02, 82.03, 4e5]))
    ratio = draw(st.sampled_from([1, 1, 0.99915, 1.0001, 1.01, 1.4, 0.6, 0.02, 53]))
    noise, spread = draw(st.sampled_from([0, 0.001, 0.1])), draw(st.sampled_from([0, 0, 2]))
    sizes = [level * chance.lognormvariate(0, spread) for _ in range(draw(st.integers(1, 12)))]
    sides = {
        name: [[size * factor * chance.lognormvariate(0, noise)] for size in sizes]
        for name, factor in (("old", 1), ("new", ratio))
    }
    if stalled := draw(st.sampled_from([None, None, "old", "new"])):
        sides[stalled][0][0] *= 50
    return sides


def measured(project, cases, metric="time"):
    shutil.rmtree(project / "benchmarks/results", ignore_errors=True)
    project.declare(f"sweep.n = {list(range(len(cases)))}" if cases[1:] else "")
    own = None if metric == "time" else OwnMetric("", "lower")
    for n, blocks in enumerate(cases):
        case, now = {"n": n} if cases[1:] else {}, datetime.now(timezone.utc)
        made_up.store(project, made_up.record(project, now, case, blocks, metric=metric, own=own))


def imported(project, blocks, paired):
    lines = [
        f"{name},{value!r}" + (f",{block}" if paired else "")
        for name in blocks
        for block, (value,) in enumerate(blocks[name])
    ]
    project.write("benchmarks/t.csv", "\n".join(["variant,time" + ",block" * paired, *lines]))
    project.declare('accept = ["pooled-rows"]', old='{ file = "t.csv" }', new='{ file = "t.csv" }')


def shown(project, metric):
    """The summary, and the table's cells by variant."""
    lines = project.run("show", f"--metrics={metric}", "--format=markdown").out.splitlines()
    summary = next(line for line in lines if "**" in line and not line.startswith(">"))
    cells = [line.strip("| ").split(" | ") for line in lines if line.startswith("|")]
    return summary.replace("**", ""), {each[0]: each[1:] for each in cells}


@GENERATED
@given(samples(), st.sampled_from(["time", "error", "paired table", "unpaired table"]))
def test_one_comparison(project, blocks, source):
    metric = "error" if source == "error" else "time"
    if source.endswith("table"):
        imported(project, blocks, source == "paired table")
    else:
        measured(project, [blocks], metric)
    old, new = project.rows(f"--metrics={metric}")
    summary, cells = shown(project, metric)

    assert (new["ratio"] > 1) == (new["difference"] > 0)
    assert (new["ratio"] < 1) == (new["difference"] < 0)
    goes_up, goes_down = (bool(re.search(words, summary)) for words in (UP, DOWN))
    if goes_up or goes_down:
        assert (goes_up, goes_down) == (new["ratio"] > 1, new["ratio"] < 1), summary
        assert new["change"] != "unclear" or "no interval" in summary, summary
    else:
        assert new["change"] == "unclear", summary
    if new["change"] == "higher" and new["ratio"] > 2 and metric == "time":
        assert "× slower" in summary

    for low, high in re.findall(rf"({NUMBER})\D{{0,3}} to ({NUMBER})", f"{summary} {cells}"):
        assert float(low) < float(high), (summary, cells)
    assert 0 not in [float(cells[name][0].split()[0]) for name in ("old", "new")]
    assert cells["new"][1].partition(" (")[0] in summary or "the same" in cells["new"][1]
    if new["change"] != "unclear" and old["median"] != pytest.approx(new["median"], abs=0):
        assert cells["old"][0] != cells["new"][0]


@GENERATED
@given(st.lists(samples(), min_size=2, max_size=3), st.booleans())
def test_a_sweep(project, cases, all_alike):
    measured(project, cases[:1] * 2 if all_alike else cases)
    rows, (summary, _) = project.rows("--metrics=time", variant="new"), shown(project, "time")
    for words, change in ((UP, "higher"), (DOWN, "lower")):
        is_told = bool(re.search(words, summary))
        is_clear = any(row["change"] == change for row in rows)
        assert is_told == is_clear or (is_told and "no interval" in summary), summary
    assert "differs" not in summary
    if ends := re.search(r"from (.*?) at n=\d to (.*?) at n=\d", summary):
        assert ends[1] != ends[2]


@pytest.mark.parametrize(
    ("cost", "budget", "told"),
    [
        (53, "5%", "new is 53× slower than old, over the budget of 5%"),
        (0.8, "2x", "short of the budget of 2x"),
        (1.25, "1 ms", "25.0% longer than old, or 250 ms more, over the budget of 1 ms"),
    ],
)
def test_the_page_the_gate_and_a_claim_use_the_same_words(project, cost, budget, told):
    project.declare(f'budget.time = "{budget}"')
    blocks = {"old": [[1.0]] * 3, "new": [[cost]] * 3}
    made_up.store(project, made_up.record(project, datetime.now(timezone.utc), {}, blocks))
    project.write(
        "README.md",
        f"It is <!-- parity-claim: job new time {budget} -->fast<!-- /parity-claim -->.",
    )
    claim = [line for line in project.run("sync").err.splitlines() if "the claim" in line]
    for text in (project.run("show").out, project.run("check").out, claim[0]):
        assert told in text


def test_many_variants_and_metrics_share_a_sentence_if_their_changes_are_equal(project):
    costs = {"old": 1, "near": 1.04, "same": 1, "far": 3}
    project.declare(**dict.fromkeys(costs, "work:run"))
    runs = dict.fromkeys(list(costs)[1:], Run("measured", outputs="match", compared=["loss"]))
    made = steady.record(project, costs, runs=runs)
    for sample in made.cases[0].timing:
        sample.counts = {"epoch": 2}
    made_up.store(project, made)
    summary = project.run("show", "--metrics=time,time/epoch").out.splitlines()[0]
    assert summary.startswith(
        "Compared with old, near takes 4.0% longer, same takes the same time, and far is 3.00× "
        "slower. All give the same loss."
    )
    assert "interval" not in summary


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (1 + 1e-9, "Both give the same loss."),
        (1.05, "The outputs of new match within atol = 0.1, and the largest difference is 0.05."),
    ],
)
def test_outputs_are_the_same_only_within_the_default_tolerance(project, answer, told):
    keys = "blocks = 1\ntolerance.atol = 0.1"
    project.declare(keys, old=costing(1), new=costing(1, answer=answer))
    project.refresh()
    assert told in project.run("show").out
