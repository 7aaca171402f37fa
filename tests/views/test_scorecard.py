"""Several benchmarks in one table."""

import re

import steady

import made_up
from sphinx_benchparity.model.record import Run
from workspace import text_of

USUAL = {"old": 1, "new": 1.25}


def test_it_prints_what_was_measured_and_says_why_the_rest_was_not(project):
    project.declare()
    for name in ("train-a", "train-b", "train-c"):
        project.declare(name=name, add=True)
    steady.store(project, {"old": 1, "new": 2}, name="train-a")
    steady.store(project, {"old": 1, "new": 8}, name="train-b")
    skipped = {"new": Run("skipped", "no LSTM kernel")}
    steady.store(project, {"old": 1}, name="train-c", runs=skipped)
    project.page(".. benchmark-parity:: train-*")
    page = project.built()
    rows = [[text_of(cell) for cell in row.select("td")] for row in page.select("tbody tr")]
    assert [row[0] for row in rows] == [
        "train-a",
        "train-b",
        "train-c",
        "Geometric mean of 2 of 3 rows",
    ]
    changes = "(2.00× slower)", "(8.00× slower)", "not measured: no LSTM kernel", "4.00× slower"
    assert all(row[2].endswith(change) for row, change in zip(rows, changes, strict=True))
    assert ["best" in row[1] for row in rows] == [True, True, False, False]
    for form in ("table", "markdown"):
        shown = project.run("show", "train-*", "--format", form).out
        assert "4.00×" in shown
        assert "no LSTM kernel" in shown


def test_a_row_with_no_record_is_left_out_of_the_mean_and_counted(project):
    project.declare()
    for name in "ab":
        project.declare(name=name, add=True)
        steady.store(project, USUAL, name=name)
    assert "Geometric mean of 2 of 3 rows" in project.run("show", "*").out


def test_a_metric_that_applies_nowhere_is_one_sentence(project):
    project.declare()
    steady.store(project, USUAL)
    assert project.run("show", "j*", "--metrics", "gpu_memory").out.count("does not apply") == 1


def test_no_winner_where_the_data_does_not_separate_them(project):
    blocks = {"old": [[1], [1.1]], "new": [[1.09], [0.99]], "slow": [[9], [9.9]]}
    project.declare(**dict.fromkeys(blocks, "work:run"))
    made_up.store(project, made_up.record(project, made_up.TODAY, {}, blocks))
    assert not re.search("fastest|best", project.run("show", "j*").out)


def test_a_variant_with_other_outputs_cannot_win(project):
    seconds = {"old": 1, "new": 2, "wrong": 0.1}
    project.declare(**dict.fromkeys(seconds, "work:run"))
    steady.store(project, seconds, runs={"wrong": Run("measured", outputs="mismatch")})
    shown = project.run("show", "j*").out
    assert "(best)" in shown
    assert "outputs differ" in shown


def test_a_stale_result_has_no_winner(project):
    project.declare()
    steady.store(project, USUAL)
    assert re.search("fastest|best", project.run("show", "j*").out)
    project.edit("benchmarks/work.py", "epoch=2", "epoch=3")
    assert not re.search("fastest|best", project.run("show", "j*").out)
