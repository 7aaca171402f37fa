"""Intervals against scipy, and their coverage by seeded simulation."""

import random

import numpy as np
import pytest
from scipy import stats

from sphinx_benchparity.analysis.comparison import compare
from sphinx_benchparity.analysis.series import Observation, drift
from sphinx_benchparity.analysis.verdicts import judge
from sphinx_benchparity.model.metrics import BUILT_IN, Budget

TIME = BUILT_IN["time"]


def observed(table):
    return [Observation(x, b, r) for b, row in enumerate(table) for r, x in enumerate(row)]


def simulated(generator, ratio, blocks=10):
    """Load that a round shares, an offset per process, and skewed noise per trial."""
    load = generator.lognormal(0, 0.3, (blocks, 5))
    return [
        level
        * load
        * generator.lognormal(0, 0.02, (blocks, 1))
        * (1 + generator.exponential(0.05, (blocks, 5)))
        for level in (1, ratio)
    ]


def test_noise_in_a_small_peak_does_not_move_the_figure_of_a_large_one():
    small, large = [[0.7], [0.9], [0.88], [0.89]], [[50.8], [50.7], [50.8], [50.9]]
    sides = (observed(np.array(peaks) * 2**20) for peaks in (small, large))
    found = compare(*sides, BUILT_IN["host_memory"])
    assert found.variant / 2**20 == pytest.approx(50.8, abs=0.11)
    assert found.typical.difference.value == pytest.approx(found.variant - found.baseline)


def test_the_paired_interval_is_students_over_block_medians():
    old, new = simulated(np.random.default_rng(1), 1.1)
    found = compare(observed(old), observed(new), TIME).typical
    logs = stats.ttest_1samp(np.median(np.log(new / old), axis=1), 0).confidence_interval()
    gaps = stats.ttest_1samp(np.median(new - old, axis=1), 0).confidence_interval()
    assert [found.ratio.low, found.ratio.high] == pytest.approx(np.exp(logs))
    by_ratio = np.median(old) * np.expm1(logs)
    widest = min(gaps.low, by_ratio[0]), max(gaps.high, by_ratio[1])
    assert (found.difference.low, found.difference.high) == pytest.approx(widest)


def test_the_unpaired_interval_is_welchs_on_logarithms():
    generator = np.random.default_rng(2)
    old, new = generator.lognormal(0, 0.1, (8, 1)), generator.lognormal(0.2, 0.4, (20, 1))
    found = compare(observed(old), observed(new), TIME, "none").typical.ratio
    test = stats.ttest_ind(np.log(new[:, 0]), np.log(old[:, 0]), equal_var=False)
    assert [found.low, found.high] == pytest.approx(np.exp(test.confidence_interval()))


@pytest.mark.parametrize("ratio", [1, 1.25])
def test_the_interval_covers_the_truth_19_times_in_20(ratio):
    generator = np.random.default_rng(3)
    runs = (map(observed, simulated(generator, ratio)) for _ in range(1500))
    found = [compare(*run, TIME).typical.ratio for run in runs]
    assert 0.935 < np.mean([each.low <= ratio <= each.high for each in found]) < 0.965


def test_one_block_has_no_interval_and_settles_nothing():
    comparison = compare(observed([[1, 1]]), observed([[1, 1]]), TIME)
    assert not comparison.typical.ratio.bounded
    assert judge(comparison, TIME, Budget.parse("5%")) == "inconclusive"


def test_memory_below_its_resolution_counts_as_no_difference():
    memory = BUILT_IN["host_memory"]
    old = observed([[4e6]] * 3)
    assert compare(old, observed([[4.1e6], [4.2e6], [4e6]]), memory).typical.ratio.high == 1
    assert compare(old, observed([[5e6]] * 3), memory).typical.ratio.value == pytest.approx(1.25)


def test_no_interval_for_memory_is_finer_than_its_resolution():
    found = compare(observed([[4e6]] * 3), observed([[5e6]] * 3), BUILT_IN["host_memory"]).typical
    assert found.difference.half_width == 2**18
    assert found.ratio.high == pytest.approx((5e6 + 2**18) / 4e6)


def test_a_baseline_of_zero_has_a_difference_and_no_ratio():
    found = compare(observed([[0]] * 3), observed([[2]] * 3), TIME).typical
    assert (found.ratio, found.difference.value) == (None, 2)


def test_drift_is_told_from_scatter():
    scatter = random.Random(4)
    assert drift(observed([[1.03**block] for block in range(10)])) == pytest.approx(1.03**9 - 1)
    assert drift(observed([[scatter.uniform(1, 1.3)] for _ in range(10)])) is None
