"""What a released version stored or accepted, every later one must too."""

import json
import shutil

import pytest

from sphinx_benchparity import __version__
from sphinx_benchparity.store import records
from workspace import REPOSITORY, text_of

SCHEMA_1 = REPOSITORY / "tests/data/schema-1"
RELEASE_0_1 = REPOSITORY / "tests/data/release-0.1"
OLD_RECORDS = sorted(REPOSITORY.glob("tests/*/*/results/*/*/*.json"))


# What the migration moves. All else must come through as it was stored.
MOVED = {"schema", "method", "gpu_method", "sweep", "heap_filled"}


def leaves(value, place=()):
    if not isinstance(value, dict | list):
        return {place: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in items for k, v in leaves(item, (*place, key)).items()}


@pytest.mark.parametrize("path", OLD_RECORDS, ids=lambda path: path.stem[-12:])
def test_a_schema_1_record_opens_whole(path):
    stored = leaves(json.loads(path.read_text()))
    opened = leaves(json.loads(records.encode(records.read(path))))
    assert (stored["schema",], opened["schema",]) == (1, 2)
    assert {place[-1] for place, _ in stored.items() - opened.items()} <= MOVED


def test_the_migration_keeps_what_an_old_record_says_of_its_method(tmp_path):
    (path,) = SCHEMA_1.glob("results/*/*/*.json")
    stored = json.loads(path.read_text()) | {"written_by": "0.2.0"}
    stored["stacks"]["new"]["versions"] = {"library": "(not the installed copy)"}
    stored["cases"][0]["conditions"]["cache_released"] = True
    stored["cases"][0]["runs"]["new"] |= {"crowded": True, "wavering": "by 1"}
    (path := tmp_path / path.name).write_text(json.dumps(stored))
    record = records.read(path)
    run = record.cases[0].runs["new"]
    assert (record.inputs.method, run.baseline_variation) == (2, "by 1")
    assert [flaw.kind for flaw in run.flaws] == ["earlier-method", "earlier-method", "crowded-gpu"]
    assert record.stacks["new"].versions == {"library": "(from source)"}


def test_it_is_still_fresh_and_gives_the_same_result(project):
    shutil.copytree(SCHEMA_1, project / "old")
    config = "--config=old/benchparity.toml"
    assert project.run("check", "--strict", config).status == 0
    (row,) = project.rows(config, variant="new", metric="time/epoch")
    assert (row["ratio"], row["difference"]) == pytest.approx((1.5, 0.5))
    assert (row["state"], row["outputs"], row["verdict"]) == ("fresh", "match", "within")


def test_the_project_of_release_0_1_is_fresh_and_builds(project):
    shutil.copytree(RELEASE_0_1, project.folder, dirs_exist_ok=True)
    assert project.run("check", "--strict").status == 0
    assert "It is up to 2.0× faster" in text_of(project.built())
    assert project.row(variant="fused", benchmark="table")["speedup"] == pytest.approx(4)
    own = project.row("output.relative_error", "fused", benchmark="fit", machine="box")
    assert (own["median"], own["ratio"]) == pytest.approx((3.5, 0.5))  # Now also a built-in name.


@pytest.mark.parametrize("release", [{}, {"written_by": "0.2.0"}])
def test_a_record_by_an_earlier_method_is_noted_and_measured_again(project, release):
    project.declare("blocks = 2")
    project.refresh()
    record, path = project.record(), project.records()[0]
    assert record.pop("written_by") == __version__
    path.unlink()
    record["schema"] = record["inputs"]["method"] = 1
    old_name = path.name.replace(record["key"], "0" * 12)
    path.with_name(old_name).write_text(json.dumps(record | release | {"key": "0" * 12}))
    for command in (["check", "--strict"], ["cache", "status"]):
        finished = project.run(*command)
        assert (finished.status, "earlier method" in finished.out) == (0, True)
    project.page()
    assert "An earlier method measured these times" in text_of(project.built())
    assert "an earlier method measured it" in project.refresh()
    assert "earlier method" not in project.run("check").out
    assert "'job' is fresh" in project.refresh()


def test_an_old_records_flaws_reach_just_the_rows_that_they_touch(project):
    source = "def old(trial): trial.metric('score', 1); return 1\ndef new(trial): return 2"
    project.write("benchmarks/bench.py", source)
    project.declare("blocks = 1", old="bench:old", new="bench:new")
    project.run("cache", "refresh")
    record = project.record() | {"schema": 1, "written_by": "0.2.0"}
    record["inputs"]["method"] = 1
    record["cases"][0]["conditions"]["cache_released"] = True
    project.records()[0].write_text(json.dumps(record))
    assert "gave its memory back" in str(project.row("score", "old")["caveats"])
    assert "cold caches" not in str(project.row("score", "old")["caveats"])
    wrong = project.row()
    assert (wrong["outputs"], "cold caches" in str(wrong["caveats"])) == ("mismatch", True)
