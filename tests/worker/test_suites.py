"""Whole pytest and asv suites, run by their real tools, as they are and as they grow."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import pytest

from sphinx_benchparity.compare import turns
from sphinx_benchparity.freshness import parts
from sphinx_benchparity.worker.suites.values import names_of
from workspace import CLOCK, text_of

QUICK = "blocks = 2\nrounds = 1"
ONE_BLOCK = "blocks = 1\nrounds = 1"  # For a test that needs no interval.
LIBRARY = "from clock import spend\ndef work(size): spend(size)\n"
TESTS = """
    import pytest, lib
    class Data:
        def __init__(self, size): self.size = size
    @pytest.mark.parametrize("data", [Data(2), Data(3)], ids=str)
    def test_load(benchmark, data): benchmark(lib.work, data.size)
    class TestAlone:
        def test_plain(self, benchmark): benchmark(lib.work, 5)
"""


@pytest.fixture
def suite(project):
    shutil.rmtree(project / "benchmarks")
    project.write("clock.py", CLOCK)
    project.write("lib.py", LIBRARY)
    project.write(".gitignore", "__pycache__")

    def declare(tool="pytest", keys=QUICK, **files):
        for name, text in files.items():
            project.write(f"speed/{name}.py", text)
        project.write("benchparity.toml", f'[suites.speed]\n{tool} = "speed"\n{keys}')

    project.suite = declare
    return project


def figures(project, *names):
    return {
        (row["benchmark"].rpartition("-")[2], *row["case"].values()): (
            row["reason"] if row["median"] is None else pytest.approx(row["median"])
        )
        for row in project.rows(*names)
        if row["metric"] in ("time", "value")
    }


def count_records(project):
    return len(list(project.folder.glob("results/*/*/*.json")))


def test_a_suite_grows_and_only_what_is_new_is_measured(suite):
    suite.suite(keys=ONE_BLOCK, test_a=TESTS, conftest="print(file=open('imports', 'a'))")
    assert "never collected" in suite.run("cache", "status").out
    suite.refresh()
    assert (suite / "imports").read_text().count("\n") <= 3  # Collecting, the block and a trace.
    before = {("test_load", "Data(size=2)"): 2, ("test_load", "Data(size=3)"): 3}
    assert figures(suite) == before | {("test_plain",): 5}
    assert (suite / "results/speed-test_a-TestAlone-test_plain").is_dir()

    suite.edit("speed/test_a.py", "[Data(2)", "[Data(1), Data(2)")
    suite.write("speed/test_b.py", "import lib\ndef test_new(benchmark): benchmark(lib.work, 7)")
    assert "speed/test_a.py, speed/test_b.py changed since" in suite.run("check").out
    suite.refresh()
    assert count_records(suite) == 5
    assert figures(suite).items() >= before.items()
    assert suite.run("check").status == 0

    suite.edit("speed/test_a.py", "lib.work, 5", "lib.work, 6")
    stale = {row["benchmark"] for row in suite.rows(state="stale")}
    assert stale == {"speed-test_a-TestAlone-test_plain"}
    suite.edit("speed/test_a.py", "self.size = size", "self.size = size + 0")
    assert {row["state"] for row in suite.rows(metric="time")} == {"stale"}


@pytest.mark.parametrize(
    ("old", "new", "is_fresh"),
    [
        ("[1, 2]", "[0, 1, 2]", True),
        ("[3, 4]", "[5, 3, 4]", True),
        ("[6], [7]", "[8, 6], [7]", True),
        ("return 0", "return 9", True),  # Another benchmark.
        ("[1, 2]", "[1, 9]", False),
        ('["a", "b"]', '["b", "a"]', False),
        ("[10, 11]", "[9, 10, 11]", False),  # Its code reads this list.
        ("[12]", "[11, 12]", True),  # Only another benchmark reads this list.
        ("return -1", "return -2", False),  # It calls this benchmark.
        ("class B(A): pass", "class B(A):\n    def test_own(): pass", False),
    ],
)
def test_which_edits_leave_a_benchmark_fresh(tmp_path, old, new, is_fresh):
    source = (
        "SIZES = [3, 4]\nUSED = [10, 11]\n"
        "class A:\n    params = [[6], [7]]\n"
        '    @parametrize("n", [1, 2])\n    @parametrize("m", SIZES)\n'
        '    @parametrize("k", USED)\n    @parametrize("x", [f(), g()], ids=["a", "b"])\n'
        "    def test_own(): return max(USED) + test_called()\n"
        "class B(A): pass\n"
        "OTHER = [12]\n@parametrize('n', OTHER)\ndef test_other(): return 0, OTHER\n"
        "def test_called(): return -1\n"
    )
    (file := tmp_path / "test_a.py").write_text(source)
    recorded = parts.needed([file], "test_own")[file]
    file.write_text(source.replace(old, new) + "\n")
    assert parts.are_in(file, recorded) == is_fresh


def test_a_values_name_holds_no_position_address_or_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rising, falling = list(range(100)), list(range(100))[::-1]
    values = [tmp_path / "a.json", str(tmp_path / "b"), object(), {"b", "a"}, sorted, (1, 2), None]
    assert names_of(values) == ["a.json", "'b'", "object()", "{'a', 'b'}", "sorted", [1, 2], "None"]
    alike = [rising, falling, lambda: 1, lambda: 2]
    assert len(set(names_of(alike))) == 4
    assert names_of([[0] * 100, *alike[::-1]])[:0:-1] == names_of(alike)


def test_an_id_that_pytest_has_escaped_holds_no_path(tmp_path, monkeypatch):
    (folder := tmp_path / "café").mkdir()
    monkeypatch.chdir(folder)
    assert names_of([str(folder / "a.py")], [f"{tmp_path}/caf\\xe9/a.py"]) == ["a.py"]


def test_init_gives_a_page_that_builds_with_no_user_code(suite):
    rivals = """
        import pytest, lib
        @pytest.mark.parametrize("library, size", [(3, 1), (1, 1), (3, 2)])
        def test_rivals(benchmark, library, size): benchmark(lib.work, library * size)
        @pytest.mark.skip("too slow")
        def test_skipped(benchmark): pass
    """
    suite.write("speed/test_a.py", TESTS)
    suite.write("speed/bench_b.py", rivals)
    arguments = "init", "--from-pytest", "speed", "--variants"
    assert "Did you mean 'library'?" in suite.run(*arguments, "libary").err
    said = suite.run(*arguments, "library").err
    assert "bench_b.py::test_skipped is skipped: too slow" in said
    assert re.search(r"Going by 3 cases, a refresh takes about [\d.]+ s", said)
    assert not (suite / "benchmarks").exists()
    written = (suite / "benchparity.toml").read_text()
    assert written.endswith(suite.run(*arguments, "library").out)
    suite.write("benchparity.toml", written + QUICK)
    suite.built(mode="auto")
    suite.write("pytest.py", "raise SystemExit")
    suite.write("benchparity.toml", f'{written}{QUICK}\nignore = ["pytest.py"]')
    suite.built("-E")
    page = text_of(suite.html("html/benchmarks.html"))
    assert "Benchmark Time (s) TestAlone.test_plain 5.00" in page
    assert "Compared with " in page
    assert re.search(r"test_rivals, size=1 3.00 s 1.00 s \(3.0+× faster, best", page)
    assert "the suite has no such case for this library" in json.dumps(suite.rows())
    assert "Not run for test_skipped: too slow." in page
    assert "TestAlone.test_plain" in suite.run("show", "--format", "html").out


def test_what_cannot_be_collected_or_run_is_named_and_the_others_go_on(suite):
    raises = "def test_raises(benchmark): benchmark(lambda: 1 / 0)\ndef test_no(benchmark): pass"
    guarded = "import pytest\npytest.importorskip('absent')\ndef test_x(benchmark): pass"
    files = {"test_b": "import absent", "test_c": "raise SystemExit(3)", "test_d": raises}
    suite.suite(keys=ONE_BLOCK, test_a=TESTS, test_e=guarded, **files)
    suite.refresh(status=1)
    found = figures(suite)
    assert found["test_plain",] == 5
    assert "No module named 'absent'" in found["test_b",]
    assert "SystemExit(3)" in found["test_c",]
    assert "ZeroDivisionError" in found["test_raises",]
    assert found["test_no",] == "it never calls the benchmark fixture"
    assert "could not import 'absent'" in found["test_e",]
    assert suite.run("check").status == 1


def test_a_suite_that_is_all_skipped_has_not_passed_and_args_reach_pytest(suite):
    conftest = """
        import pytest
        def pytest_addoption(parser): parser.addoption("--run-slow", action="store_true")
        def pytest_runtest_setup(item):
            assert item.config.getoption("benchmark_only")
            assert item.config.pluginmanager.hasplugin("benchmark")
            if not item.config.getoption("--run-slow"): pytest.skip("needs --run-slow")
    """
    suite.suite(keys=ONE_BLOCK, test_a=TESTS, conftest=conftest)
    told = "all of the suite 'speed' was skipped: needs --run-slow."
    assert told in suite.refresh(status=1)
    assert told in suite.run("check").out
    suite.suite(keys=f'{ONE_BLOCK}\nargs = ["--run-slow", "-k", "plain"]')
    suite.refresh()
    assert figures(suite) == {("test_plain",): 5}


def test_whatever_the_plugins_can_run(suite):
    source = """
        import sqlite3, unittest, clock, pytest, lib
        from pytest_codspeed import BenchmarkFixture
        pytest.importorskip("pytest_benchmark")
        class TestOld(unittest.TestCase):
            @pytest.mark.benchmark
            def test_unit(self): lib.work(1)
        @pytest.fixture
        def anyio_backend(): return "asyncio"
        async def work(size): lib.work(size)
        @pytest.mark.anyio
        @pytest.mark.benchmark
        async def test_marked(): await work(2)
        @pytest.mark.anyio
        async def test_awaited(benchmark: BenchmarkFixture):
            await benchmark(work, 3)
            assert benchmark.stats.as_dict()["stats"]["mean"] > 0 and not benchmark.has_error
        @pytest.mark.benchmark(timer=lambda: clock.now * 2)
        def test_timer(benchmark): benchmark(lib.work, 2)
        LEFT = [5]
        def test_once(benchmark): benchmark.pedantic(lambda: lib.work(LEFT.pop()))
        SUPPLY = [6] * 4
        def test_supply(benchmark): benchmark.pedantic(lambda: lib.work(SUPPLY.pop()), rounds=4)
        def test_asks(request): request.getfixturevalue("benchmark")(lib.work, 6.5)
        def test_cursor(benchmark):
            benchmark(lambda: (lib.work(7), sqlite3.connect(":memory:").execute("select 1"))[1])
    """
    hooks = ("sessionstart", "sessionfinish", "unconfigure")
    conftest = "".join(f"def pytest_{h}(): print('{h}', file=open('log', 'a'))\n" for h in hooks)
    bare = suite.folder.parent / "bare"  # An environment with neither plugin.
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", bare])
    (packages,) = bare.glob("lib/*/site-packages")
    for each in Path(sysconfig.get_path("purelib")).iterdir():
        if not each.name.startswith(("pytest_benchmark", "pytest_codspeed")):
            (packages / each.name).symlink_to(each)
    keys = f'blocks = 2\nrounds = 3\npython = "{bare}/bin/python"'
    suite.suite(test_a=source, conftest=conftest, keys=keys)
    suite.refresh()
    assert list(figures(suite).values()) == [1, 2, 3, 4, 5, 6, 6.5, 7]
    assert not any(row["doubts"] for row in suite.rows())
    log = (suite / "log").read_text().split()
    assert len({log.count(hook) for hook in hooks}) == 1


def test_a_file_that_bars_forking_is_imported_alone(suite):
    threads = (
        "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()"
    )
    logged = f"print(file=open('imports', 'a'))\n{threads}\nimport lib\n"
    suite.suite(test_a=TESTS, test_b=f"{logged}def test_b(benchmark): benchmark(lib.work, 1)")
    suite.refresh("speed-test_a-*")
    assert (suite / "imports").read_text().count(
        "\n"
    ) == 3  # For collecting, and the first two imports.
    suite.refresh()
    assert figures(suite)["test_b",] == 1


ASV = """
    import os, lib
    from asv_runner.benchmarks.mark import SkipNotImplemented, skip_for_params
    class Sorting:
        params = ([1, 2, 3], [float])
        param_names = ["size", "kind"]
        def setup(self, size, kind):
            if size == 3: raise NotImplementedError("too large")
            lib.work(50)
            self.left = [size]
        def teardown(self, size, kind): lib.work(50)
        def time_pop(self, size, kind): lib.work(self.left.pop())
    class Cached:
        params = [1, 2]
        def setup_cache(self):
            print(file=open(lib.__file__ + ".log", "a"))
            open("made", "w").write(open(lib.__file__ + ".txt").read())
            return 10
        @skip_for_params([(2,)])
        def time_cached(self, cache, size): lib.work(cache * int(open("made").read()))
        def track_cached(self, cache, size): return cache + size
        track_cached.unit = "items"
    def time_function(): lib.work(4)
    def time_absent(): raise SkipNotImplemented("not here")
    def timeraw_sleep(): return "time.sleep(0.05)", "import lib, time; time.sleep(0.5)"
    def peakmem_bytes(): return b"x" * 2**27
    def mem_list(): return [0] * 1000
    def track_samples():
        assert "asv.conf.json" in os.listdir(os.environ["ASV_CONF_DIR"])
        return {"samples": [1, len(os.environ["ASV_PROJECT"]), 90], "number": None}
"""


def test_every_kind_of_asv_benchmark(suite):
    pytest.importorskip("asv_runner")
    suite.write("lib.py.txt", "3")
    config = '{\n// "benchmark_dir": "a"\n"benchmark_dir": "speed", "project": "mine",}'
    suite.write("asv/asv.conf.json", config)
    for name, text in {"__init__": "", "all": ASV, "broken": "import absent"}.items():
        suite.write(f"asv/speed/{name}.py", text)
    assert "broken.py cannot be collected" in suite.run("init", "--from-asv").err
    written = (suite / "benchparity.toml").read_text()
    assert 'asv = "asv/speed"' in written
    suite.write("benchparity.toml", written + ONE_BLOCK)
    suite.refresh(status=1)
    found = figures(suite)
    assert 0.05 < found.pop(("timeraw_sleep",)).expected < 0.5
    assert found == {
        ("time_pop", 1, "float"): 1,
        ("time_pop", 2, "float"): 2,
        ("time_pop", 3, "float"): "too large",
        ("time_cached", 1): 30,
        ("time_cached", 2): "the suite skips these parameters",
        ("track_cached", 1): 11,
        ("track_cached", 2): 12,
        ("track_samples",): 4,
        ("time_function",): 4,
        ("time_absent",): "not here",
        ("broken",): "raised ModuleNotFoundError: No module named 'absent' (broken.py:1)",
    }
    assert (suite / "lib.py.log").read_text().count("\n") <= 2  # Once, and once for a trace.
    (peak,), (size,) = suite.rows("peakmem_bytes"), suite.rows("mem_list")
    assert (peak["metric"], 128 < peak["median"] / 2**20 < 200) == ("host_footprint", True)
    assert (size["unit"], size["median"]) == ("B", pytest.approx(8056, rel=0.01))
    suite.write("lib.py.txt", "4")
    assert {row["state"] for row in suite.rows("track_cached")} == {"stale"}


@pytest.mark.parametrize("tool", ["pytest", "asv"])
def test_compare_needs_no_declaration_and_sees_what_comes_and_goes(suite, tool):
    pytest.importorskip("asv_runner")

    def write(*functions):
        form = "def test_{0}(benchmark): benchmark(lib.{1}, 1)\n"
        form = form if tool == "pytest" else "def time_{0}(): lib.{1}(1)\n"
        lines = (form.format(*each.split(":")) for each in functions)
        suite.write("speed/test_a.py", "import lib\n" + "".join(lines))

    def standings():
        done = suite.run("compare", "HEAD", f"--{tool}", "speed", "--metrics=time", "--format=json")
        rows = json.loads(done.out)["rows"]
        return done.status, {r["benchmark"].rpartition("_")[2]: r["standing"] for r in rows}

    suite.write("speed/__init__.py", "")
    declared = '[benchmarks.declared.variants]\none = "lib:work"'  # It is left aside.
    suite.write("benchparity.toml", declared if tool == "pytest" else "[compare]\nshare = []")
    write("kept:work", "gone:work", "broken:absent")
    suite.commit()
    assert standings() == (0, {"kept": "unchanged", "gone": "unchanged", "broken": "broken"})
    suite.write("lib.py", LIBRARY.replace("spend(size)", "spend(2 * size)") + "more = spend")
    write("first:work", "kept:work", "new:more")
    expected = {"first": "over", "kept": "over", "new": "new"}
    assert standings() == (1, expected | {"gone": "removed", "broken": "removed"})
    suite.write("lib.py", LIBRARY)
    write("kept:absent", "gone:work", "broken:absent")
    assert standings()[1]["kept"] == "failed"


def test_compare_pairs_objects_that_changed_and_judges_a_test_that_runs_once(suite):
    suite.write("lib.py", f"{LIBRARY}class Job:\n    def __init__(self): self.size = 1")
    source = """
        import pytest, lib
        @pytest.mark.parametrize("job", [lib.Job(), lib.Job()])
        def test_job(benchmark, job): benchmark.pedantic(lib.work, (job.size,))
    """
    suite.suite(test_a=source)
    suite.commit()
    suite.edit("lib.py", "size = 1", "size = 3")
    rows = json.loads(suite.run("compare", "HEAD", "--format", "json").out)["rows"]
    rows = [row for row in rows if row["metric"] == "time" or row["standing"] != "within"]
    assert [(row["standing"], row["ratio"]) for row in rows] == [("over", pytest.approx(3))] * 2


@pytest.mark.parametrize("file", ["conftest", "test_a"])
def test_compare_never_imports_a_suite_in_the_working_tree(suite, file):
    imports = """
        import ctypes
        print(file=open("written", "a"))
        ctypes.CDLL("./fast.so")
        open("data.bin").close()
    """
    test = "import lib\ndef test_a(benchmark): benchmark(lib.work, 1)"
    files = {"conftest": "", "test_a": test}
    files[file] = textwrap.dedent(imports) + files[file]
    suite.suite(**files)
    suite.write(".gitignore", "__pycache__\n*.so\n*.bin")
    suite.write("data.bin", "")
    subprocess.check_call(["cc", "-shared", "-o", suite / "fast.so", "-xc", "/dev/null"])
    suite.commit()
    suite.edit("lib.py", "spend(size)", "spend(2 * size)")
    finished = suite.run("compare", "HEAD")
    assert finished.status == 2
    assert 'Add share = ["data.bin"]' in " ".join((finished.out + finished.err).split())
    suite.edit("benchparity.toml", "[suites", '[compare]\nshare = ["data.bin"]\n[suites')
    assert "test_a is over the budget" in suite.run("compare", "HEAD").out
    assert not (suite / "written").exists()


def over_budget(suite):
    rows = json.loads(suite.run("compare", "HEAD", "--format", "json").out)["rows"]
    return {row["metric"]: row["difference"] for row in rows if row["standing"] == "over"}


def test_compare_judges_a_suites_memory_with_what_its_imports_hold(suite):
    suite.suite(test_a="import lib\ndef test_a(benchmark): benchmark(lib.work, 1)")
    suite.commit()
    suite.write("lib.py", f"{LIBRARY}TABLE = b'x' * 60 * 2**20")
    assert over_budget(suite) == {"host_footprint": pytest.approx(60 * 2**20, rel=0.1)}
    suite.edit("benchparity.toml", QUICK, f"{QUICK}\npasses = []")
    assert over_budget(suite) == {}


@pytest.mark.parametrize("passes", ["", 'passes = ["leak"]'])
def test_compare_finds_a_small_leak_in_a_short_call(suite, monkeypatch, passes):
    monkeypatch.setattr(turns, "_LEAK_SECONDS", 100)  # However busy the machine is.
    test = "import lib\ndef test_a(benchmark): benchmark(lib.work, 1)"
    suite.suite(test_a=test, keys=f"{QUICK}\n{passes}")
    suite.commit()
    leak = "KEPT = []\ndef work(size): spend(size); KEPT.append(bytearray(4000))"
    suite.write("lib.py", LIBRARY + leak)
    assert over_budget(suite) == {"host_leak": pytest.approx(4000, rel=0.1)}


def test_a_whole_suite_has_one_baseline(suite):
    source = """
        import pytest, lib
        @pytest.mark.parametrize("cost", [1, 2])
        def test_rising(benchmark, cost): benchmark(lib.work, cost)
        @pytest.mark.parametrize("cost", [2, 1])
        def test_falling(benchmark, cost): benchmark(lib.work, cost)
    """

    def ratios(keys):
        suite.suite(test_a=source, keys=f'{ONE_BLOCK}\nvariants = "cost"\n{keys}')
        suite.refresh()
        return [row["ratio"] for row in suite.rows(metric="time") if row["ratio"]]

    assert ratios("") == pytest.approx([2, 2])
    assert ratios("baseline = 2") == pytest.approx([0.5, 0.5])
    suite.edit("benchparity.toml", "baseline = 2", "baseline = 3")
    assert "unknown cost '3'" in suite.run("cache", "status").out
    assert "unknown cost '3'. Choose from: 1, 2" in suite.refresh(status=1)


def test_a_tracked_value_is_judged_in_the_declared_direction(suite):
    pytest.importorskip("asv_runner")
    source = "import lib\ndef track_score(): return lib.VALUE\ndef track_loss(): return lib.VALUE"
    suite.suite("asv", f'{QUICK}\nhigher_is_better = ["*_score"]', __init__="", model=source)
    suite.write("lib.py", "VALUE = 0.8")
    suite.commit()
    suite.write("lib.py", "VALUE = 0.4")
    verdict = suite.run("compare", "HEAD").out.partition("\n")[0]
    assert verdict.startswith("Failed against")
    assert "track_score (value) is over" in verdict
    assert "Lower counts as better for track_loss, which" in verdict
    suite.edit("benchparity.toml", "*_score", "track_scor")
    assert "Did you mean 'track_score'?" in suite.run("compare", "HEAD").err


def test_a_refresh_tries_a_skipped_test_again(suite, monkeypatch):
    gated = (
        "import os, pytest\npytestmark = pytest.mark.skipif('GO' not in os.environ, reason='no')"
    )
    test_b = f"{gated}\nimport lib\ndef test_b(benchmark): benchmark(lib.work, 1)"
    suite.suite(keys=ONE_BLOCK, test_a=TESTS, test_b=test_b)
    suite.refresh()
    suite.refresh()
    assert count_records(suite) == 4
    monkeypatch.setenv("GO", "1")
    suite.refresh()
    assert figures(suite)["test_b",] == 1


@pytest.mark.parametrize(
    ("table", "told"),
    [
        ('pytest = "a"\nasv = "a"', "needs either pytest or asv"),
        ('pytests = "a"', "Did you mean 'pytest'?"),
        ('pytest = "absent"', "is in absent, which does not exist"),
        ('pytest = "."', "pytest finds no test that has the fixture"),
        ('asv = "."', "finds no file named asv.conf.json"),
        ('pytest = "."\ncases = [{ n = 1 }]', "does not apply to a suite"),
        ('pytest = "."\nbudget.time = "5%"', "move it under [compare]"),
        ('pytest = "."\nbaseline = "c"', "needs variants"),
        ('pytest = "."\nhigher_is_better = ["*"]', "is only for asv"),
        ('pytest = "."\nargs = ["--absent"]', "unrecognized arguments: --absent"),
    ],
)
def test_a_mistaken_suite_is_told(suite, table, told):
    suite.write("benchparity.toml", f"[suites.speed]\n{table}")
    done = suite.run("cache", "refresh")
    assert done.status
    assert told in done.err


def test_an_asv_results_file_takes_by_and_where(project):
    columns = {"result_columns": ["result", "params"], "version": 2, "commit_hash": "0123abcd"}
    params = [["10", "100"], ["'old'", "'new'"]]
    results = {"b.time_f": [[1.0, 2.0, 3.0, 4.0], params]}
    project.write("benchmarks/asv/host/r.json", json.dumps(columns | {"results": results}))
    variant = '{{ file = "asv/host/r.json", name = "b.time_f", by = ["n"], where.how = "{}" }}'
    project.declare(old=variant.format("old"), new=variant.format("new"))
    assert "has 2 parameters for it, and no names" in project.run("show").err
    project.write("benchmarks/asv/benchmarks.json", '{"b.time_f": {"param_names": ["n", "how"]}}')
    rows = project.rows(variant="new")
    assert [(row["case"], row["median"]) for row in rows] == [({"n": 10}, 2), ({"n": 100}, 4)]
