"""What must hold for any input. The examples are drawn from a fixed seed."""

import math
from datetime import datetime, timezone

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sphinx_benchparity.analysis.comparison import compare
from sphinx_benchparity.analysis.intervals import Estimate
from sphinx_benchparity.analysis.series import Observation
from sphinx_benchparity.freshness import digests
from sphinx_benchparity.freshness.tokens import statements
from sphinx_benchparity.model import record as model
from sphinx_benchparity.model.metrics import BUILT_IN, Budget
from sphinx_benchparity.model.units import BYTES, SECONDS
from sphinx_benchparity.store import records
from sphinx_benchparity.views import numbers

seeded = settings(
    derandomize=True, deadline=None, database=None, suppress_health_check=["too_slow"]
)
times = st.floats(1e-9, 1e6)
blocks = st.lists(st.lists(st.tuples(times, times), min_size=1, max_size=4), min_size=2, max_size=6)


def ratio(table, scale=1, swapped=False):
    sides = [
        [
            Observation(pair[side] * (scale if side else 1), block, round_)
            for block, pairs in enumerate(table)
            for round_, pair in enumerate(pairs)
        ]
        for side in ((1, 0) if swapped else (0, 1))
    ]
    return compare(*sides, BUILT_IN["time"]).typical.ratio


@seeded
@given(blocks, st.floats(0.1, 10))
def test_a_ratio_scales_inverts_and_ignores_the_order_of_blocks(table, scale):
    plain = ratio(table)
    assert plain.low <= plain.value <= plain.high
    assert ratio(table, scale).value == pytest.approx(plain.value * scale)
    assert ratio(table, swapped=True).high == pytest.approx(1 / plain.low)
    assert ratio(table[::-1]).low == pytest.approx(plain.low)


@seeded
@given(st.floats(-1e9, 1e9), st.sampled_from([*SECONDS, *BYTES]), st.sampled_from(["", " "]))
def test_a_budget_reads_back_in_any_unit(amount, unit, space):
    metric = BUILT_IN["time" if unit in SECONDS else "host_memory"]
    expected = amount * (SECONDS.get(unit) or BYTES[unit])
    assert Budget.parse(f"{amount!r}{space}{unit}").limit(metric) == pytest.approx(expected)


@seeded
@given(times)
def test_a_shown_time_is_right_to_three_digits(seconds):
    shown = Budget.parse(numbers.quantity(seconds, "s")).limit(BUILT_IN["time"])
    assert shown == pytest.approx(seconds, rel=0.0051, abs=0)


@seeded
@given(st.floats(-2, 2), st.floats(1e-3, 1))
@example(-2, 0.002)
def test_rounding_a_percentage_loses_less_than_its_margin(log, margin):
    estimate = Estimate(log, log - margin, log + margin).exp()
    shown = float(numbers.percent(estimate)[0].rstrip("%"))
    assert math.isclose(shown, 100 * (estimate.value - 1), abs_tol=100 * estimate.half_width)


@seeded
@given(st.text(), st.text(), st.text(st.characters(exclude_characters="\r\n")))
def test_a_fingerprint_sees_strings_and_not_comments(first, second, comment):
    def fingerprint(text, after=""):
        return list(statements(f"if x:{after}\n    y = [{text!r},{after}\n 1]\n"))

    assert fingerprint(first) == fingerprint(first, f"  # {comment}")
    assert (fingerprint(first) == fingerprint(second)) == (first == second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("if a:\n    b\n    c\n", "if a:\n    b\nc\n"),
        ("x = f'{d['#']} one'\n", "x = f'{d['#']} two'\n"),
        ("x = '''\n# one\n'''\n", "x = '''\n# two\n'''\n"),
        ("f'{run(1)}'\n", "f'{run(2)}'\n"),
    ],
)
def test_a_fingerprint_sees_what_only_looks_like_layout_or_a_comment(first, second):
    assert list(statements(first)) != list(statements(second))


def test_a_fingerprint_is_the_same_on_every_python(tmp_path):
    (path := tmp_path / "a.py").write_text(
        "type A[T] = list[T]\nx = f'{1!r:>{2}} {'é'}'\n", "utf-8"
    )
    assert digests.of_file(path).meaning == "b2a5895fb7e24a9e"


PRINTABLE = st.text(st.characters(exclude_categories=["Cc", "Cs"]))  # Terminal codes are dropped.


@seeded
@given(
    st.lists(st.floats(0, allow_infinity=False), max_size=5),
    st.dictionaries(PRINTABLE, PRINTABLE, max_size=3),
)
def test_a_record_survives_the_disk(tmp_path_factory, values, notes):
    samples = [model.Sample("a", n, 0, {"time": value}) for n, value in enumerate(values)]
    case = model.Case(notes, {"a": model.Run("measured", notes=notes)}, model.Conditions(), samples)
    record = model.Record(
        key="k",
        created=datetime.now(timezone.utc),
        commit=None,
        dirty=False,
        device="cpu",
        hardware=model.Hardware("cpu", 1, 1, "system"),
        baseline="a",
        params=notes,
        stacks={},
        metrics={},
        inputs=model.Inputs(1, {}, {}, {}),
        cases=[case],
    )
    assert records.read(records.write(tmp_path_factory.mktemp("r"), "b", "m", record)) == record
