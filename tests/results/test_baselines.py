"""Any variant can be compared with any other, as far as the record shows their outputs to agree."""

from datetime import timedelta

import pytest

import made_up
from sphinx_benchparity.model.errors import UserError
from sphinx_benchparity.model.record import Run
from sphinx_benchparity.project import Project, showing
from sphinx_benchparity.project.options import Options
from sphinx_benchparity.render import markdown
from sphinx_benchparity.views import prose
from workspace import costing

COSTS = {"old": 1, "slow": 9, "other": 3}
MISMATCH = Run("measured", outputs="mismatch", outputs_reason="1 against 2")
REPORTED = Run("measured", outputs="reported", errors={"output.relative_error": 0.012})
LOOSE = Run("measured", outputs="match", largest_difference=0.09)


def declare(project, *names, keys="", **extra):
    project.declare(keys, **{name: costing(COSTS[name], extra.get(name, "")) for name in names})


def store(project, case=None, **runs):
    blocks = {name: [[cost] * 2] * 10 for name, cost in COSTS.items()}
    made_up.store(project, made_up.record(project, made_up.TODAY, case or {}, blocks, runs=runs))


def role(project, reference):
    phrase = prose.number(f"job {reference}", Project.open(None, project.folder).report)
    return f"{phrase.text} [{phrase.flaw}]" if phrase.flaw else phrase.text


def page(project, **options):
    opened = Project.open(None, project.folder)
    blocks, problems = showing.section(opened, Options("job", tuple(options.items())))
    return markdown.render(blocks), [problem.subtype for problem in problems]


def test_the_declared_baseline_can_be_the_subject_of_a_number_and_a_claim(project):
    declare(project, *COSTS)
    store(project)
    assert role(project, "old time phrase against=slow") == "is 9.00× faster"
    assert role(project, "slow time difference against=other") == "+6.00 s"
    report = Project.open(None, project.folder).report
    flaws = [prose.claim("x", f"job old time {n}x against=other", report).flaw for n in (2, 4)]
    assert flaws == ["", "not supported by the measurements"]


@pytest.mark.parametrize(
    ("runs", "text"),
    [
        ({}, "is 3.00× faster"),
        ({"slow": MISMATCH}, "? [outputs differ]"),
        ({"other": MISMATCH}, "? [outputs differ]"),
        ({"slow": Run("measured", outputs="ignored")}, "is 3.00× faster (outputs not checked)"),
        ({"slow": REPORTED}, "is 3.00× faster (output error unknown)"),
        ({"slow": REPORTED, "other": REPORTED}, "is 3.00× faster (output error unknown)"),
        ({"slow": LOOSE}, "is 3.00× faster"),
        ({"slow": LOOSE, "other": LOOSE}, "is 3.00× faster (outputs not checked)"),
        (
            {"slow": Run("measured", outputs="match", background_work="a thread")},
            "is 3.00× faster [in doubt: background work]",
        ),
    ],
)
def test_two_rivals_match_only_as_far_as_each_matches_the_baseline(project, runs, text):
    declare(project, *COSTS)
    store(project, **runs)
    assert role(project, "other time phrase against=slow") == text


def test_a_budget_stays_against_the_declared_baseline(project):
    declare(project, *COSTS, keys='budget.time = "4 s"')
    store(project)
    text, problems = page(project, baseline="slow")
    assert "Compared with slow, old is **9.00× faster**, and other is **3.00× faster**." in text
    assert "over budget (4 s against old)" in text
    assert problems == ["budget"]
    assert "slow is **9.00× slower** than old" in page(project, baseline="slow", show="summary")[0]


def test_a_swept_key_named_against_is_a_filter(project):
    declare(project, *COSTS, keys='sweep.against = ["other", "x"]')
    store(project, {"against": "other"})
    store(project, {"against": "x"})
    assert role(project, "slow time change against=other") == "9.00× slower"


@pytest.mark.parametrize("order", ["old other slow", "old slow", "slow old other", "other slow"])
def test_reordering_or_deleting_variants_keeps_the_record(project, order):
    declare(project, *COSTS)
    store(project)
    baseline, *others = order.split()
    declare(project, baseline, *others)
    assert project.run("check", "--strict").status == 0
    rows = project.rows(metric="time")
    assert [(row["variant"], row["outputs"], row["ratio"]) for row in rows] == [
        (baseline, None, None),
        *((name, "match", pytest.approx(COSTS[name] / COSTS[baseline])) for name in others),
    ]


@pytest.mark.parametrize(
    ("runs", "extra"),
    [({"other": MISMATCH}, {}), ({"other": REPORTED}, {}), ({}, {"other": "tolerance.atol = 1"})],
)
def test_a_new_baseline_is_stale_where_the_record_cannot_compare_outputs(project, runs, extra):
    declare(project, *COSTS, **extra)
    store(project, **runs)
    declare(project, "slow", "old", "other", **extra)
    assert "the declaration's baseline changed" in project.row(variant="old")["reason"]


def test_a_deleted_variant_takes_its_failure_along_and_an_added_one_is_stale(project):
    declare(project, *COSTS)
    store(project, other=Run("failed", "raised"))
    declare(project, "old", "slow")
    assert project.run("check").status == 0
    project.edit("benchmarks/benchparity.toml", "slow =", 'more = "work:run"\nslow =')
    assert "variants.more changed" in project.run("check").out


@pytest.mark.parametrize(
    "runs",
    [
        {"slow": LOOSE, "other": LOOSE},
        {"old": Run("failed", "raised"), "slow": Run("measured"), "other": Run("measured")},
        {"slow": Run("skipped", "too large", out_of_memory=True)},
        {"slow": Run("measured", outputs="ignored")},
    ],
)
def test_deleting_the_baseline_is_stale_unless_the_rest_are_known_to_match(project, runs):
    declare(project, *COSTS, keys="tolerance.atol = 0.1")
    store(project, **runs)
    declare(project, "slow", "other", keys="tolerance.atol = 0.1")
    assert project.run("check").status == 1
    assert "the declaration's baseline changed" in project.run("check").out


def test_a_variant_with_wrong_outputs_keeps_its_mark_as_the_chosen_baseline(project):
    declare(project, *COSTS)
    store(project, slow=MISMATCH)
    assert role(project, "slow time typical against=slow") == "? [outputs differ]"
    assert role(project, "old time phrase against=slow") == "? [outputs differ]"
    text, problems = page(project, baseline="slow", show="summary, table")
    assert "slow gives different outputs from old." in text
    marked = [line.split()[1] for line in text.splitlines() if "❌" in line]
    assert (marked, problems) == (["slow"], ["mismatch"])
    assert "faster" not in text


def test_an_earlier_mismatch_puts_both_sides_of_a_comparison_in_doubt(project):
    declare(project, *COSTS)
    blocks = {name: [[cost] * 2] * 10 for name, cost in COSTS.items()}
    earlier = made_up.TODAY - timedelta(days=1)
    made_up.store(project, made_up.record(project, earlier, {}, blocks, runs={"slow": MISMATCH}))
    store(project)
    assert "in doubt: earlier mismatch" in role(project, "old time phrase against=slow")


def test_against_never_falls_back_to_the_declared_baseline(project):
    declare(project, *COSTS)
    store(project, slow=REPORTED, other=REPORTED)
    with pytest.raises(UserError, match="against needs the name of one variant"):
        role(project, "slow time phrase against=")
    with pytest.raises(UserError, match="an output error is against the declared baseline"):
        role(project, "slow output.relative_error typical against=other")
    with (project.folder / "benchmarks" / "benchparity.toml").open("a") as declaration:
        declaration.write('\n[benchmarks.job2.variants]\nold = "work:run"\nslow = "work:run"\n')
    with pytest.raises(UserError, match="in 'job2', unknown variant 'other'"):
        prose.claim(
            "x", "job* old time 2x against=other", Project.open(None, project.folder).report
        )
