"""`trial.observe`, percentiles, and async variants."""

import numpy as np
import pytest
from scipy.stats import norm

from sphinx_benchparity.analysis import series
from sphinx_benchparity.analysis.comparison import compare
from sphinx_benchparity.analysis.series import percentile
from sphinx_benchparity.engine.passes.timing import summarised
from sphinx_benchparity.model.metrics import statistic_named
from sphinx_benchparity.model.record import Case, Conditions, OwnMetric
from workspace import text_of

SECONDS = OwnMetric("s", "lower")
TAILS = """
    from clock import spend
    def old(trial, slow=0.01):
        spend(1)
        for index in range(trial.params["requests"]):
            trial.observe("latency", slow if index % 50 == 0 else 0.002)
    def new(trial): old(trial, 0.05)
"""
BUDGETS = 'blocks = 2\nbudget = { "latency.p50" = "5%", "latency.p99" = "5%" }'


def test_a_tail_five_times_as_long_behind_an_equal_median(project):
    project.code(TAILS, f"params.requests = 500\n{BUDGETS}")
    assert project.measured("latency.p50")["verdict"] == "within"
    tail = project.row("latency.p99")
    assert (tail["median"], tail["ratio"]) == pytest.approx((0.05, 5))
    assert (tail["verdict"], tail["unit"]) == ("over", "s")
    assert project.row("latency.max")["median"] == pytest.approx(0.05)
    assert project.row("latency.mean")["median"] == pytest.approx(0.98 * 0.002 + 0.02 * 0.05)
    assert "Did you mean 'latency.p" in project.run("show", "--metrics", "latency").err

    claim = ":parity-claim:`the same median <job new latency.p50 1%>`"
    directive = ".. benchmark-parity:: job\n   :metrics: latency.p50, latency.p98.5"
    project.page(f"{claim}\n\n{directive}", 'suppress_warnings = ["benchparity.budget"]')
    page = project.built()
    assert "the same median (outputs not checked, over its budget for p99 latency)" in text_of(page)
    assert "5.00× higher p98.5 latency" in text_of(page)
    (plot,) = page.select("svg.benchparity-wide")
    assert "p50 p90 p99" in text_of(plot)


def test_too_few_observations_give_no_verdict(project):
    project.code(TAILS, f"params.requests = 200\n{BUDGETS}")
    row = project.measured("latency.p99")
    assert (row["verdict"], row["median"]) == (None, None)
    assert row["reason"] == "a p99 needs 500 observations in a block, and one has 400"
    assert project.run("check", "--strict").status == 1
    project.page(":parity-claim:`short <job new latency.p99 900%>`")
    assert "is not supported" in project.build().err


def test_a_million_observations_leave_the_record_small_and_count_as_no_memory(project):
    keys = 'params.requests = 1_000_000\nrounds = 1\nwarmups = 0\npasses = ["memory"]'
    project.write("benchmarks/bench.py", TAILS)
    project.declare(keys, new="bench:new")
    assert project.measured("latency.p99")["median"] == pytest.approx(0.05)
    assert project.records()[0].stat().st_size < 10_000
    assert project.row("host_memory")["median"] < 4 * 2**20


@pytest.mark.parametrize("count", [1, 2, 7, 100, 5000, 300_000])
def test_the_percentiles_that_are_kept_are_numpys(count):
    values = np.random.default_rng(count).lognormal(size=count)
    kept = summarised("new", 0, "latency", SECONDS, values.tobytes())
    for shares, margin in (((0.01, 0.5, 0.9, 0.95, 0.99, 0.999), 1e-6), ((0.37, 0.985), 0.02)):
        expected = np.quantile(values, shares, method="median_unbiased")
        assert [percentile(kept, each) for each in shares] == pytest.approx(expected, rel=margin)


def test_the_interval_for_the_p99s_ratio_holds_the_truth():
    """With the fewest observations that we accept, unlike shapes, and luck in each process."""
    chance, metric = np.random.default_rng(0), statistic_named("a.p99", "a", "s", "lower")
    spreads = {"old": 0.25, "new": 1.0}
    truth, covered = np.exp(norm.ppf(0.99) * (spreads["new"] - spreads["old"])), 0
    for _ in range(2000):
        blocks = [
            summarised(name, block, "a", SECONDS, values.tobytes())
            for name, spread in spreads.items()
            for block, values in enumerate(
                chance.lognormal(chance.normal(0, 0.05, (10, 1)), spread, (10, 500))
            )
        ]
        case = Case({}, {}, Conditions(), observed=blocks)
        ratio = compare(*(series.observe(case, n, metric) for n in spreads), metric).typical.ratio
        covered += ratio.low <= truth <= ratio.high
    assert 0.93 <= covered / 2000 <= 0.97


def test_a_metric_that_is_reported_again_names_observe(project):
    source = "def old(trial): [trial.metric('latency', ms) for ms in (500, 2)]\nnew = old"
    project.code(source)
    row = project.measured("latency")
    assert row["median"] == 2
    assert any("trial.observe" in caveat for caveat in row["caveats"])


def test_an_async_variant_keeps_its_loop_and_may_leave_no_task(project):
    source = """
        import asyncio, functools
        from clock import spend
        @functools.cache
        def server(): return asyncio.create_task(asyncio.Event().wait())
        async def work():
            await asyncio.sleep(0)
            spend(1)
            return 7
        async def old(trial):
            assert server().get_loop() is asyncio.get_running_loop()
            return await asyncio.create_task(work())
        async def new(trial):
            with trial.timed():
                task = asyncio.create_task(work())
                spend(0.5)
            return await task
    """
    project.code(source)
    row = project.measured()
    assert (row["ratio"], row["outputs"]) == (pytest.approx(0.5), "match")
    assert row["doubts"] == ["background-work"]
    assert project.row(variant="old")["doubts"] == []
