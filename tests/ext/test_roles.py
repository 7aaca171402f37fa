"""Numbers and claims in prose."""

import pytest

from workspace import costing, text_of


def lines(project, *roles):
    project.page("\n\n".join(f".. container:: probe\n\n   {role}" for role in roles))
    finished = project.build(mode="auto")
    return [text_of(each) for each in project.html().select(".probe")], finished.err


def test_every_field(project):
    source = "from clock import spend\ndef old(t, n=80): return spend(n) or 1\n"
    source += "def new(t): return old(t, 84)"
    project.code(source, 'budget = { time = "10%" }')
    expected = {
        "job new time median": "84.0 s",
        "job new time typical": "84.0 s",
        "job new time change": "5.0% longer",
        "job new time ratio": "1.05×",
        "job new time percent": "+5.0%",
        "job new time difference": "+4.00 s",
        "job new time interval": "exactly +5.0%",
        "job new time verdict": "within budget",
    }
    references = [*expected, "job date", "job machine"]
    shown, warnings = lines(project, *(f":parity:`{each}`" for each in references))
    assert shown[:-1] == [*expected.values(), project.record()["created"][:10]]
    assert project.record()["hardware"]["cpu"] in shown[-1]
    assert not warnings


def test_a_reference_to_several_cases_lists_the_filters(project):
    project.declare("sweep = { size = [1, 2] }")
    roles = [":parity:`job new time ratio size=2`", ":parity:`job new time ratio`"]
    shown, warnings = lines(project, *roles)
    assert shown == ["1.25×", "? [not measured]"]
    assert "Add one of these filters: size=1, size=2" in warnings


@pytest.mark.parametrize(
    ("reference", "supported"),
    [
        ("job new time 30%", True),
        ("job new time/epoch 0.3s", True),
        ("job new time 20%", False),
        ("job new gpu_memory 20%", False),
    ],
)
def test_a_claim_must_be_within_its_budget(project, reference, supported):
    project.declare()
    (shown,), warnings = lines(project, f":parity-claim:`cheap <{reference}>`")
    assert shown == ("cheap" if supported else "cheap [not supported by the measurements]")
    assert ("[benchparity.claim]" in warnings) != supported


def test_a_claim_must_hold_in_every_case(project):
    source = "from clock import spend\ndef old(t, n=1): return spend(n) or 1\n"
    source += "def new(t): return old(t, t.params['n'])"
    project.code(source, "sweep = { n = [1, 2] }")
    claims = [":parity-claim:`a <job new time 5% n=1>`", ":parity-claim:`b <job new time 5%>`"]
    assert lines(project, *claims)[0] == ["a", "b [not supported by the measurements]"]


def test_different_outputs_give_no_number(project):
    project.declare(old=costing(1), new=costing(0.5, answer=2.0))
    assert lines(project, ":parity:`job new time ratio`")[0] == ["? [outputs differ]"]


def test_a_stale_number_says_so_even_when_the_warning_is_suppressed(project):
    project.declare()
    project.refresh()
    project.edit("benchmarks/work.py", "epoch=2", "epoch=3")
    project.page(":parity:`job new time ratio`", 'suppress_warnings = ["benchparity.stale"]')
    assert "1.25× [out of date]" in text_of(project.built())


def test_a_number_in_a_heading_reaches_the_title_and_the_toctree(project):
    project.declare()
    project.write("docs/other.rst", f".. _here:\n\nAt :parity:`job new time ratio`\n{'=' * 40}")
    project.page(".. toctree::\n\n   other\n\nSee :ref:`here`.")
    for old, new in (("1.25", "1.25"), ("1.25", "1.75")):
        project.edit("benchmarks/benchparity.toml", old, new)
        page = project.built(mode="auto")
        assert f"At {new}×" in text_of(page.select_one(".toctree-wrapper"))
        assert f"See At {new}×." in text_of(page)
        assert f"At {new}×" in project.html("html/other.html").title.string


def test_a_build_of_one_page_leaves_no_old_number_in_those_that_quote_its_title(project):
    project.declare()
    project.write("docs/other.rst", f".. _here:\n\nAt :parity:`job new time ratio`\n{'=' * 40}")
    project.page(".. toctree::\n\n   other\n   quoting")
    project.write("docs/quoting.rst", "Quoting\n=======\n\nSee :ref:`here`.")
    project.built(mode="auto")
    project.edit("benchmarks/benchparity.toml", "1.25", "1.75")
    project.built(mode="auto", files=["docs/other.rst"])
    project.built()
    assert "See At 1.75×." in text_of(project.html("html/quoting.html"))


def test_removing_a_sweep_leaves_only_a_stale_warning(project):
    project.declare("sweep = { size = [1, 2] }")
    project.refresh()
    project.declare()
    project.page(":parity:`job new time ratio`", 'suppress_warnings = ["benchparity.stale"]')
    assert "? [not measured]" in text_of(project.built())


def test_a_filter_may_leave_one_of_several_benchmarks_with_no_rows(project):
    project.declare("sweep = { size = [1] }")
    project.declare("sweep = { size = [2] }", name="job2", add=True, a=costing(1), b=costing(1))
    directive = ".. benchmark-parity:: job*\n   :case: size=1\n   :plot: sweep"
    project.page(f"{directive}\n\n:parity:`job* b time ratio size=1`")
    assert "no case of 'b' matches" in project.build(mode="auto").err
    assert len(project.html().select(".benchparity-plot")) == 1
