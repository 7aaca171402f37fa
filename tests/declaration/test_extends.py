"""Paired `cases`, and benchmarks that extend others."""

import pytest

from sphinx_benchparity.declaration.loading import load
from sphinx_benchparity.freshness.digests import of_declaration
from sphinx_benchparity.model.errors import UserError

PARENT = """
[benchmarks.parent]
title = "Parent"
params = { a = 1, b = 2 }
sweep = { dtype = ["f", "h"] }
cases = [{ batch = 8, seq = 1 }, { seq = 2, batch = 4 }]
variants = { old = "m:old", new = { call = "m:new", label = "New" } }
"""


def declared(folder, child):
    (path := folder / "benchparity.toml").write_text(f"[benchmarks.child]\n{child}\n{PARENT}")
    return load(path).benchmarks


def test_paired_cases_are_measured_and_filtered(project):
    project.declare("blocks = 1\ncases = [{ batch = 8, seq = 1 }, { batch = 4, seq = 2 }]")
    project.refresh()
    cases = [row["case"] for row in project.rows(metric="time", variant="new", state="fresh")]
    assert cases == [{"batch": 8, "seq": 1}, {"batch": 4, "seq": 2}]
    told = project.run("show", "--case", "batch=8", "--case", "seq=2").err
    assert "no case has batch=8 seq=2" in told


def test_a_child_has_all_but_the_title_and_measures_the_same(tmp_path):
    child, parent = declared(tmp_path, 'extends = "parent"').values()
    assert child.title == "child"
    assert of_declaration(child) == of_declaration(parent)
    assert [tuple(case.values()) for case in child.cases()] == [
        *[(8, 1, "f"), (8, 1, "h")],
        *[(4, 2, "f"), (4, 2, "h")],
    ]


def test_what_a_child_says_takes_effect(tmp_path):
    child, parent = declared(
        tmp_path,
        """extends = "parent"
        params = { b = 3, dtype = "f" }
        cases = []
        variants = { third = "m:third", new.params.c = 1, old.command = ["true"] }""",
    ).values()
    assert (child.params, child.cases()) == ({"a": 1, "b": 3, "dtype": "f"}, [{}])
    assert [(each.label, each.call, each.params) for each in child.variants] == [
        ("old", "", {}),
        ("New", "m:new", {"c": 1}),
        ("third", "m:third", {}),
    ]
    assert parent.variants[0].call == "m:old"


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ('extends = "child"', ":2: benchmarks.child.extends: 'child' would extend itself"),
        ('extends = "b"\n[benchmarks.b]\nextends = "child"', "itself, through 'child'"),
        ('extends = "parnet"', "Did you mean 'parent'?"),
        ('[defaults]\nextends = "parent"', "cannot be a default"),
        ('extends = "parent"\nparams.seq = 3', ":3: benchmarks.child.params: sets 'seq'"),
        ('extends = "parent"\nsweep.seq = [3]', "sets 'seq', and so does sweep"),
        ("cases = [{ a = 1, b = 1 }, { a = 2 }]", "case 2 has 'a', but the first has 'a' and 'b'"),
        ("cases = [{ a = 1 }, { a = 1 }]", "cases 1 and 2 are both a=1"),
        ("cases = []", "needs at least one case"),
        ("cases = [1]", "expected a table, not 1"),
        ("cases = [{ ranks = 0 }]", "at least 1"),
        (f'extends = "parent"\nsweep.n = {list(range(251))}', "has 1004 cases"),
        ('budget.time = "0x"', "must be above zero"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_has_its_place_and_cause(tmp_path, keys, told):
    with pytest.raises(UserError) as raised:
        declared(tmp_path, keys)
    assert told in str(raised.value)
