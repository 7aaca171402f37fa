"""Whether two variants give the same result."""

import numpy as np
import pytest

from sphinx_benchparity.declaration.keys import Tolerance
from sphinx_benchparity.runner.passes.outputs import differences
from sphinx_benchparity.worker.outputs import plain
from workspace import costing

NAN = float("nan")


def first_difference(baseline, variant, **tolerances):
    found = differences(plain(baseline), plain(variant), tolerances)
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
    ],
)
def test_a_mismatch_names_the_key_and_both_values(baseline, variant, told):
    assert told in first_difference(baseline, variant)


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
    project.code("import os\ndef old(trial): return {'loss': os.urandom(8)}\nnew = old")
    row = project.measured()
    assert (row["outputs"], row["verdict"]) == ("unchecked", None)
    assert any("deterministic kernels" in each for each in row["caveats"])


def test_one_wavering_key_does_not_excuse_another(project):
    project.code("""
        import os
        def old(trial): return {"noise": os.urandom(8), "loss": 1.0}
        def new(trial): return {"noise": os.urandom(8), "loss": 2.0}
    """)
    assert project.measured()["outputs"] == "mismatch"


def test_a_mismatch_never_gives_way_to_an_older_passing_record(project, monkeypatch):
    project.code("import os\ndef old(trial): return 1\ndef new(trial): return len(os.getenv('X'))")
    monkeypatch.setenv("X", "a")
    project.refresh()
    monkeypatch.setenv("X", "ab")
    project.refresh("--force")
    assert project.row()["verdict"] == "invalid"


@pytest.mark.parametrize(
    ("value", "told"),
    [
        ("object()", "cannot be compared"),
        ("type('Remote', (), {'__array__': lambda *_, **__: len(1)})()", "cannot be compared"),
        ("numpy.zeros(2**30, 'uint8')", "too large"),
        ("(loop := [], loop.append(loop))[0]", "nested too deeply"),
    ],
)
def test_what_cannot_be_compared_is_unchecked(project, value, told):
    project.code(f"import numpy\ndef old(trial): return {value}\nnew = old")
    row = project.measured()
    assert row["outputs"] == "unchecked"
    assert any(told in each for each in row["caveats"])
