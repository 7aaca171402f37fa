"""Several machines side by side, and one machine over time."""

import pytest
import steady

from sphinx_benchparity.model.record import Run
from sphinx_benchparity.project import Project
from sphinx_benchparity.views import prose
from workspace import text_of

UNCHECKED = {"new": Run("measured", outputs="unchecked")}


def store_on(project, machine, old, new, case=None, runs=UNCHECKED, **hardware):
    steady.store(project, {"old": old, "new": new}, case, runs=runs, machine=machine, **hardware)


def test_opposite_winners_produce_a_note_and_each_machine_has_its_ratio(project):
    project.declare()
    store_on(project, "pcie", 1, 2, cpu="Slow CPU")
    store_on(project, "sxm", 2, 1)
    shown = project.run("show").out
    assert "old beats new on pcie, but new beats old on sxm" in shown
    assert "What differs" in shown
    report = Project.open(None, project.folder).report
    phrase = prose.number("job new time ratio machine=pcie", report)
    assert (phrase.text, phrase.flaw, phrase.problems) == ("2.00× (outputs not checked)", "", [])
    assert project.row(machine="sxm")["ratio"] == pytest.approx(0.5)


def test_machines_that_swap_places_across_cases(project):
    project.declare("sweep = { n = [0, 1] }")
    for machine, times in {"pcie": [1, 4], "sxm": [2, 3]}.items():
        for n, time in enumerate(times):
            store_on(project, machine, time, time, {"n": n})
    assert "sxm has the better time at n=1, but pcie at n=0" in project.run("show").out


def test_machines_fixes_the_published_set(project):
    project.declare('machines = ["a100", "h100"]')
    store_on(project, "a100", 1, 1)
    store_on(project, "laptop", 1, 1)
    assert {row["machine"] for row in project.rows()} == {"a100", "h100"}
    finished = project.run("check")
    assert finished.status == 1
    assert "'job' is missing on h100" in finished.out


def test_without_machines_one_fresh_record_is_enough(project):
    project.declare()
    store_on(project, "retired", 1, 1)
    project.edit("benchmarks/work.py", "epoch=2", "epoch=3")
    store_on(project, "current", 1, 3)
    assert project.run("check").status == 0
    project.page(".. benchmark-parity:: job\n   :show: table\n\n:parity:`job new time ratio`!")
    text = text_of(project.built())
    assert "Out of date job on retired" in text
    assert "3.00× (outputs not checked)!" in text


def test_history_marks_a_change_of_driver(project):
    project.declare()
    store_on(project, "box", 1, 1.5, driver="550")
    store_on(project, "box", 1, 2, driver="560")
    project.page(".. benchmark-parity:: job\n   :show: history")
    page = project.built()
    assert "went from 1.5 to 2" in page.select_one(".benchparity-plot svg")["aria-label"]
    assert "driver 550 to 560" in text_of(page)
    project.records()[0].unlink()
    assert "driver 550" not in text_of(project.built())


def test_a_machine_that_skips_everything_hides_no_stale_record(project):
    project.declare()
    store_on(project, "a100", 1, 1)
    project.edit("benchmarks/work.py", "epoch=2", "epoch=3")
    skipped = dict.fromkeys(("old", "new"), Run("skipped", "needs a GPU"))
    steady.store(project, {}, runs=skipped, machine="laptop")
    finished = project.run("check")
    assert finished.status == 1
    assert "'job' is stale on a100" in finished.out


def test_wrong_outputs_on_any_machine_fail_the_check(project):
    project.declare()
    store_on(project, "cpu", 1, 1, runs={})
    runs = {"old": Run("failed"), "new": Run("measured", outputs="mismatch")}
    store_on(project, "gpu", 1, 1, runs=runs)
    assert "the outputs of 'new' differ" in project.run("check").out
