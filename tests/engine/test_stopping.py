"""Measuring stops when the answer is precise, and the intervals still hold."""

import math
import random
import statistics
from types import SimpleNamespace

import pytest
from scipy import stats

from sphinx_benchparity.analysis.comparison import compare
from sphinx_benchparity.analysis.intervals import after_early_stop, geometric_mean
from sphinx_benchparity.analysis.series import observe
from sphinx_benchparity.engine.passes.schedule import EARLY_STOPS
from sphinx_benchparity.engine.plan import CaseSamples, Stopping
from sphinx_benchparity.model.metrics import BUILT_IN
from sphinx_benchparity.model.record import Case, Conditions, Sample
from workspace import costing

TIME = BUILT_IN["time"]


def declare(project, keys="rounds = 1", ratio=1.1, noise=0.0):
    variants = f"old = {costing(1)}\nnew = {costing(ratio, noise=noise)}"
    text = f"[benchmarks.job]\npasses = []\n{keys}\n[benchmarks.job.variants]\n{variants}"
    project.write("benchmarks/benchparity.toml", text)


def case_of(logs):
    """With the logarithm of each block's ratio."""
    samples = [Sample("old", block, 0, {"time": 1}) for block in range(len(logs))]
    samples += [Sample("new", block, 0, {"time": math.exp(log)}) for block, log in enumerate(logs)]
    return Case({}, {}, Conditions(), samples)


def ratio_of(logs, confidence=0.95):
    sides = (observe(case_of(logs), name, TIME) for name in ("old", "new"))
    return compare(*sides, TIME, confidence=confidence).typical.ratio


@pytest.mark.parametrize(
    ("keys", "ratio", "noise", "blocks"),
    [
        ("", 1.1, 0.002, 5),
        ("", 1.1, 0.03, 10),
        ("", 10, 0.03, 5),  # Known to a tenth of the change.
        ("blocks = 10", 1.1, 0.002, 10),
        ('precision = "5%"', 1.1, 0.002, 10),
    ],
)
def test_a_case_gets_five_blocks_if_that_is_precise(project, keys, ratio, noise, blocks):
    declare(project, f"rounds = 1\n{keys}", ratio, noise)
    row = project.measured()
    assert row["n"] == blocks
    assert "Only" not in str(row["caveats"])
    times = [
        [s["values"]["time"] for s in project.cases()[0]["timing"] if s["variant"] == name]
        for name in ("old", "new")
    ]
    logs = [math.log(new / old) for old, new in zip(*times, strict=True)]
    expected = stats.ttest_1samp(logs, 0).confidence_interval(0.98 if blocks == 5 else 0.95)
    assert (row["ratio_low"], row["ratio_high"]) == pytest.approx(list(map(math.exp, expected)))


def test_a_case_that_is_precise_after_seven_blocks_stops_there(project, monkeypatch):
    monkeypatch.setattr(Stopping, "may_stop_early", lambda _, so_far: so_far.case.timing[12:])
    declare(project, noise=0.03)
    assert project.measured()["n"] == 7
    assert project.cases()[0]["conditions"]["stopped_early"]


def test_declaring_the_default_number_of_blocks_makes_an_early_stop_stale(project):
    declare(project)
    project.refresh()
    declare(project, "rounds = 1\nblocks = 10")
    assert "blocks changed" in project.row()["reason"]


def test_short_trials_get_more_rounds_unless_those_are_declared(project):
    for keys, least, most in (("blocks = 3", 16, 45), ("blocks = 3\nrounds = 5\nseed = 1", 15, 15)):
        declare(project, keys)
        assert least <= project.measured()["n"] <= most


@pytest.mark.parametrize("noise", [0.005, 0.012, 0.02, 0.04])
def test_coverage_holds_whatever_the_noise(noise):
    benchmark, draws = SimpleNamespace(baseline=SimpleNamespace(name="old")), random.Random(1)
    covered = []
    for _ in range(2000):
        logs = [draws.gauss(0, noise) for _ in range(10)]
        looks = (CaseSamples(benchmark, case_of(logs[:n]), ["old", "new"]) for n in EARLY_STOPS)
        stop = next(filter(Stopping().may_stop_early, looks), None)
        early = logs[: len(stop.case.timing) // 2] if stop else []
        found = ratio_of(early, after_early_stop(0.95)) if stop else ratio_of(logs)
        covered.append(found.low <= 1 <= found.high)
    assert statistics.fmean(covered) >= 0.93


def test_a_mean_over_rows_takes_its_interval_over_blocks():
    draws = random.Random(1)
    luck = [draws.gauss(0, 0.1) for _ in range(10)]  # Of each block's interpreter.
    rows = [[size + each + draws.gauss(0, 0.02) for each in luck] for size in range(12)]
    expected = stats.ttest_1samp(list(map(statistics.fmean, zip(*rows, strict=True))), 0)
    for sign in (1, -1):
        mean = geometric_mean([r if sign > 0 else r.inverse() for r in map(ratio_of, rows)])
        ends = sorted(math.exp(sign * each) for each in expected.confidence_interval())
        assert [mean.low, mean.high] == pytest.approx(ends)


def test_steady_peaks_take_two_workers_and_unsteady_ones_more(project):
    source = """
        def old(trial): b"x" * (60 * 2**20 * trial.world_size)
        def new(trial): b"x" * ((60 + trial.seed % 40 * trial.params["varies"]) * 2**20)
    """
    project.code(source, 'blocks = 1\nrounds = 1\npasses = ["memory"]\nsweep.varies = [0, 1]')
    project.refresh()
    steady, unsteady = (row["n"] for row in project.rows(metric="host_memory", variant="new"))
    assert (steady <= 3, unsteady) == (True, 6)  # Now and then, the kernel's count is off a little.
