"""The case is the unit of work: it is stored when it ends, and never measured twice."""

import json
import shutil
from functools import cache
from pathlib import Path

import pytest

from workspace import REPOSITORY, Workspace, text_of, wait_for

pytestmark = pytest.mark.usefixtures("two_blocks")

JOB = """
    import os, time
    from clock import spend
    def old(trial): spend(1)
    def new(trial):
        n = trial.params["n"]
        if n == 2:
            import only_for_two
        if os.environ.copy().get("HANG") == str(n):
            open("hung", "w").close()
            time.sleep(600)
        assert os.environ.copy().get("FAIL") != str(n)
        spend(n)
"""


def sweep(project, values, blocks=1):
    project.write("benchmarks/only_for_two.py", "X = 1")
    project.code(JOB, f"blocks = {blocks}\nrounds = 1\nsweep.n = {list(values)}")


def measured_by(project, *arguments, status=0):
    before = len(project.records())
    project.refresh(*arguments, status=status)
    return [case["values"]["n"] for case in project.cases()[before:]]


def ratios(project, *arguments):
    rows = project.rows(*arguments, metric="time", variant="new", state="fresh")
    return [round(row["ratio"]) for row in rows]


def change_cpu(paths):
    for path in paths:
        record = json.loads(path.read_text())
        record["hardware"]["cpu"] = "Z80"
        path.write_text(json.dumps(record))


def test_a_sweep_that_is_killed_needs_only_the_cases_that_had_not_ended(project, monkeypatch):
    sweep(project, range(7, 13), blocks=2)
    monkeypatch.setenv("HANG", "9")
    process = project.start("cache", "refresh")
    wait_for((project / "benchmarks/hung").exists, seconds=180)
    process.kill()
    process.communicate()
    monkeypatch.delenv("HANG")
    assert "it has no record of n=9, n=10, n=11 and 1 more" in project.run("check").out
    assert measured_by(project) == [9, 10, 11, 12]
    project.page(".. benchmark-parity:: job\n   :show: table")
    text = text_of(project.built())
    assert [n for n in range(7, 13) if f" {n}{'.00' * (n < 10)}× slower" not in text] == []


def test_only_what_is_new_failed_or_changed_is_measured(project, monkeypatch):
    sweep(project, [1, 2, 3])
    monkeypatch.setenv("FAIL", "3")
    assert measured_by(project, status=1) == [1, 2, 3]
    assert ratios(project) == [1, 2]
    monkeypatch.delenv("FAIL")
    assert measured_by(project) == [3]
    sweep(project, [4, 3, 2])
    assert measured_by(project) == [4]
    sweep(project, [2, 3])
    assert (measured_by(project), ratios(project)) == ([], [2, 3])
    project.edit("benchmarks/only_for_two.py", "1", "2")
    assert measured_by(project) == [2]
    project.edit("benchmarks/bench.py", "spend(1)", "spend(0.5)")
    assert measured_by(project) == [2, 3]


def test_case_picks_cases_for_refresh_and_show(project):
    sweep(project, [1, 2, 3])
    assert measured_by(project, "--case", "n=1", "--case", "n=3") == [1, 3]
    assert measured_by(project, "--case", "n=3", "--force") == [3]
    assert len(project.rows("--case", "n=3", metric="time")) == 2
    assert "unknown n '7'" in project.refresh("--case", "n=7", status=2)


def test_cases_from_other_hardware_are_told_apart_and_due(project):
    sweep(project, [1, 2, 3])
    project.refresh()
    change_cpu(project.records())
    assert measured_by(project, "--case", "n=1") == [1]
    assert {Path(row["record"]).name for row in project.rows()} == {
        path.name for path in project.records()[1:]
    }
    assert "at n=1 and Z80 at n=2, n=3" in project.run("show").out
    project.run("cache", "prune")
    assert ratios(project) == [1, 2, 3]
    assert measured_by(project) == [2, 3]
    assert "Z80" not in project.run("show").out


def test_prune_keeps_every_case_that_is_on_show(project):
    sweep(project, [1, 2])
    project.refresh()
    project.refresh("--force", "--case", "n=2")
    project.edit("benchmarks/bench.py", "spend(1)", "spend(2)")
    on_show = {row["record"] for row in project.rows()}
    project.run("cache", "prune", "--keep", "0")
    assert {str(path.relative_to(project.folder)) for path in project.records()} == on_show


def test_a_whole_sweep_from_the_first_release_is_extended_and_not_measured_again(project):
    shutil.copytree(REPOSITORY / "tests/golden/project", project / "old")
    project.edit("old/benchparity.toml", "[1, 10, 100]", "[10, 100, 7]")
    rows = project.rows("sweep", "--config=old/benchparity.toml", metric="time", variant="new")
    assert [row["state"] for row in rows] == ["fresh", "fresh", "stale"]


def test_a_record_from_the_future_hides_no_newer_one(project):
    project.declare("blocks = 1")
    project.refresh()
    (path,) = project.records()
    record = project.record() | {"created": "2099-01-01T00:00:00Z"}
    path.rename(path.with_name(f"2099{path.name[4:]}")).write_text(json.dumps(record))
    project.refresh("--force")
    assert "/2099" not in project.row()["record"]


def test_a_build_that_fails_as_before_writes_nothing(project):
    project.code("def old(trial): pass\ndef new(trial): raise ValueError(id(trial))")
    project.page()
    project.build(builder="text", mode="auto")
    folder = project.records()[0].parent
    written = folder.stat().st_mtime_ns
    assert "ValueError" in project.build(builder="text", mode="auto").err
    assert (len(project.records()), folder.stat().st_mtime_ns) == (1, written)


def test_a_history_line_ends_where_the_parameters_change(project):
    project.declare()
    for old, new in (("1.25", "1.25"), ("blocks = 2", "blocks = 3"), ("1.25", "3")):
        project.edit("benchmarks/benchparity.toml", old, new)
        project.refresh()
    project.page(".. benchmark-parity:: job\n   :show: history")
    page = project.built()
    told = page.select_one(".benchparity-plot svg")["aria-label"]
    assert told.endswith("new on box went from 1.25 to 1.25. new on box was 3.")
    assert "the declaration's variants.new changed" in text_of(page)


@cache
def measured_and_then_edited(base):
    project = Workspace(base / "shared-dated")
    project.declare('machines = ["h100"]\ndated = ["h100"]\nbudget.time = "5%"')
    project.commit()
    project.refresh("--machine", "h100")
    assert project.run("check").status == 1  # While it is fresh, its budget binds.
    project.edit("benchmarks/work.py", "epoch=2", "epoch=3")
    return project.folder


@pytest.fixture
def dated(project, tmp_path_factory):
    shutil.copytree(
        measured_and_then_edited(tmp_path_factory.getbasetemp()), project.folder, dirs_exist_ok=True
    )
    return project


def test_a_dated_result_fails_nothing_and_says_how_old_it_is(dated):
    assert dated.run("check", "--strict").status == dated.run("cache", "status").status == 0
    assert "A dated result" in dated.run("check").out
    dated.page(".. benchmark-parity:: job\n\n:parity:`job new time ratio`")
    page, record = dated.built(mode="auto"), dated.record()
    day, commit = record["created"][:10], record["commit"][:8]
    assert f"measured on {day} at commit {commit}. The code has changed since." in text_of(page)
    assert f"1.25× (over its budget for time) [as of {day}]" in text_of(page)


def test_a_dated_result_supports_no_claim(dated):
    dated.page(":parity-claim:`cheap <job new time 50%>`")
    assert "the claim 'cheap' is not supported" in dated.build(builder="text").err


def test_a_dated_result_fails_once_it_is_older_than_max_age(dated):
    dated.edit("benchmarks/benchparity.toml", "[defaults]", '[defaults]\nmax_age = "30 days"')
    assert dated.run("check").status == 0
    dated.edit("benchmarks/benchparity.toml", "30 days", "1 ms")
    finished = dated.run("check")
    assert (finished.status, dated.run("cache", "status").status) == (1, 1)
    assert "max_age" in finished.out


def test_a_dated_machine_excuses_no_other(dated):
    dated.edit("benchmarks/benchparity.toml", 'machines = ["h100"]', 'machines = ["h100", "box"]')
    assert "'job' is missing on box" in dated.run("check").out
