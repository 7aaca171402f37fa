"""Other tools' result files."""

import gzip
import json
import os
from statistics import median

import pytest

from sphinx_benchparity.importers import reading
from workspace import REPOSITORY, text_of

TOOLS = REPOSITORY / "tests/data/tools"
K80 = REPOSITORY / "benchmarks/data/k80-mnist.csv"


def stored(file):
    return json.loads((TOOLS / file).read_text())


def importing(project, file, old="old", new="new", keys=""):
    source = f"{{{{ file = {json.dumps(str(TOOLS / file))}, name = {{}} }}}}"
    project.declare(keys, old=source.format(json.dumps(old)), new=source.format(json.dumps(new)))


def asv_samples(data):
    row = dict(zip(data["result_columns"], data["results"]["sums.time_sum"], strict=False))
    return row["samples"][1]


@pytest.mark.parametrize(
    ("file", "names", "samples"),
    [
        ("pytest-benchmark.json", ("test_old", "test_sum.py::test_new"),
         lambda data: data["benchmarks"][1]["stats"]["data"]),
        ("pyperf.json", (),
         lambda data: [x for run in data["benchmarks"][1]["runs"] for x in run["values"]]),
        ("hyperfine.json", (), lambda data: data["results"][1]["times"]),
        ("google-benchmark.json", (),
         lambda data: [r["real_time"] / 1e6 for r in data["benchmarks"] if r["name"] == "new"]),
        ("asv/box/results.json", ("sums.time_sum(20000)", "sums.time_sum(40000)"), asv_samples),
    ],
)  # fmt: skip
def test_each_tools_samples_arrive_in_seconds(project, file, names, samples):
    importing(project, file, *names)
    expected, row = samples(stored(file)), project.row()
    assert (row["n"], row["median"]) == (len(expected), pytest.approx(median(expected)))
    assert 1.3 < row["ratio"] < 3
    shown = project.run("show").out
    assert "imported, and its trials were not interleaved" in shown
    assert "Welch" in shown
    assert "lab-host" not in shown
    assert "/opt/lab" not in shown


def test_a_file_of_summaries_gets_no_invented_interval(project):
    importing(project, "pytest-benchmark-saved.json", "test_old", "test_new")
    row = project.row()
    assert (
        row["median"] == stored("pytest-benchmark-saved.json")["benchmarks"][1]["stats"]["median"]
    )
    assert (row["n"], row["ratio_low"]) == (0, None)
    project.page()
    page = project.built()
    assert "no samples" in text_of(page)
    assert "stored medians and quartiles" in text_of(page.select_one(".benchparity-plot"))


@pytest.mark.parametrize(
    ("file", "old", "new", "state", "told"),
    [
        ("hyperfine.json", "old", "broken", "failed", "exited with status 1"),
        ("google-benchmark.json", "old", "broken", "failed", "no device"),
        ("asv/box/results.json", "sums.time_sum(20000)", "sums.time_sum(-1)", "skipped", "skipped"),
    ],
)
def test_what_the_tool_could_not_time_has_no_number(project, file, old, new, state, told):
    importing(project, file, old, new)
    row = project.row()
    assert (row["state"], row["median"]) == (state, None)
    assert told in row["reason"]


def test_a_wrong_name_lists_the_near_ones(project):
    importing(project, "pytest-benchmark.json", "test_old", "test_nwe")
    finished = project.run("show")
    assert finished.status == 2
    assert "The nearest: 'test_new'" in finished.err


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ((TOOLS / "pyperf.json").read_bytes()[:500], "not valid JSON"),
        (b'{"version": 1, "commit_hash": "a", "results": {}}', "version 1"),
        (b'{"results": [{"command": "old", "times": [1, "2"]}]}', "not a number"),
        (b'{"results": [{"command": "old", "times": [1, NaN]}]}', "out of range"),
        (b'{"hello": 1}', "is JSON, but not"),
        (b"[" * 100_000, "nested too deeply"),
        (b"PK\x03\x04", "Save it as CSV"),
        (gzip.compress(b"old,new\n")[:-5], "damaged gzip"),
        (gzip.compress(b" " * 2**21), "unpacks to over the limit"),
        (b" " * 2**21, "larger than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(project, monkeypatch, content, told):
    monkeypatch.setattr(reading, "MOST_BYTES", 2**20)
    (path := project / "file").write_bytes(content)
    importing(project, path)
    finished = project.run("show")
    assert finished.status == 2
    assert told in finished.err


def test_variants_may_come_from_several_files_one_of_them_gzipped(project):
    (project / "benchmarks/a.gz").write_bytes(gzip.compress(b"old\n1\n1\n"))
    project.write("benchmarks/b.txt", "new\n3000\n3000\n")
    project.declare(old='{ file = "a.gz" }', new='{ file = "b.txt", unit = "ms" }')
    assert project.row()["ratio"] == pytest.approx(3)


def test_the_published_k80_result(project):
    importing(project, K80, "pytorch", "lightning", "counts = { epoch = 15 }")
    row = project.row("time/epoch")
    ratio = [row["ratio"], row["ratio_low"], row["ratio_high"]]
    assert ratio == pytest.approx([1.0431, 1.0231, 1.0635], abs=5e-5)
    assert row["difference"] == pytest.approx(row["typical"] * (1 - 1 / row["ratio"]))
    assert row["difference_low"] < 0.225 < row["difference_high"]  # The mean of the pairs.


def test_replacing_a_file_changes_the_next_build_whatever_its_time(project):
    importing(project, path := project.write("times.csv", "old,new\n1,2\n1,2\n"))
    project.page()
    assert "2.00×" in text_of(project.built())
    path.write_text("old,new\n1,5\n1,5\n")
    os.utime(path, (1, 1))
    assert "5.00×" in text_of(project.built())
    assert project.records() == []


def test_max_age_needs_a_date_to_go_by(project):
    importing(project, "hyperfine.json", keys='max_age = "90 days"')
    assert "its file has no date" in project.run("check").err
    importing(project, "hyperfine.json", keys='max_age = "90 days"\ndate = 2020-01-01')
    assert project.row()["state"] == "stale"


@pytest.mark.parametrize("likely_typo", ["", "\nls -a,3"])
def test_two_variants_cannot_share_rows_through_similar_names(project, likely_typo):
    rows = "variant,time\nls -s,1\nls -s,1\nls -S,2\nls -S,2"
    project.write("benchmarks/t.csv", rows + likely_typo)
    importing(project, project / "benchmarks/t.csv", "ls -s", "ls -S")
    finished = project.run("show")
    assert finished.status == 2
    assert "they pick the same rows" in finished.err


def test_two_variants_cannot_share_a_column_through_its_unit(project):
    table = project.write("benchmarks/t.csv", "sort (ms),other (ms)\n1,2\n1.1,2.1\n1.2,2.2")
    importing(project, table, "sort", "sort (ms)")
    assert "they pick the same rows" in project.run("show").err


def test_a_ratio_across_hardware_is_marked_in_prose_and_supports_no_claim(project):
    other = stored("pytest-benchmark.json")
    other["machine_info"]["cpu"]["brand_raw"] = "Another CPU"
    project.write("benchmarks/here.json", json.dumps(stored("pytest-benchmark.json")))
    project.write("benchmarks/there.json", json.dumps(other))
    project.declare(
        old='{ file = "here.json", name = "test_old" }',
        new='{ file = "there.json", name = "test_new" }',
    )
    project.page(":parity:`job new time ratio`\n\n:parity-claim:`fine <job new time 900%>`")
    assert "other hardware" in project.build().err
    text = text_of(project.html())
    assert "× (outputs not checked) [across different hardware]" in text
    assert "fine (outputs not checked) [not supported by the measurements]" in text


def test_a_no_break_space_splits_no_machines_name(project):
    rows = ["Tesla K80,old,1", "Tesla\xa0K80,old,1", "Tesla  K80,new,2", "Tesla\xa0K80,new,2"]
    importing(project, project.write("t.csv", "\n".join(["machine,variant,time", *rows])))
    assert (project.row()["machine"], project.row()["n"]) == ("Tesla K80", 2)
    project.page(".. benchmark-parity:: job\n   :machine: Tesla\xa0K80")
    assert "2.00×" in text_of(project.built())


@pytest.mark.parametrize("first_line", ["// Exported on Monday", "```json"])
def test_a_line_before_json_is_named(project, first_line):
    text = (TOOLS / "hyperfine.json").read_text()
    importing(project, project.write("benchmarks/t.json", f"{first_line}\n{text}"))
    assert "t.json:1: is not valid JSON" in project.run("show").err
