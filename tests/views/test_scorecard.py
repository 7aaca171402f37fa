"""Several benchmarks in one table."""

import re

import pytest

from workspace import costing, text_of

pytestmark = pytest.mark.usefixtures("two_blocks")


def test_it_prints_what_was_measured_and_says_why_the_rest_was_not(project):
    project.write("benchmarks/b.py", "def skip(trial): trial.skip('no LSTM kernel')")
    project.declare(name="train-a", old=costing(1), new=costing(2))
    project.declare(name="train-b", add=True, old=costing(1), new=costing(8))
    project.declare(name="train-c", add=True, old=costing(1), new="b:skip")
    project.declare(name="other", add=True)
    project.page(".. benchmark-parity:: train-*")
    page = project.built(mode="auto")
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
    for name in "abc":
        project.declare(name=name, add=name != "a")
    project.refresh("a", "b")
    assert "Geometric mean of 2 of 3 rows" in project.run("show", "*").out


def test_a_metric_that_applies_nowhere_is_one_sentence(project):
    project.declare()
    project.refresh()
    assert project.run("show", "j*", "--metrics", "gpu_memory").out.count("does not apply") == 1


def test_no_winner_where_the_data_does_not_separate_them(project):
    project.declare(old=costing(1, noise=0.1), new=costing(1.001, noise=0.1), slow=costing(9))
    project.refresh()
    assert not re.search("fastest|best", project.run("show", "j*").out)


def test_a_variant_with_other_outputs_cannot_win(project):
    project.declare(old=costing(1), new=costing(2), wrong=costing(0.1, answer=2.0))
    project.refresh()
    shown = project.run("show", "j*").out
    assert "(best)" in shown
    assert "outputs differ" in shown


def test_a_stale_result_has_no_winner(project):
    project.declare()
    project.refresh()
    project.edit("benchmarks/work.py", "epoch=2", "epoch=3")
    assert not re.search("fastest|best", project.run("show", "j*").out)
