"""Rates, speed-ups, and budgets like 2x."""

import pytest

import made_up
from sphinx_benchparity.analysis.comparison import compare
from sphinx_benchparity.analysis.series import Observation
from sphinx_benchparity.analysis.verdicts import judge
from sphinx_benchparity.model.metrics import BUILT_IN, Budget


def store(project, blocks, old_tokens=100):
    """`blocks` has each variant's time in each block."""
    rounds = {name: [[time] for time in times] for name, times in blocks.items()}
    made = made_up.record(project, made_up.TODAY, {}, rounds)
    for sample in made.cases[0].timing:
        tokens = old_tokens if sample.variant == "old" else 100
        sample.counts = {"token": tokens, "byte": 8e9, "flop": 6e12}
    made_up.store(project, made)


def test_a_rate_is_a_count_over_time_and_more_is_better(project):
    project.declare('budget = { "token/time" = "3x", "byte/time" = "-13 GB/s" }')
    store(project, {"old": [2, 2], "new": [0.5, 0.5]})
    row = project.row("token/time")
    assert (row["unit"], row["median"], row["verdict"]) == ("tokens/s", 200, "within")
    assert row["ratio"] == row["speedup"] == pytest.approx(4)
    assert project.row("time")["speedup_low"] == pytest.approx(4)
    assert project.row("byte/time")["verdict"] == "over"  # It gains 12 GB/s.
    shown = project.run("show", "--metrics", "byte/time,flop/time").out
    assert "(GB/s)" in shown
    assert "(TFLOP/s)" in shown


def test_a_factor_needs_the_whole_interval(project):
    project.declare()
    store(project, {"old": [2, 2, 2], "new": [0.95, 1, 1.06]})
    row = project.row()
    low, high = row["speedup_low"], row["speedup_high"]
    assert (low, high) == pytest.approx((1 / row["ratio_high"], 1 / row["ratio_low"]))
    for factor, verdict in [
        (low - 0.01, "within"),
        (low + 0.01, "inconclusive"),
        (high + 0.01, "over"),
    ]:
        project.declare(f'budget = {{ time = "{factor}x", "token/time" = "{factor} ×" }}')
        assert project.row()["verdict"] == project.row("token/time")["verdict"] == verdict


def test_unequal_work_spares_the_rate_but_a_short_region_does_not(project):
    project.declare()
    store(project, {"old": [2], "new": [0.5]}, old_tokens=200)
    assert project.row()["doubts"] == ["unequal-work"]
    assert project.row("token/time")["doubts"] == []
    store(project, {"old": [2], "new": [1e-6]}, old_tokens=200)
    assert project.row("token/time")["doubts"] == ["too-short"]
    assert "unknown count 'tokn'. Did you mean" in project.run("show", "--metrics=tokn/time").err


def test_a_slow_trial_now_and_then_is_not_hidden_in_a_rate():
    rate = BUILT_IN["time"].as_rate("token")
    places = [(block, round_) for block in range(5) for round_ in range(5)]
    baseline = [Observation(1, *place) for place in places]
    # One trial in five takes ten times as long. The plain mean of these rates would be 1.6.
    variant = [Observation(2 if round_ else 0.1, block, round_) for block, round_ in places]
    assert judge(compare(baseline, variant, rate), rate, Budget.parse("1.5x")) != "within"


def test_nothing_is_not_twice_as_good_as_nothing():
    memory, nothing = BUILT_IN["gpu_memory"], [Observation(0, block, 0) for block in range(5)]
    comparison = compare(nothing, nothing, memory)
    assert judge(comparison, memory, Budget.parse("2x")) == "inconclusive"
