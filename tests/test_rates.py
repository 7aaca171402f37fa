"""Rates, speed-ups, and budgets like 2x."""

import pytest

from workspace import costing

RATES = """
from clock import spend

def old(trial):
    spend(2)
    trial.count(token=100, byte=8e9, flop=6e12)

def new(trial):
    spend(0.5)
    trial.count(token=100, byte=8e9, flop=6e12)
"""


def test_a_rate_is_a_count_over_time_and_more_is_better(project):
    project.code(RATES, 'budget = { "token/time" = "3x", "byte/time" = "-13 GB/s" }')
    row = project.measured("token/time")
    assert (row["unit"], row["median"], row["verdict"]) == ("tokens/s", 200, "within")
    assert row["ratio"] == row["speedup"] == pytest.approx(4)
    assert project.row("time")["speedup_low"] == pytest.approx(4)
    assert project.row("byte/time")["verdict"] == "over"  # It gains 12 GB/s.
    shown = project.run("show", "--metrics", "byte/time,flop/time").out
    assert "(GB/s)" in shown
    assert "(TFLOP/s)" in shown


def test_a_factor_needs_the_whole_interval(project):
    project.declare(old=costing(2), new=costing(1, noise=0.05))
    row = project.measured()
    low, high = row["speedup_low"], row["speedup_high"]
    assert (low, high) == pytest.approx((1 / row["ratio_high"], 1 / row["ratio_low"]))
    for factor, verdict in [
        (low - 0.01, "within"),
        (low + 0.01, "inconclusive"),
        (high + 0.01, "over"),
    ]:
        keys = f'budget = {{ time = "{factor}x", "epoch/time" = "{factor} ×" }}'
        project.declare(keys, old=costing(2), new=costing(1, noise=0.05))
        assert project.row()["verdict"] == project.row("epoch/time")["verdict"] == verdict
