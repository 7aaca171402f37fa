"""Outputs that may differ, and their error."""

import shutil

import numpy as np
import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st

from sphinx_benchparity.engine.parity.differences import errors_of
from sphinx_benchparity.worker.outputs.plain import plain
from workspace import text_of

pytestmark = pytest.mark.usefixtures("two_blocks")

RELATIVE, ABSOLUTE = "output.relative_error", "output.max_absolute_error"
ROUGH = """
    from clock import spend
    def old(trial):
        spend(2)
        trial.metric("accuracy", 90, "%", "higher")
        return {"scores": [3.0, 4.0], "label": "cat"}
    def new(trial):
        spend(trial.params.get("cost", 1))
        trial.metric("accuracy", trial.params.get("accuracy", 80), "%", "higher")
        return {"scores": [3.03, 4.04], "label": "cat"}
"""
NOTE = "output error 1%"


@pytest.fixture(scope="module")
def original(new_project):
    project = new_project()
    project.code(ROUGH, f'blocks = 2\noutputs = "report"\nbudget."{RELATIVE}" = "2e-2"')
    project.refresh()
    return project.folder


@pytest.fixture
def rough(project, original):
    shutil.copytree(original, project.folder, dirs_exist_ok=True)
    return project


def test_a_planted_error_of_one_percent_is_a_result_with_a_budget(rough):
    assert (rough.row()["outputs"], rough.row()["speedup"]) == ("reported", pytest.approx(2))
    assert rough.row(RELATIVE)["median"] == pytest.approx(0.01)
    assert rough.row(ABSOLUTE)["median"] == pytest.approx(0.04)
    assert (rough.row(RELATIVE)["verdict"], rough.run("check", "--strict").status) == ("within", 0)
    rough.edit("benchmarks/benchparity.toml", "2e-2", "0.5%")
    assert "relative output error of 0.0100, over the budget of 0.5%" in rough.run("check").out
    told = rough.run("run", "job").out
    assert "relative output error 1%, largest output difference 0.04" in told
    assert "They would match with atol = 0.04" in told


def test_no_speed_up_appears_without_its_error(rough):
    parts = [
        "job\n   :show: summary",
        "job\n   :show: table",
        "job\n   :show: table\n   :layout: wide",
        "j*\n   :show: summary",
        "j*\n   :show: table",
        "j*\n   :show: plot\n   :plot: ratio",
        "job\n   :show: history",
        *(f"job\n   :show: plot\n   :plot: {kind}" for kind in ("box", "bar", "ratio")),
    ]
    roles = [":parity:`job new time speedup`", ":parity:`job new time speedup max`"]
    roles.append(":parity-claim:`faster <job new time 1.5x>`")
    page = [f".. benchmark-parity:: {part}\n   :class: part" for part in parts]
    page += [f".. rst-class:: part\n\n{role}" for role in roles]
    rough.page("\n\n".join([*page, f":parity-claim:`close <job new {RELATIVE} 0.02>`"]))
    shown = [text_of(each) for each in rough.built().select(".part")]
    assert [NOTE in text for text in shown] == [True] * len(page)
    assert not any("same outputs" in text for text in shown)

    claim = "It is <!-- parity-claim: job new time 1.5x -->faster<!-- /parity-claim -->."
    rough.write("README.md", claim)
    assert [rough.run("sync").status, rough.run("sync", "--check").status] == [0, 0]
    assert f"-->faster ({NOTE})<!--" in (rough / "README.md").read_text()


@pytest.mark.parametrize("output", ["[1.0]", "{'a': 1}", "[1.0, float('nan')]"])
def test_another_shape_or_a_nan_is_still_invalid(project, output):
    source = f"def old(trial): return [1.0, 2.0]\ndef new(trial): return {output}"
    project.code(source, 'outputs = "report"\nblocks = 1')
    assert project.measured()["verdict"] == "invalid"
    assert not project.rows(metric=RELATIVE)


@pytest.mark.parametrize(
    ("baseline", "variant", "errors"),
    [
        (np.array([1, 2, 3, 4]), np.array([1, 2, 3, 9]), {RELATIVE: 0.25}),
        (["a", "b"], ["a", "c"], {RELATIVE: 0.5}),
        ([0.0, 0.0], [0.0, 0.5], {ABSOLUTE: 0.5}),
        ({"a": 100.0, "b": 1.0}, {"a": 102.0, "b": 1.5}, {RELATIVE: 0.5, ABSOLUTE: 2}),
        ([np.array([3.0]), np.array([4.0])], [np.array([3.0]), [5]], {RELATIVE: 0.2, ABSOLUTE: 1}),
        ([1e200, np.inf], [2e200, np.inf], {RELATIVE: 1, ABSOLUTE: 1e200}),
    ],
)
def test_each_error_is_the_worst_of_the_keys(baseline, variant, errors):
    assert errors_of(plain(baseline).value, plain(variant).value) == pytest.approx(errors)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(0, 2**16), st.sampled_from(["float16", "float32", "complex128"]))
def test_the_errors_are_those_that_numpy_gives(seed, dtype):
    x, y = np.random.default_rng(seed).normal(size=(2, 7, 3)).astype(dtype)
    gap = x.astype(complex) - y
    relative = np.linalg.norm(gap) / np.linalg.norm(x.astype(complex))
    expected = {RELATIVE: relative, ABSOLUTE: abs(gap).max()}
    assert errors_of(plain(x).value, plain(y).value) == pytest.approx(expected)


def test_a_change_in_a_percentage_is_told_in_points(rough):
    assert "new has 10.0 points lower accuracy than old" in rough.run("show").out


def test_a_cases_tolerance_applies_and_reaches_the_params(project):
    source = """
        def old(trial): return 1.0
        def new(trial): return 1.005 if trial.params["tolerance"] else 0
    """
    cases = "[{ tolerance = { rtol = 0.02 } }, { tolerance = { rtol = 1e-4 } }, { tolerance = 7 }]"
    project.code(source, f"cases = {cases}\ntolerance.rtol = 0.01\nblocks = 1")
    project.refresh()
    rows = project.rows(metric="time", variant="new")
    assert [row["outputs"] for row in rows] == ["match", "mismatch", "match"]
    assert "match within rtol = 0.02 or rtol = 0.01" in project.run("show").out


def test_a_trade_off_labels_each_point_and_marks_those_that_none_beats(project):
    project.write("benchmarks/bench.py", ROUGH)
    worse = '{ call = "bench:new", params = { cost = 1.5, accuracy = 70 } }'
    project.declare('outputs = "report"', old="bench:old", new="bench:new", worse=worse)
    project.refresh()
    options = ":metrics: time, accuracy", ":show: plot", ":plot: tradeoff"
    project.page("\n   ".join([".. benchmark-parity:: job", *options]))
    plot = project.built().select_one("svg[role=img]")
    assert plot["aria-label"].endswith("Best trade-offs: old and new.")
    assert f"old baseline new 2.00× faster {NOTE} worse 25.0% less time {NOTE}" in text_of(plot)
    project.built(builder="latex")
    assert list((project / "out/latex").glob("*.pdf"))

    marker = f"<!-- benchmark-parity: job {' '.join(options)} -->\n<!-- /benchmark-parity -->\n"
    project.write("README.md", marker)
    assert project.run("sync").status == 0
    assert NOTE in (project / "README-plots/job-1-dark.svg").read_text()
    assert "needs two :metrics:" in project.run("show", "--format=html", "--plot=tradeoff").err


def test_the_axis_of_a_percentage_has_no_tick_above_100(project):
    project.code(ROUGH.replace("90", "99.5"), 'outputs = "report"\nblocks = 1')
    project.refresh()
    options = "--metrics=time,accuracy", "--plot=tradeoff"
    page = BeautifulSoup(project.run("show", "--format=html", *options).out, "html.parser")
    labels = map(text_of, page.select("svg text"))
    assert max(int(label) for label in labels if label.isdigit() and int(label) < 200) == 100
