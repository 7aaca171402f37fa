"""show, check, init and completion."""

import csv
import io
import os

import pytest

from workspace import costing, text_of

pytestmark = pytest.mark.usefixtures("two_blocks")

FIELDS = (
    "benchmark machine case variant metric unit n median ratio ratio_low ratio_high difference "
    "difference_low difference_high change budget verdict outputs state reason caveats record "
    "doubts speedup speedup_low speedup_high out_of_memory typical baseline"
)


def test_json_and_csv_have_the_promised_fields(project):
    project.declare("blocks = 1")
    assert project.row()["state"] == "missing"
    assert project.records() == []
    assert " ".join(project.measured()) == FIELDS
    header = next(csv.reader(io.StringIO(project.run("show", "--format", "csv").out)))
    assert " ".join(header) == FIELDS


def test_check_passes_fails_and_prints_markdown(project):
    project.declare('budget = { time = "30%" }')
    assert project.run("check").status == 1
    project.refresh()
    assert project.run("check", "--strict").status == 0
    project.edit("benchmarks/benchparity.toml", "30%", "5%")
    finished = project.run("check", "--format", "markdown")
    assert finished.status == 1
    assert finished.out.startswith("### Benchmark parity: failed with 1 problem")
    assert "| job | box | new | time | 25.0% longer | ❌ over budget" in finished.out


def test_an_inconclusive_result_says_why(project):
    noisy = {"old": costing(1, noise=0.1), "new": costing(1, noise=0.11)}
    project.declare('budget = { time = "10%" }', **noisy)
    assert project.measured()["verdict"] == "inconclusive"
    assert project.run("check").status == 0
    strict = project.run("check", "--strict")
    assert strict.status == 1
    assert "since the interval includes the budget" in strict.out


@pytest.mark.parametrize("arguments", [["show", "--format", "xml"], ["explain"], ["nonsense"]])
def test_a_wrong_call_exits_with_2(project, arguments):
    finished = project.run(*arguments)
    assert (finished.status, finished.out) == (2, "")


def test_init_gives_a_page_with_numbers_and_overwrites_nothing(project):
    project.run("init")
    project.built(mode="auto")
    assert "faster than" in text_of(project.html("html/benchmarks.html"))
    files = [project.write(name, "mine") for name in ("docs/benchmarks.rst", "benchmarks/total.py")]
    assert project.run("init").status == 0
    assert [file.read_text() for file in files] == ["mine", "mine"]


def test_the_shell_completes_benchmark_names(project):
    project.declare()
    request = {"COMP_WORDS": "benchparity show j", "COMP_CWORD": "2"}
    process = project.start(env=os.environ | request | {"_BENCHPARITY_COMPLETE": "complete_bash"})
    assert process.communicate()[0].split() == ["job"]


def test_a_slip_in_one_budget_does_not_stop_the_other_benchmarks(project):
    project.declare('blocks = 1\nbudget = { "time/epock" = "5%" }')
    project.declare("blocks = 1", name="later", add=True)
    assert "epock" in project.refresh(status=2)
    assert len(project.records()) == 2


def test_init_says_when_it_leaves_a_template_out(project):
    project.declare()
    told = project.run("init", "--template", "lightning").err
    assert "the template was not written" in told
    assert "pip install" not in told


def test_init_finds_docs_in_a_subfolder(project):
    project.write("docs/source-one/conf.py", "")
    project.write("docs/source-two/conf.py", 'extensions = ["sphinx_benchparity"]')
    assert "There are also docs in docs/source-one" in project.run("init").err
    assert (project / "docs/source-two/benchmarks.rst").exists()
    assert not (project / "docs/conf.py").exists()


def test_a_case_can_be_given_as_it_is_printed(project):
    project.declare(
        """
        blocks = 1
        sweep = { data = ["Data(size=2, kind=a)", "list of 50"], model = ["nets:small"] }
        labels = { model = { "nets:small" = "Small net" } }
        """
    )
    for data in ("Data(size=2, kind=a)", "list of 50"):
        rows = project.rows("--case", f"data={data}, model=Small net")
        assert {tuple(row["case"].values()) for row in rows} == {(data, "nets:small")}
