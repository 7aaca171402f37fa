"""The last line of a refresh, which says where its time went."""

import pytest

from sphinx_benchparity.engine.events import IMPORTS, TRIALS, WARM_UPS, Spending


def advice_after(*activities):
    now = [0]
    spending = Spending(lambda: now[0])
    with spending.measuring():
        for activity, seconds in activities:
            with spending.on(activity), spending.on(WARM_UPS):  # Only the outer one counts.
                now[0] += seconds
    return spending.advice()


def test_it_names_the_largest_costs_and_the_remedy_for_the_first():
    told = advice_after((TRIALS, 26), (IMPORTS, 250), ("the memory pass", 50), (WARM_UPS, 4))
    assert told == (
        "Timed trials took 26 s of 5.5 min. Most of the rest went into imports (4.2 min) and the "
        "memory pass (50 s). To cut that, import less, or use fewer blocks."
    )


@pytest.mark.parametrize("trials", [0, 11])
def test_it_is_silent_if_trials_took_over_half_or_there_were_none(trials):
    assert advice_after((TRIALS, trials), (IMPORTS, 10)) == ""


def test_it_is_silent_after_a_quick_refresh():
    assert advice_after((TRIALS, 1), (IMPORTS, 5)) == ""


def test_imports_count_as_such_inside_a_pass():
    ticks = iter([0, 1, 8, 10])
    spending = Spending(lambda: next(ticks))
    with spending.on("the memory pass"), spending.on(IMPORTS):
        pass
    assert spending.seconds == {"the memory pass": 3, IMPORTS: 7}
