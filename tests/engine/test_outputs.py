"""Whether two variants give the same result."""

import itertools
import json
import pickle
from collections.abc import Sequence
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from sphinx_benchparity.declaration.keys import Tolerance
from sphinx_benchparity.engine.parity.differences import differences, errors_of
from sphinx_benchparity.engine.parity.preparing import condensed
from sphinx_benchparity.worker.clock import clocks
from sphinx_benchparity.worker.outputs.plain import plain
from workspace import costing

pytestmark = pytest.mark.usefixtures("two_blocks")

NAN = float("nan")
FRAME = pd.DataFrame({"low": [1, 2], "high": [8, 9]}, index=["cats", "dogs"])
HUGE = sparse.eye_array(10**6, format="csr")


class Wrapper(Sequence):
    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index]


def first_difference(baseline, variant, **tolerances):
    found = differences(plain(baseline).value, plain(variant).value, tolerances)
    return found[0].text if found else None


@pytest.mark.parametrize(
    ("baseline", "variant"),
    [
        (1.0, 1.000001),
        ([1, 2], (1, 2)),
        (np.arange(3.0), [0, 1, 2]),
        ({"a": {"b": "x"}, "c": None}, {"c": None, "a": {"b": "x"}}),
        ({1, 2}, {2, 1}),
        (float("inf"), float("inf")),
        (FRAME, FRAME[["high", "low"]]),
        (FRAME, FRAME.to_numpy()),
        (FRAME, pl.DataFrame({"high": [8, 9], "low": [1, 2]})),
        (FRAME["low"], {"dogs": 2, "cats": 1}),
        (FRAME["low"], np.array([1, 2])),
        (pd.Series([1, None], dtype="Int64"), pl.Series([1, None])),
        (np.array(["2020-01-01"], "M8[D]"), np.array(["2020-01-01"], "M8[s]")),
        (np.ma.array([1, 2], mask=[0, 1]), np.ma.array([1, 99], mask=[0, 1])),
        (np.ma.array([1, 2]), [1, 2]),
        ([datetime(2020, 1, 1), None], np.array(["2020-01-01", "NaT"], "M8[ns]")),
        (pd.Series([date(2020, 1, 1)]), pl.Series([date(2020, 1, 1)])),
        (pd.Timestamp("2020-01-01 01:00+01:00"), pd.Timestamp("2020-01-01 00:00Z")),
        ([timedelta(seconds=1)], np.array([1000], "m8[ms]")),
        (pd.cut(FRAME["low"], 2).value_counts(), pd.cut(FRAME["low"], 2).value_counts()),
        (sparse.eye_array(3), np.eye(3)),
        (HUGE, HUGE.tocsc() + sparse.eye_array(10**6, k=1) * 1e-12),
    ],
)
def test_equal_outputs_match(baseline, variant):
    assert first_difference(baseline, variant) is None


@pytest.mark.parametrize(
    ("baseline", "variant", "told"),
    [
        ({"loss": [1.0, 2.0]}, {"loss": [1.0, 2.5]}, "loss[1] is 2.5, and the baseline's is 2.0"),
        (NAN, NAN, "is nan"),
        ({"w": np.array([[1.0, NAN]])}, {"w": np.array([[1.0, NAN]])}, "w[0, 1] is nan"),
        (np.zeros((2, 1)), np.zeros(2), "shape"),
        (["a"], ["a", "b"], "length"),
        ({"a": 1}, {}, "a is missing"),
        (1_000_000, 1_000_001, "1000001"),
        ((1_000_000, 0.5), (1_000_005, 0.5), "output[0] is 1000005"),
        (2**70, 2**70 + 1, "the output is"),
        ("1", 1, "the output is 1"),
        (None, 0, "None"),
        (timedelta(days=10), timedelta(days=10, seconds=5), "the output is"),
        (np.array(["2500-01-01"], "M8[D]"), np.array(["2500-01-02"], "M8[D]"), "is '2500-01-02"),
        (np.array([1], "M8[ns]"), np.array([2], "M8[ns]"), ".000000002"),
        (object(), None, "the output is None"),
        (FRAME, FRAME.set_axis(["high", "low"], axis=1), "low[0] is 8"),
        (FRAME, FRAME.set_axis(["dogs", "cats"]), "index[0] is 'dogs'"),
        (FRAME["low"], FRAME["low"].set_axis(["a", "b"]), "index[0] is 'a'"),
        (pl.DataFrame({"a": [1], "b": [2]}), pl.DataFrame({"b": [1], "a": [2]}), "a[0] is 2"),
        (np.ma.array([1, 1], mask=[0, 1]), np.ma.array([1, 1], mask=[1, 0]), "mask[0] is True"),
        (np.zeros(1, [("a", int)]), np.zeros(1, [("b", int)]), "a is missing"),
        (HUGE, 2 * HUGE, "output[0, 0] is 2.0"),
        (sparse.eye_array(3), np.eye(3, k=1), "output[0, 0] is 0.0"),
    ],
)
def test_a_mismatch_names_the_key_and_both_values(baseline, variant, told):
    assert told in first_difference(baseline, variant)


SCALARS = st.sampled_from([None, True, 0, 1, 1.0, 0.0, 2.5, NAN, float("inf"), 2**70, "a", b"a"])
ITEMS = st.recursive(
    SCALARS | st.just(np.array([1.0, NAN])) | st.just(object()),
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)


@given(ITEMS, ITEMS, st.booleans())
def test_condensing_long_containers_changes_no_difference(common, last, differs):
    outputs = [{"long": [common] * 100 + [end]} for end in (last, common if differs else last)]
    sides = [pickle.loads(pickle.dumps(plain(output).value)) for output in outputs]
    found = [differences(*pair, {}) for pair in (sides, condensed(*sides))]
    assert [diff.text for diff in found[0]] == [diff.text for diff in found[1]]
    assert errors_of(*sides) == errors_of(*condensed(*sides))


def test_a_long_equal_container_becomes_two_arrays():
    rows = [{"name": str(n), "weight": n / 2} for n in range(1000)]
    assert [array.shape for array in condensed([rows], [rows])[1][0]] == [(1000,), (1000,)]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_sparse_tensors_are_compared_by_their_entries():
    import torch

    huge = torch.sparse_coo_tensor([[5], [7]], [1.0], (10**6, 10**6))
    assert first_difference(torch.eye(3).to_sparse_csr(), torch.eye(3)) is None
    assert first_difference(huge, huge * 2).startswith("output[5, 7] is 2.0")


def test_a_tolerance_may_apply_to_one_key():
    told = first_difference({"a": 1.0, "b": 1.0}, {"a": 1.05, "b": 1.05}, a=Tolerance(rtol=0.1))
    assert told.startswith("b is")


def test_different_outputs_are_invalid_and_make_no_speed_claim(project):
    project.declare(old=costing(1), new=costing(0.5, answer=2.0))
    row = project.measured()
    assert (row["verdict"], row["outputs"], row["ratio"]) == ("invalid", "mismatch", None)
    assert "loss[1] is 2.0, and the baseline's is 1.0" in row["reason"]
    assert project.run("check").status == 1


def test_a_baseline_that_disagrees_with_itself_blames_nobody(project):
    source = "import os\ndef old(trial): return {'loss': os.urandom(8)}\nnew = old"
    project.code(source, "blocks = 1\nrounds = 1")
    row = project.measured()
    assert (row["outputs"], row["verdict"]) == ("unchecked", None)
    assert any("deterministic kernels" in each for each in row["caveats"])


def test_one_wavering_key_does_not_excuse_another(project):
    source = """
        import os
        def old(trial): return {"noise": os.urandom(8), "loss": 1.0}
        def new(trial): return {"noise": os.urandom(8), "loss": 2.0}
    """
    project.code(source, "blocks = 1")
    assert project.measured()["outputs"] == "mismatch"


def test_an_error_in_code_that_is_gone_gives_way_to_older_figures(project):
    for body, status in (("return 1", 0), ("return mistyped", 1)):
        project.code(f"def old(trial): return 1\ndef new(trial): {body}")
        project.refresh(status=status)
    project.code("def old(trial): return 2\ndef new(trial): return 2")
    assert (project.row()["state"], project.row()["n"] > 0) == ("stale", True)


def test_a_mismatch_never_gives_way_to_an_older_passing_record(project, monkeypatch):
    project.code("import os\ndef old(trial): return 1\ndef new(trial): return len(os.getenv('X'))")
    monkeypatch.setenv("X", "a")
    project.refresh()
    monkeypatch.setenv("X", "ab")
    project.refresh("--force")
    assert project.row()["verdict"] == "invalid"


def rows_returning(project, expressions, keys):
    """Measures a case for each expression, which both variants return. Gives their rows."""
    source = "import numpy\ndef old(trial): return eval(trial.params['output'])\nnew = old"
    project.code(source, f"sweep.output = {json.dumps(list(expressions))}\n{keys}")
    project.refresh()
    return dict(zip(expressions, project.rows(metric="time", variant="new"), strict=True))


def test_what_cannot_be_compared_is_unchecked(project):
    told = {
        "object()": "cannot be compared",
        "type('Remote', (), {'__array__': lambda *_, **__: len(1)})()": "cannot be compared",
        "numpy.zeros(2**30, 'uint8')": "too large",
        "(loop := [], loop.append(loop))[0]": "nested too deeply",
    }
    for value, row in rows_returning(project, told, "blocks = 1").items():
        assert row["outputs"] == "unchecked", value
        assert any(told[value] in each for each in row["caveats"]), value


def test_nan_matches_itself_once_the_advice_is_followed(project):
    source = "def old(trial): return [float('nan'), 1.5]\nnew = old"
    project.code(source)
    assert "set tolerance = { equal_nan = true }" in project.refresh()
    project.code(source, "tolerance = { equal_nan = true }")
    assert project.measured()["outputs"] == "match"


def test_a_variants_tolerance_is_laid_over_the_benchmarks(project):
    loose = costing(1, "tolerance = { atol = 0.02 }", answer=1.06)
    project.declare(
        "tolerance.rtol = 0.05", old=costing(1), new=loose, tight=costing(1, answer=1.06)
    )
    assert project.measured()["outputs"] == "match"
    assert project.row(variant="tight")["outputs"] == "mismatch"


def test_a_check_that_zeros_would_pass_is_a_doubt(project):
    expected = {
        "[0.001] * 99": "unchecked",
        "{'probabilities': [0.001] * 99, 'size': 99}": "unchecked",
        "[]": "unchecked",
        "{'error': 0.0, 'loss': 1.0}": "match",
        "[0.001] * 99 + [0.5]": "unchecked",
        "[0.001] + [0.5] * 99": "match",
        "[0, 0]": "match",
        "[0.0, 0.0]": "unchecked",
        "{'residuals': [0.0] * 99, 'x': [1.0, 2.0]}": "match",
    }
    rows = rows_returning(project, expected, "blocks = 1\ntolerance.atol = 0.01")
    assert {output: row["outputs"] for output, row in rows.items()} == expected
    in_doubt = [output for output, row in rows.items() if "unchecked-outputs" in row["doubts"]]
    assert in_doubt == [output for output in expected if expected[output] != "match"]


WAVERING = """
    import os
    from clock import spend
    def losses(size):
        with open("calls", "a") as calls:  # Never the same twice, and always within `size`.
            calls.write("x")
        noise = 1 + size * (os.path.getsize("calls") * 0.618 % 1)
        return [2000 * noise, noise, 0.001 * noise]
    def run(trial):
        spend(1)
        loss = losses(trial.params["size"])
        return eval(trial.params.get("output", "{'loss': loss}"))
"""


def wavering(project, size, **outputs):
    project.write("benchmarks/b.py", WAVERING)
    variants = {
        name: f'{{ call = "b:run", params.output = "{each}" }}' for name, each in outputs.items()
    }
    project.declare(
        f'params.size = {size}\nbudget.time = "5%"', old="b:run", new="b:run", **variants
    )
    return project.measured()


def test_a_wavering_baseline_excuses_only_differences_of_its_own_size(project):
    wrong = {
        "nan": "{'loss': [float('nan')] * 3}",
        "late_nan": "{'loss': loss if trial.seed % 3 else [*loss[:2], float('nan')]}",
        "infinite": "{'loss': [*loss[:2], float('inf')]}",
        "wild": "{'loss': [1e9, -5.0, 1e9]}",
        "small_one_off": "{'loss': [*loss[:2], 0.002]}",
        "short": "{'loss': loss[:1]}",
        "absent": "{}",
    }
    honest = wavering(project, 1e-3, **wrong)
    assert (honest["outputs"], honest["doubts"], honest["verdict"]) == ("unchecked", [], "within")
    assert "they vary by up to" in str(honest["caveats"])
    assert {name: project.row(variant=name)["outputs"] for name in wrong} == dict.fromkeys(
        wrong, "mismatch"
    )


def test_a_baseline_that_wavers_widely_checks_nothing(project):
    assert wavering(project, 1)["doubts"] == ["unchecked-outputs"]


def test_a_small_value_that_wavers_widely_beside_a_large_one_is_a_doubt(project):
    project.write("benchmarks/b.py", WAVERING)
    project.edit("benchmarks/b.py", "2000 * noise", "2000.0")
    project.declare("params.size = 0.5\nblocks = 1", old="b:run", new="b:run")
    assert project.measured()["doubts"] == ["unchecked-outputs"]


def test_a_missing_value_matches_nan_where_nan_matches_itself():
    sides = pd.Series([1.0, None]), pl.Series([1.0, None])
    assert first_difference(*sides, **{"": Tolerance(equal_nan=True)}) is None
    assert first_difference(*sides)


def test_a_wrapper_that_only_hands_out_its_items_has_no_work_left(monkeypatch):
    clock = itertools.count(step=0.1)  # Two microseconds for each item.
    monkeypatch.setattr(clocks, "monotonic", lambda: next(clock))
    assert plain(Wrapper(range(50_000))).value == list(range(50_000))


def test_a_mismatch_beside_a_failure_never_gives_way_to_an_older_record(project, monkeypatch):
    source = "import os\ndef old(t): return 1\ndef new(t): return len(os.environ['X'])"
    project.write("benchmarks/b.py", f"{source}\ndef third(t): return 1 // (2 - new(t))")
    project.declare(old="b:old", new="b:new", third="b:third")
    monkeypatch.setenv("X", "a")
    project.refresh()
    monkeypatch.setenv("X", "ab")
    project.refresh("--force", status=1)
    assert project.row()["verdict"] == "invalid"


@pytest.mark.parametrize("resident", ["true", "false"])
def test_large_outputs_are_compared_in_another_round_of_each_block(project, resident):
    source = """
        import itertools, numpy
        from clock import spend
        trials = itertools.count()
        def old(trial): return spend(1) or {"x": numpy.ones(10**5)}
        def new(trial): return {"x": old(trial)["x"] + (next(trials) == trial.params["wrong"])}
    """
    project.code(source, f"resident = {resident}\nblocks = 2\nsweep.wrong = [2, 9]")
    project.refresh()
    assert [row["outputs"] for row in project.rows(metric="time", variant="new")] == [
        "mismatch",
        "match",
    ]
