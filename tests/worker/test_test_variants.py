"""Tests as variants, run by real pytest, that a declaration names one by one."""

import json
import subprocess
import sys

import pytest

from workspace import text_of

SUITE = """
    import pytest
    from clock import spend

    def slow(size): spend(size * 0.03); return size
    def quick(size): spend(size * 0.01); return size

    @pytest.fixture(params=[1, 2], ids=["small", "large"], scope="module")
    def size(request):
        spend(100)
        return request.param

    @pytest.mark.parametrize("library", [slow, quick])
    def test_dumps(benchmark, library, size):
        benchmark.group, benchmark.extra_info["size"] = "dumps", size
        spend(100)
        assert benchmark(library, size) == size
        assert benchmark.stats.stats.mean == benchmark.stats["median"] < 1

    def test_nothing(): pass
    def test_forgets(benchmark): pass
"""


def named(test, params="", file="test_speed.py"):
    return f'{{ test = "{file}::{test}", params = {{ {params} }} }}'


def alone(project, source, *tests, keys="rounds = 1"):
    """Each test is a benchmark with one variant."""
    project.write("benchmarks/test_speed.py", source)
    for index, test in enumerate(tests):
        project.declare(keys, name=test, add=index > 0, only=named(test))


@pytest.fixture
def suite(project):
    project.write("benchmarks/test_speed.py", SUITE)
    project.declare(
        'blocks = 2\nrounds = 1\nsweep.size = ["small", 2]',
        old=named("test_dumps", 'library = "slow"'),
        new=named("test_dumps", 'library = "quick"'),
    )
    return project


def test_params_choose_a_test_by_value_or_id_and_only_its_call_is_timed(suite):
    starts = "def pytest_sessionstart(): print(file=open('starts', 'a'))"
    suite.write("benchmarks/conftest.py", starts)
    suite.refresh()
    rows = suite.rows(metric="time", variant="new")
    assert [row["median"] for row in rows] == pytest.approx([0.01, 0.02])
    assert [row["ratio"] for row in rows] == pytest.approx([1 / 3] * 2)
    assert {row["outputs"] for row in rows} == {"match"}
    workers = 2 * 2 * 2
    assert 2 <= len((suite / "benchmarks/starts").read_text()) <= workers

    suite.page(".. benchmark-parity:: job\n   :show: source")
    assert "def test_dumps(benchmark, library, size):" in text_of(suite.built())

    for name in ("benchmarks/test_speed.py", "benchmarks/conftest.py", "benchmarks/clock.py"):
        before = (suite / name).read_text()
        suite.write(name, f"{before}\nedited = True")
        assert f"{name.partition('/')[2]} changed" in suite.run("cache", "status").out
        suite.write(name, before)
    assert suite.run("cache", "status").status == 0
    suite.write("conftest.py", "")
    assert "../conftest.py" in suite.run("cache", "status").out


@pytest.mark.parametrize(
    ("variant", "told"),
    [
        (named("test_dump"), "Did you mean 'test_dumps'?"),
        (named("test_dumps", file="absent.py"), "a file that does not exist"),
        (named("test_dumps"), "matches 2 tests: test_dumps[small-slow], test_dumps[small-quick]"),
        (named("test_dumps", 'library = "fast"'), "no library = 'fast'. Choose from: 'slow', 'q"),
        (named("test_dumps", 'libary = "slow"'), "no parameter 'libary'. It has library, size"),
        (named("test_dumps[small-slow]"), "has no size = 2. Choose from: 1"),
        (named("test_nothing"), "never calls the benchmark fixture"),
    ],
)
def test_a_wrong_test_is_told_before_anything_is_measured(suite, variant, told):
    suite.edit("benchmarks/benchparity.toml", named("test_dumps", 'library = "quick"'), variant)
    assert told in suite.refresh(status=1)
    assert not suite.records()


def test_a_fixture_that_is_never_called_and_a_missing_pytest(project, tmp_path):
    alone(project, SUITE, "test_forgets")
    assert "never calls the benchmark fixture" in project.refresh(status=1)
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"])
    python = json.dumps(str(tmp_path / "bare/bin/python"))
    project.declare(only=f'{{ test = "test_speed.py::test_forgets", python = {python} }}')
    assert "needs pytest, which is not installed" in project.refresh(status=1)
    assert not project.records()


def test_skips_failures_and_fixtures_are_pytests_own(project):
    source = """
        import pytest
        @pytest.fixture(scope="session")
        def server():
            print("up", file=open("log", "a"))
            yield
            print("down", file=open("log", "a"))
        def test_served(benchmark, server): benchmark(int)
        def test_skips(benchmark): pytest.skip("no licence")
        @pytest.mark.xfail(reason="a known fault")
        def test_expected(benchmark): assert benchmark(int)
        def test_asserts(benchmark): assert benchmark(int) == 1
    """
    alone(project, source, "test_served", "test_skips", "test_expected", "test_asserts")
    told = project.refresh(status=1)
    assert "assert benchmark(int) == 1" in told
    assert "_pytest" not in told
    assert [(row["state"], row["reason"]) for row in project.rows(metric="time")] == [
        ("fresh", None),
        ("skipped", "no licence"),
        ("skipped", "it is an expected failure: a known fault"),
        ("failed", "raised AssertionError (test_speed.py:12)"),
    ]
    log = (project / "benchmarks/log").read_text().split()
    assert log == ["up", "down"] * 2  # With the rehearsal.


def test_pedantic_and_codspeeds_ways(project):
    source = """
        import gc, pytest
        from clock import spend
        def once(items): spend(items.pop())
        def test_setup(benchmark):
            left = [[2] for _ in range(4)]
            def setup():
                spend(50)
                return (left.pop(),), {}
            def teardown(items):
                spend(50)
                assert items == []
            benchmark.pedantic(once, setup=setup, teardown=teardown, rounds=4)
            assert benchmark.stats["mean"] == pytest.approx(2)
        def test_once(benchmark): benchmark.pedantic(once, args=([3],))
        def test_iterations(benchmark): benchmark.pedantic(spend, (4,), rounds=5, iterations=3)
        def test_arguments(codspeed_benchmark):
            codspeed_benchmark.pedantic(once, ([],), setup=lambda items: items.append(5), rounds=2)
        @pytest.mark.benchmark(disable_gc=True, min_rounds=99)
        def test_marked(tmp_path): spend(7 if gc.isenabled() else 6)
    """
    names = "setup", "once", "iterations", "arguments", "marked"
    alone(project, source, *(f"test_{name}" for name in names), keys="rounds = 2")
    project.refresh()
    assert [row["median"] for row in project.rows(metric="time")] == pytest.approx([2, 3, 4, 5, 6])


@pytest.mark.parametrize("installed", [True, False])
def test_addopts_neither_slow_a_test_nor_leave_it_out(project, monkeypatch, installed):
    options = "--strict-markers --benchmark-skip --benchmark-columns min,max --codspeed -m 'not x'"
    if installed:
        pytest.importorskip("pytest_cov")
        options += " --cov -n 2"
    else:
        monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    ini = f"addopts = {options}\nmarkers = x\nrequired_plugins = pytest-benchmark"
    project.write("pytest.ini", f"[pytest]\n{ini}\nfilterwarnings = error")
    project.write("conftest.py", "def pytest_benchmark_update_json(config, output_json): pass")
    source = """
        import sys, pytest
        @pytest.mark.x
        @pytest.mark.benchmark(group="a")
        def test_plain(benchmark): assert benchmark(sys.gettrace) is None
    """
    alone(project, source, "test_plain")
    assert project.measured(variant="only")["state"] == "fresh"


def test_one_variant_gives_its_own_figures(project):
    project.declare("blocks = 3\nsweep.cost = [1, 3]", only="work:run")
    assert "The median time ranges from" in project.refresh()
    shown = project.run("show", "--case", "cost=3").out
    median = project.row(variant="only", case={"cost": 3})["median"]
    assert f"The median time is {median:.2f} s (95% interval" in shown
    assert "baseline" not in shown
    assert project.run("check").status == project.run("cache", "status").status == 0
    project.declare('budget.time = "5%"', only="work:run")
    assert "needs a second variant to judge" in project.run("check").err


def test_ignored_outputs_may_differ_and_are_still_no_way_to_skip_work(project):
    source = "def old(trial): return 1\ndef new(trial): return (each for each in [2])"
    project.code(f"import clock\n{source}", 'outputs = "ignore"\naccept = ["too-short"]')
    row = project.measured()
    assert (row["outputs"], row["doubts"]) == ("ignored", ["deferred-work"])


def test_a_result_whose_class_we_do_not_know_is_never_read(project):
    source = """
        import dataclasses
        class Lazy:
            def __array__(self): raise SystemExit
        @dataclasses.dataclass(init=False)
        class Record:
            field: int = property(lambda _: exit())
        def test_lazy(benchmark): benchmark(Lazy)
        def test_record(benchmark): benchmark(Record)
    """
    project.write("benchmarks/test_speed.py", source)
    project.declare(old=named("test_lazy"), new=named("test_record"))
    assert project.measured()["doubts"] == ["unchecked-outputs"]


def test_by_and_where_read_the_params_of_pytest_benchmarks_json(project, monkeypatch):
    pytest.importorskip("pytest_benchmark")
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # Or it would save nothing.
    source = """
        import pytest
        @pytest.mark.parametrize("size", [10, 200])
        @pytest.mark.parametrize("function", [sum, sorted])
        def test_it(benchmark, function, size):
            benchmark.pedantic(function, [range(size)], rounds=5)
    """
    project.write("benchmarks/test_it.py", source)
    command = sys.executable, "-m", "pytest", "-q", "--benchmark-json", "saved.json"
    subprocess.run(command, cwd=project / "benchmarks", check=True, capture_output=True)
    variant = '{{ file = "saved.json", name = "test_it", where.function = "{}", by = ["size"] }}'
    project.declare(old=variant.format("sum"), new=variant.format("sorted"))
    saved = json.loads((project / "benchmarks/saved.json").read_text())["benchmarks"]
    expected = [(e["params"]["size"], e["stats"]["median"]) for e in saved if "sorted" in e["name"]]
    assert [(r["case"]["size"], r["median"]) for r in project.rows(variant="new")] == expected
    project.declare(old=variant.format("sum"), new=variant.format("sort"))
    assert "Did you mean 'sorted'?" in project.run("show").err


def test_compare_names_the_tests_that_the_declaration_leaves_out(suite):
    suite.edit("benchmarks/benchparity.toml", '["small", 2]', '["small"]')
    suite.commit()
    told = suite.run("compare", "HEAD").out
    assert "leaves out test_speed.py::test_dumps (size=2, library=slow)" in told
    assert "test_speed.py::test_forgets." in told
    assert "size=1" not in told.splitlines()[0]
