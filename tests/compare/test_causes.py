"""Which edited function `compare` blames for a slowdown, from made-up profiles."""

from types import SimpleNamespace

import pytest

from sphinx_benchparity.compare.causes import Suspects
from sphinx_benchparity.model.record import Profile


def share_of(edited, rest, extra):
    """`edited` and `rest` are profiled times before and after. `extra` is the measured gap."""
    profiles = [
        Profile(3, 1, "", {}, {"lib": own + other}, totals={"lib:work": own})
        for own, other in zip(edited, rest, strict=True)
    ]
    suspects = SimpleNamespace(_edited={"lib:work": "lib.py:1"}, _removed=set())
    cause = Suspects._slower_function(suspects, *profiles, extra)
    return cause and cause.share


@pytest.mark.parametrize(
    ("edited", "rest", "extra", "share"),
    [
        pytest.param((1, 9), (5, 7), 10, 0.8, id="the profiler is exact"),
        pytest.param((5, 10), (3, 3), 9, 1, id="it slows only the old function"),
        pytest.param((1, 6), (30, 30), 5, 1, id="it slows the other code"),
        pytest.param((5, 6), (3, 9), 9, None, id="the other code got slower"),
        pytest.param((5, 6), (3, 3), 9, None, id="it hardly sees the slowdown"),
    ],
)
def test_a_function_gets_its_true_share_or_no_blame(edited, rest, extra, share):
    assert share_of(edited, rest, extra) == share
