"""The directive in real builds: what it shows, when it measures, and when it warns."""

import csv
import re
import subprocess
import sys
from datetime import datetime, timezone

import pytest

import made_up
from sphinx_benchparity.store import records
from workspace import costing, text_of

pytestmark = pytest.mark.usefixtures("two_blocks")

TABLE = ".. benchmark-parity:: job\n   :show: table"


@pytest.fixture
def site(project):
    project.declare('title = "The job"\nbudget = { time = "30%" }')
    project.page()
    return project


def store(site, machine="box"):
    """Store a fresh record, for a test in which measuring is not the subject."""
    blocks = {"old": [[1, 1]] * 10, "new": [[1.25, 1.25]] * 10}
    made = made_up.record(site, datetime.now(timezone.utc), {}, blocks)
    records.write(site / "benchmarks/results", "job", machine, made)


def test_by_default_it_shows_a_summary_a_table_a_plot_and_provenance(site):
    page = site.built(mode=None)
    text = text_of(page)
    assert "new takes 25.0% longer than old" in text
    assert "within the budget of 30%. Both give the same loss." in text
    assert "25.0% longer" in text_of(page.select_one(".benchparity-table"))
    assert "25.0% longer" in page.select_one(".benchparity-plot svg")["aria-label"]
    assert "DejaVu" not in str(page.select_one(".benchparity-plot"))  # The page's font is used.
    assert "CPU only" in text
    assert "benchparity cache refresh job --force" in text
    assert "Measuring" not in site.build(mode=None).out


def test_the_same_markup_works_in_myst_and_in_parallel(site):
    names = [f"page{n}" for n in range(6)]  # Sphinx reads fewer in one process.
    markdown = """
        # Page

        ```{benchmark-parity} job
        :show: table
        ```

        It is {parity}`job new time ratio`, {parity-claim}`under 30% <job new time 30%>`.
    """
    for name in names:
        site.write(f"docs/{name}.md", markdown)
    site.page(".. toctree::\n   :glob:\n\n   page*")
    site.built("-j", "2", mode="auto")
    assert len(site.records()) == 1
    for name in names:
        page = site.html(f"html/{name}.html")
        assert "It is 1.25×, under 30%." in text_of(page)
        assert page.select(".benchparity-table")
        assert not page.select(".benchparity-plot")


def test_cache_mode_never_measures_and_is_the_default_on_read_the_docs(site, monkeypatch):
    monkeypatch.setenv("READTHEDOCS", "True")
    assert "[benchparity.missing]" in site.build(mode=None).err
    assert "Not measured" in text_of(site.html())
    assert site.records() == []


def test_refresh_mode_measures_for_this_machine_where_auto_is_content(site):
    store(site, machine="elsewhere")
    site.built(builder="text", mode="auto")
    assert len(site.records()) == 1
    site.built(builder="text", mode="refresh")
    assert len(site.records()) == 2


def test_auto_measures_only_on_the_listed_machines_and_only_what_is_shown(site):
    site.declare('machines = ["a100"]')
    site.declare(name="unshown", add=True)
    assert "'job' is missing on a100" in site.build(builder="text", mode="auto").err
    assert site.records() == []


@pytest.mark.parametrize("builder", ["gettext", "dummy"])
def test_builders_that_publish_nothing_measure_nothing(site, builder):
    site.built(builder=builder, mode="auto")
    assert site.records() == []


def test_a_stale_result_fails_every_build_until_it_is_measured(site):
    store(site)
    site.page(TABLE)
    site.built()
    site.edit("benchmarks/work.py", "epoch=2", "epoch=3")
    for _ in range(3):
        finished = site.build()
        assert finished.status == 1
        assert "index.rst:4: WARNING: 'job' is stale on box: work.py changed" in finished.err
        assert "Out of date" in text_of(site.html())
    store(site)
    assert "Out of date" not in text_of(site.built())


def test_suppressing_a_warning_keeps_the_notice(site):
    store(site)
    site.edit("benchmarks/work.py", "epoch=2", "epoch=3")
    page = site.built("-D", "suppress_warnings=benchparity.stale")
    assert "work.py changed" in text_of(page.select_one(".admonition.warning"))
    assert not page.select(".benchparity-good")


def test_a_new_record_reaches_table_plot_and_prose_after_another_builder_ran(site):
    site.write("docs/prose.rst", "Prose\n=====\n\nIt is :parity:`job new time ratio`.")
    site.page(".. benchmark-parity:: job\n\n.. toctree::\n\n   prose")
    store(site)
    site.built()
    site.edit("benchmarks/benchparity.toml", "1.25", "1.1")
    site.built(builder="text", mode="auto")
    page = site.built()
    assert "10.0% longer" in text_of(page.select_one(".benchparity-table"))
    assert "10.0% longer" in page.select_one(".benchparity-plot svg")["aria-label"]
    assert "It is 1.10×." in text_of(site.html("html/prose.html"))
    assert len(list((site / "out/html/_downloads").iterdir())) == 2


def test_a_build_with_no_change_writes_nothing_and_loads_no_heavy_library(site):
    site.built(mode="auto")
    written = (site / "out/html/index.html").stat().st_mtime_ns
    command = [sys.executable, "-X", "importtime", "-m", "sphinx", "-d", "doctrees"]
    log = subprocess.run(
        [*command, "docs", "out/html"], cwd=site.folder, capture_output=True
    ).stderr
    assert b"sphinx_benchparity.ext" in log
    assert [
        name
        for name in (b"numpy", b"scipy", b"matplotlib", b"torch", b"views.page", b"worker.protocol")
        if name in log
    ] == []
    assert (site / "out/html/index.html").stat().st_mtime_ns == written


def test_each_problem_warns_again_and_shows_on_the_page(site):
    problems = {  # The subtype of a warning also names its benchmark and its page.
        "budget": (costing(2), "over budget"),
        "mismatch": (costing(0.5, answer=2.0), "Outputs differ"),
        "failed": ("work:absent", "Measurement failed"),
    }
    for name, (variant, _) in problems.items():
        site.declare('budget = { time = "5%" }', name=name, add=True, old=costing(1), new=variant)
        site.write(f"docs/{name}.rst", f"Page\n====\n\n.. benchmark-parity:: {name}")
    site.page(".. toctree::\n   :glob:\n\n   *")
    printed = [site.build(mode=mode).err for mode in ("auto", "cache")]
    for name, (_, shown) in problems.items():
        assert all(re.search(rf"{name}.rst:4: .*\[benchparity.{name}]", text) for text in printed)
        page = site.html(f"html/{name}.html")
        assert shown in text_of(page)
        assert "less time" not in str(page)


def test_mistakes_get_their_line_and_a_suggestion(site):
    mistakes = {
        "jobs": "Did you mean 'job'?",
        "job\n   :metric: time": "Did you mean 'metrics'?",
        "job\n   :metrics: tme": "Did you mean 'time'?",
        "job\n   :metrics: time/step": "unknown count 'step'",
        "job\n   :show: tables": "Did you mean 'table'?",
        "job\n   :plot: pyramid": "Choose from: box",
        "job\n   :plot: sweep": "sweeps nothing",
        "job\n   :case: size=1": "Nothing is swept",
        "job\n   :variants: nwe": "unknown variant 'nwe'",
        "job\n   :machine: bx": "Did you mean 'box'?",
        "job\n   :show: profile": 'Add "profile" to its passes',
    }
    site.page("\n\n".join(f".. benchmark-parity:: {text}" for text in mistakes))
    site.build(builder="text", mode="auto")
    printed = site.build(builder="text").err
    warnings = [line for line in printed.splitlines() if "[benchparity.usage]" in line]
    for warning, told in zip(warnings, mistakes.values(), strict=True):
        assert told in warning
        assert "index.rst:" in warning


def test_a_wrong_declaration_or_mode_is_a_warning(site):
    site.declare("round = 1")
    printed = site.build(builder="text", mode="cached").err
    assert "Did you mean 'rounds'?" in printed
    assert "Did you mean 'cache'?" in printed


def test_filters_plots_source_and_the_download(site):
    variants = {"old": costing(1), "new": costing(1.25), "third": costing(2)}
    site.declare('sweep = { size = [1, 20, 300] }\nbudget = { time = "150%" }', **variants)
    site.page("""
        .. benchmark-parity:: job
           :case: size=20
           :variants: new
           :show: table, plot, source
           :class: mine

        .. benchmark-parity:: job
           :show: plot
           :plot: histogram, ratio, sweep
    """)
    page = site.built(mode="auto")
    assert len(page.select(".mine tbody tr")) == 2
    assert "def run(trial):" in text_of(page.select_one(".mine .highlight"))
    assert [svg["aria-label"].split()[0] for svg in page.select("svg.benchparity-wide")] == [
        *("Box", "Histogram", "Ratio", "Sweep")
    ]
    ids = [tag["id"] for tag in page.select("[id]")]
    assert len(ids) == len(set(ids))
    with (site / "out/html" / page.select(".mine a.download")[1]["href"]).open() as file:
        samples = [float(row["value"]) for row in csv.DictReader(file) if row["variant"] == "new"]
    timing = [sample for index in (1, 0, 2) for sample in site.cases()[index]["timing"]]
    assert samples == [each["values"]["time"] for each in timing if each["variant"] == "new"]


@pytest.mark.parametrize(
    "text", [".. benchmark-parity:: job\n   :machine: box", ":parity:`job date machine=box`"]
)
def test_auto_measures_the_machine_that_a_page_names(site, text):
    store(site)
    site.edit("benchmarks/work.py", "epoch=2", "epoch=3")
    store(site, machine="elsewhere")
    site.page(text)
    site.built(builder="text", mode="auto")
    assert [path.parent.name for path in site.records()] == ["box", "box", "elsewhere"]


def test_installing_another_build_of_the_extension_writes_the_pages_again(site):
    store(site)
    site.page(TABLE, "import sphinx_benchparity.ext.build as b\nb.signature = lambda _: 1")
    site.built()
    written = (site / "out/html/index.html").stat().st_mtime_ns
    site.edit("docs/conf.py", "lambda _: 1", "lambda _: 2")
    site.built()
    assert (site / "out/html/index.html").stat().st_mtime_ns > written
