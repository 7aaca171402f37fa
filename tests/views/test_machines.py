"""Several machines side by side, and one machine over time."""

import json

import pytest

from workspace import text_of

pytestmark = pytest.mark.usefixtures("two_blocks")

BY_MACHINE = """
    import json, os
    from clock import spend
    def cost(name, trial): spend(json.loads(os.environ["COSTS"])[name][trial.params.get("n", 0)])
    def old(trial): cost("old", trial)
    def new(trial): cost("new", trial)
"""


@pytest.fixture
def measure_on(project, monkeypatch):
    def measure(label, old, new, **hardware):
        monkeypatch.setenv("COSTS", json.dumps({"old": old, "new": new}))
        earlier = set(project.records())
        project.refresh("--machine", label, "--force")
        for path in set(project.records()) - earlier:
            record = json.loads(path.read_text())
            record["hardware"] |= hardware
            path.write_text(json.dumps(record))

    return measure


def test_opposite_winners_produce_a_note_and_each_machine_has_its_ratio(project, measure_on):
    project.code(BY_MACHINE)
    measure_on("pcie", [1], [2], cpu="Slow CPU")
    measure_on("sxm", [2], [1])
    project.page(".. benchmark-parity:: job\n\n:parity:`job new time ratio machine=pcie`!")
    text = text_of(project.built())
    assert "old beats new on pcie, but new beats old on sxm" in text
    assert "What differs" in text
    assert "2.00× (outputs not checked)!" in text
    assert project.row(machine="sxm")["ratio"] == pytest.approx(0.5)


def test_machines_that_swap_places_across_cases(project, measure_on):
    project.code(BY_MACHINE, "sweep = { n = [0, 1] }")
    measure_on("pcie", [1, 4], [1, 4])
    measure_on("sxm", [2, 3], [2, 3])
    assert "sxm has the better time at n=1, but pcie at n=0" in project.run("show").out


def test_machines_fixes_the_published_set(project, measure_on):
    project.code(BY_MACHINE, 'machines = ["a100", "h100"]')
    measure_on("a100", [1], [1])
    measure_on("laptop", [1], [1])
    assert {row["machine"] for row in project.rows()} == {"a100", "h100"}
    finished = project.run("check")
    assert finished.status == 1
    assert "'job' is missing on h100" in finished.out


def test_without_machines_one_fresh_record_is_enough(project, measure_on):
    project.code(BY_MACHINE)
    measure_on("retired", [1], [1])
    project.edit("benchmarks/bench.py", "json, os", "os, json")
    measure_on("current", [1], [3])
    assert project.run("check").status == 0
    project.page(".. benchmark-parity:: job\n\n:parity:`job new time ratio`!")
    text = text_of(project.built())
    assert "Out of date job on retired" in text
    assert "3.00× (outputs not checked)!" in text


def test_history_marks_a_change_of_driver(project, measure_on):
    project.code(BY_MACHINE)
    measure_on("box", [1], [1.5], driver="550")
    measure_on("box", [1], [2], driver="560")
    project.page(".. benchmark-parity:: job\n   :show: history")
    page = project.built()
    assert "went from 1.5 to 2" in page.select_one(".benchparity-plot svg")["aria-label"]
    assert "driver 550 to 560" in text_of(page)
    project.records()[0].unlink()
    assert "driver 550" not in text_of(project.built())


def test_a_machine_that_skips_everything_hides_no_stale_record(project, monkeypatch):
    project.code("import os\ndef old(t): os.getenv('GPU') or t.skip('needs a GPU')\nnew = old")
    monkeypatch.setenv("GPU", "1")
    project.refresh("--machine", "a100")
    monkeypatch.delenv("GPU")
    project.edit("benchmarks/bench.py", "import os", "import os, sys")
    project.refresh("--machine", "laptop")
    finished = project.run("check")
    assert finished.status == 1
    assert "'job' is stale on a100" in finished.out


def test_wrong_outputs_on_any_machine_fail_the_check(project, monkeypatch):
    project.code("import os\ndef old(t): return 1\ndef new(t): return int(os.environ['X'])")
    monkeypatch.setenv("X", "1")
    project.refresh("--machine", "cpu")
    monkeypatch.setenv("X", "2")
    project.refresh("--machine", "gpu")
    record = project.record()
    record["cases"][0]["runs"]["old"]["status"] = "failed"
    project.records()[-1].write_text(json.dumps(record))
    assert "the outputs of 'new' differ" in project.run("check").out
