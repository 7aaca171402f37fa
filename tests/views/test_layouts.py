"""The matrix, labels for a case's values, and what a page says only once."""

import steady

from sphinx_benchparity.model.record import Run
from workspace import text_of


def test_a_matrix_marks_the_best_and_labels_leave_records_fresh(project):
    variants = {"old": "work:run", "rising": "work:run"}
    project.declare("sweep.n = [1, 4]", **variants)
    for n in (1, 4):
        steady.store(project, {"old": 2, "rising": n}, {"n": n})
    project.declare('sweep.n = [1, 4]\nlabels.n = { 1 = "tiny" }', **variants)
    project.page(".. benchmark-parity:: job\n   :layout: matrix\n   :show: summary, table")
    page = project.built()
    rows = [text_of(row) for row in page.select("table tr")]
    assert rows[:3] == [
        "Time old (baseline) rising",
        "n=tiny 2.00 s 1.00 s (2.00× faster, best)",
        "n=4 2.00 s (best) 4.00 s (2.00× slower)",
    ]
    assert "rising is fastest at n=tiny, and old at n=4." in text_of(page)
    assert project.rows("--case", "n=1")[0]["case"] == {"n": 1}
    project.declare('sweep.n = [1, 4]\nlabels.n = { 2 = "tiny" }', **variants)
    assert "unknown value '2'" in project.run("show").err


def test_a_failures_error_stands_once_and_in_no_plot(project):
    project.declare(old="work:run", new="work:run", broken="work:run")
    runs = {"broken": Run("failed", "raised ValueError: no such layer")}
    steady.store(project, {"old": 1, "new": 2}, runs=runs)
    project.page(conf="suppress_warnings = ['benchparity.failed']")
    page = project.built()
    assert str(page).count("no such layer") == 1
    assert "fail" not in page.select_one("svg[role=img]")["aria-label"]


def test_one_variant_has_a_history_of_its_own_figures(project):
    project.declare(old="work:run")
    steady.store(project, {"old": 2})
    project.edit("benchmarks/work.py", "epoch=2", "epoch=3")
    steady.store(project, {"old": 3.5})
    project.page(".. benchmark-parity:: job\n   :show: history")
    assert "went from 2 to 3.5" in project.built().select_one("svg[role=img]")["aria-label"]


def test_run_shows_a_variants_own_metrics(project):
    project.write("benchmarks/b.py", "def run(trial): trial.metric('accuracy', 91.5, '%')")
    project.declare(only="b:run")
    assert "accuracy=91.5 %" in project.run("run", "job").out
