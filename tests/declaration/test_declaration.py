"""Finding and reading a declaration, and refusing a wrong one."""

import pytest

from sphinx_benchparity.declaration import loading
from workspace import costing

MINIMAL = "[{0}benchmarks.job.variants]\nold = 'work:run'\nnew = 'work:run'\n"


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ("round = 3", "Did you mean 'rounds'?"),
        ('device = "gpu"', "unknown device 'gpu'"),
        ('rounds = "3"', "expected a whole number"),
        ("blocks = 0", "at least 1"),
        ("blocks = true", "expected a whole number"),
        ('max_time = "10 mins"', "Did you mean 'min'?"),
        ("max_time = 10", "has no unit"),
        ('budget = { time = "5 MiB" }', "unknown unit 'MiB'"),
        ('budget = { time = "5" }', "has no unit"),
        ('budget = { host_leak = "5%" }', "in bytes"),
        ('passes = ["leaks"]', "Did you mean 'leak'?"),
        ("sweep = { size = 3 }", "expected a list"),
        ("sweep = { size = [] }", "at least one value"),
        ("sweep = { size = [[1, nan]] }", "cannot hold nan"),
        (f"tolerance = {{ rtol = {10**400} }}", "from 0 up"),
        ("sweep = { machine = [1] }", "reserved"),
        (f"sweep = {{ a = {list(range(99))}, b = {list(range(99))} }}", "limit of 1000"),
        (f"params = {{ a = {'[' * 30}{']' * 30} }}", "limit of 20"),
        ("tolerance = { rtol = -1 }", "from 0 up"),
        ('machine = "a100"', "Did you mean 'machines'?"),
        ('machines = ["../up"]', "is not a name"),
        ('watch = ["/etc"]', "relative"),
        ("title = oops", "not valid TOML"),
    ],
)
def test_a_wrong_key_gives_its_line_and_a_remedy(project, keys, told):
    project.declare(keys)
    finished = project.run("cache", "status")
    assert finished.status == 2
    assert "benchparity.toml:7:" in finished.err
    assert told in finished.err


@pytest.mark.parametrize(
    ("variants", "told"),
    [
        ({"old": '{ call = "a:b", budget.time = "5%" }'}, "needs a second variant"),
        ({"old": "a:b", "new": "a.py:b"}, "like 'a:b'"),
        ({"old": "a:b", "OLD": "a:b"}, "letter case"),
        ({"old": "a:b", '"../new"': "a:b"}, "is not a name"),
        ({"old": "a:b", "new": '{ call = "a:b", command = ["x"] }'}, "exactly one"),
        ({"old": "a:b", "new": '{ file = "a.csv" }'}, "mixes file variants"),
        ({"old": "a:b", "new": '{ command = "ls -l" }'}, "no shell"),
        ({"old": "a:b", "new": '{ command = ["x", "{size}"] }'}, "unknown parameter 'size'"),
        ({"old": "a:b", "new": '{ call = "a:b", lable = "x" }'}, "Did you mean 'label'?"),
    ],
)
def test_a_wrong_variant_is_refused(project, variants, told):
    project.declare(**variants)
    assert told in project.refresh(status=2)


def test_an_unknown_benchmark_gets_a_suggestion(project):
    project.declare()
    assert "Did you mean 'job'?" in project.refresh("jobs", status=2)


def test_an_oversized_declaration_is_refused(project):
    project.write("benchparity.toml", "#" * (loading.MOST_BYTES + 1))
    assert "limit of 4 MiB" in project.refresh(status=2)


def test_the_first_declaration_from_here_upward_is_used(project):
    below = project.write("a/b/file", "").parent
    assert "benchparity init" in project.refresh(status=2)
    for name, prefix in (
        ("pyproject.toml", "tool.benchparity."),
        ("benchmarks/benchparity.toml", ""),
        ("benchparity.toml", ""),
    ):
        path = project.write(name, MINIMAL.format(prefix))
        assert loading.find(below) == path
        assert list(loading.load(path).benchmarks) == ["job"]


@pytest.mark.parametrize("before", [True, False])
def test_config_names_a_declaration(project, before):
    project.write("other.toml", MINIMAL.format(""))
    option, command = ["--config", "other.toml"], ["cache", "status"]
    assert "missing" in project.run(*(option + command if before else command + option)).out


def test_tables_merge_key_by_key(project):
    project.declare("params = { b = 2, deep = { y = 2 } }", old=costing(1), new=costing(2, b=3))
    defaults = "[defaults]\nparams = { a = 1, deep = { x = 1 } }"
    project.edit("benchmarks/benchparity.toml", "[defaults]", defaults)
    job = loading.load(project / "benchmarks/benchparity.toml").benchmarks["job"]
    expected = {"a": 1, "b": 3, "cost": 2, "deep": {"x": 1, "y": 2}}
    assert job.params_for(job.variant("new"), {}) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_declaration_saved_on_windows_reads_the_same(project, encoding):
    project.declare('title = "Größe"')
    path = project / "benchmarks/benchparity.toml"
    clean = loading.load(path)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert loading.load(path) == clean


@pytest.mark.parametrize("title", ["π≈3", "→ ± × µ", "™©®€", "Скорость", "日本語"])
def test_utf_8_is_never_taken_for_another_encoding(project, title):
    project.write("benchparity.toml", f"defaults.title = '{title}'\n{MINIMAL.format('')}")
    assert loading.load(project / "benchparity.toml").benchmarks["job"].title == title
