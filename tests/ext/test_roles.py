"""Numbers and claims in prose."""

import json
from datetime import datetime, timezone
from functools import cache

import pytest

import made_up
from workspace import Workspace, costing, text_of

SOURCE = """
    from clock import spend
    def old(trial, seconds=80): return spend(seconds) or 1
    def new(trial): return old(trial, 84)
    def growing(trial): return old(trial, 80 * trial.params["n"])
"""
FIELDS = {
    "exact new time median": "84.0 s",
    "exact new time typical": "84.0 s",
    "exact new time change": "5.0% longer",
    "exact new time ratio": "1.05×",
    "exact new time percent": "+5.0%",
    "exact new time difference": "+4.00 s",
    "exact new time interval": "exactly +5.0%",
    "exact new time verdict": "within budget",
}
CLAIMS = {  # Whether each is supported.
    "job new time 30%": True,
    "job new time/epoch 0.3s": True,
    "job new time 20%": False,
    "job new gpu_memory 20%": False,
}
PAGES = {
    "fields": [f":parity:`{reference}`" for reference in (*FIELDS, "exact date", "exact machine")],
    "cases": [":parity:`swept new time ratio n=2`", ":parity:`swept new time ratio`"],
    "every": [":parity-claim:`a <swept new time 5% n=1>`", ":parity-claim:`b <swept new time 5%>`"],
    "outputs": [":parity:`wrong new time ratio`"],
    **{f"claim{n}": [f":parity-claim:`cheap <{claim}>`"] for n, claim in enumerate(CLAIMS)},
}


@cache
def built_once(base):
    """Return a site with all of `PAGES`, and the warnings of its build."""
    site = Workspace(base / "shared-roles")
    site.write("benchmarks/bench.py", SOURCE)
    site.declare()
    for name, keys, old, new in [
        ("exact", 'budget = { time = "10%" }', "bench:old", "bench:new"),
        ("swept", "sweep = { n = [1, 2] }", "bench:old", "bench:growing"),
        ("wrong", "", costing(1), costing(0.5, answer=2.0)),
    ]:
        site.declare(f"blocks = 2\n{keys}", name=name, add=True, old=old, new=new)
    for name, roles in PAGES.items():
        probes = "\n\n".join(f".. container:: probe\n\n   {role}" for role in roles)
        site.write(f"docs/{name}.rst", f"Page\n====\n\n{probes}")
    site.page(".. toctree::\n   :glob:\n\n   *")
    return site, site.build(mode="auto").err.splitlines()


@pytest.fixture
def read(tmp_path_factory):
    """A function that returns what the roles of a page show, and that page's warnings."""
    site, warnings = built_once(tmp_path_factory.getbasetemp())
    return lambda name: (
        [text_of(probe) for probe in site.html(f"html/{name}.html").select(".probe")],
        "\n".join(line for line in warnings if f"{name}.rst" in line),
    )


def store(project, ratio=1.25, case=None):
    blocks = {"old": [[1, 1]] * 10, "new": [[ratio, ratio]] * 10}
    made_up.store(project, made_up.record(project, datetime.now(timezone.utc), case or {}, blocks))


def test_every_field(read, tmp_path_factory):
    shown, warnings = read("fields")
    site, _ = built_once(tmp_path_factory.getbasetemp())
    (path,) = site.folder.glob("benchmarks/results/exact/box/*.json")
    record = json.loads(path.read_text())
    assert shown[:-1] == [*FIELDS.values(), record["created"][:10]]
    assert record["hardware"]["cpu"] in shown[-1]
    assert not warnings


def test_a_reference_to_several_cases_lists_the_filters(read):
    shown, warnings = read("cases")
    assert shown == ["2.00×", "? [not measured]"]
    assert "Add one of these filters: n=1, n=2" in warnings


@pytest.mark.parametrize(
    ("number", "supported"), list(enumerate(CLAIMS.values())), ids=list(CLAIMS)
)
def test_a_claim_must_be_within_its_budget(read, number, supported):
    (shown,), warnings = read(f"claim{number}")
    assert shown == ("cheap" if supported else "cheap [not supported by the measurements]")
    assert ("[benchparity.claim]" in warnings) != supported


def test_a_claim_must_hold_in_every_case(read):
    assert read("every")[0] == ["a", "b [not supported by the measurements]"]


def test_different_outputs_give_no_number(read):
    assert read("outputs")[0] == ["? [outputs differ]"]


def test_a_stale_number_says_so_even_when_the_warning_is_suppressed(project):
    project.declare()
    store(project)
    project.edit("benchmarks/work.py", "epoch=2", "epoch=3")
    project.page(":parity:`job new time ratio`", 'suppress_warnings = ["benchparity.stale"]')
    assert "1.25× [out of date]" in text_of(project.built())


def test_a_number_in_a_heading_reaches_the_title_and_the_toctree(project):
    project.declare()
    project.write("docs/other.rst", f".. _here:\n\nAt :parity:`job new time ratio`\n{'=' * 40}")
    project.page(".. toctree::\n\n   other\n\nSee :ref:`here`.")
    for new in (1.25, 1.75):
        store(project, new)
        page = project.built()
        assert f"At {new}×" in text_of(page.select_one(".toctree-wrapper"))
        assert f"See At {new}×." in text_of(page)
        assert f"At {new}×" in project.html("html/other.html").title.string


def test_a_build_of_one_page_leaves_no_old_number_in_those_that_quote_its_title(project):
    project.declare()
    project.write("docs/other.rst", f".. _here:\n\nAt :parity:`job new time ratio`\n{'=' * 40}")
    project.page(".. toctree::\n\n   other\n   quoting")
    project.write("docs/quoting.rst", "Quoting\n=======\n\nSee :ref:`here`.")
    store(project)
    project.built()
    store(project, 1.75)
    project.built(files=["docs/other.rst"])
    project.built()
    assert "See At 1.75×." in text_of(project.html("html/quoting.html"))


def test_removing_a_sweep_leaves_only_a_stale_warning(project):
    project.declare("sweep = { size = [1, 2] }")
    for size in (1, 2):
        store(project, case={"size": size})
    project.declare()
    project.page(":parity:`job new time ratio`", 'suppress_warnings = ["benchparity.stale"]')
    assert "? [not measured]" in text_of(project.built())


def test_a_filter_may_leave_one_of_several_benchmarks_with_no_rows(project, two_blocks):
    project.declare("sweep = { size = [1] }")
    project.declare("sweep = { size = [2] }", name="job2", add=True, a=costing(1), b=costing(1))
    directive = ".. benchmark-parity:: job*\n   :case: size=1\n   :plot: sweep"
    project.page(f"{directive}\n\n:parity:`job* b time ratio size=1`")
    assert "no case of 'b' matches" in project.build(mode="auto").err
    assert len(project.html().select(".benchparity-plot")) == 1
