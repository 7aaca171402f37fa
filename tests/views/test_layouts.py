"""The matrix, labels for a case's values, and what a page says only once."""

from workspace import costing, text_of


def test_a_matrix_marks_the_best_and_labels_leave_records_fresh(project):
    project.write("benchmarks/b.py", "from clock import spend\ndef flat(trial): spend(2)")
    project.write("benchmarks/c.py", "from clock import spend\ndef f(t): spend(t.params['n'])")
    variants = {"flat": "b:flat", "rising": "c:f"}
    project.declare("sweep.n = [1, 4]", **variants)
    project.refresh()
    project.declare('sweep.n = [1, 4]\nlabels.n = { 1 = "tiny" }', **variants)
    project.page(".. benchmark-parity:: job\n   :layout: matrix")
    page = project.built()
    rows = [text_of(row) for row in page.select("table tr")]
    assert rows[:3] == [
        "Time flat (baseline) rising",
        "n=tiny 2.00 s 1.00 s (2.00× faster, best)",
        "n=4 2.00 s (best) 4.00 s (2.00× slower)",
    ]
    assert "rising is fastest at n=tiny, and flat at n=4." in text_of(page)
    assert project.rows("--case", "n=1")[0]["case"] == {"n": 1}
    project.declare('sweep.n = [1, 4]\nlabels.n = { 2 = "tiny" }', **variants)
    assert "unknown value '2'" in project.run("show").err


def test_a_failures_error_stands_once_and_in_no_plot(project):
    project.write("benchmarks/b.py", "def broken(trial): raise ValueError('no such layer')")
    project.declare(old=costing(1), new=costing(2), broken="b:broken")
    project.refresh(status=1)
    project.page(conf="suppress_warnings = ['benchparity.failed']")
    page = project.built()
    assert str(page).count("no such layer") == 1
    assert "fail" not in page.select_one("svg[role=img]")["aria-label"]


def test_one_variant_has_a_history_of_its_own_figures(project):
    project.declare(only="b:run")
    for seconds in (2, 3.5):
        project.write("benchmarks/b.py", f"from clock import spend\ndef run(_): spend({seconds})")
        project.refresh()
    project.page(".. benchmark-parity:: job\n   :show: history")
    assert "went from 2 to 3.5" in project.built().select_one("svg[role=img]")["aria-label"]


def test_run_shows_a_variants_own_metrics(project):
    project.write("benchmarks/b.py", "def run(trial): trial.metric('accuracy', 91.5, '%')")
    project.declare(only="b:run")
    assert "accuracy=91.5 %" in project.run("run", "job").out
