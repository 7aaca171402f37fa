"""`measure`, and the `function` variants that say the same in a declaration."""

import asyncio
import functools
import random
import re
import signal
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import numpy
import pytest
from bs4 import BeautifulSoup

from sphinx_benchparity import measure
from sphinx_benchparity.api import UserError
from workspace import REPOSITORY, processes_in, text_of, wait_for

QUICK = {"blocks": 1, "rounds": 2}
FUNCTIONS = """
    import random
    from clock import spend
    def numbers(n): return ([random.random() for _ in range(n)],)
    def cost(items): return 1 if items == sorted(items) else 10
    def copying(items):
        spend(cost(items))
        return sorted(items)
    def in_place(items):
        spend(cost(items))
        items.sort()
    def steady(items): spend(10)
    def growing(items, rate=1): spend(len(items) * rate)
"""


def times(results):
    return [row for row in results.rows() if row["metric"] == "time"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(project, monkeypatch):
    monkeypatch.chdir(project.folder)


def declare(project, keys, **variants):
    project.write("benchmarks/sorting.py", FUNCTIONS)
    functions = {k: f'{{ function = "sorting:{v}" }}' for k, v in variants.items()}
    project.declare(f'setup = "sorting:numbers"\n{keys}', **functions)


@pytest.mark.parametrize("resident", ["true", "false"])
def test_if_one_rival_changes_its_arguments_all_get_new_ones(project, resident):
    keys = f"blocks = 1\nsweep.n = [1, 50]\nresident = {resident}"
    declare(project, keys, old="copying", new="in_place")
    project.refresh()
    rows = project.rows(metric="time", variant="new")
    assert [(row["median"], row["ratio"], row["outputs"]) for row in rows] == [
        (pytest.approx(cost), pytest.approx(1), "match") for cost in (1, 10)
    ]
    assert "match" in project.run("run", "job", "--case", "n=50").out
    project.edit("benchmarks/sorting.py", "range(n)", "range(n + 0)")
    assert "sorting.py changed" in project.run("cache", "status").out


def test_a_sweeps_summary_says_where_the_lead_changes(project):
    declare(project, "blocks = 2\nsweep.n = [1, 4, 20, 40]", old="steady", new="growing")
    lead = "new is fastest up to n=4, and old from n=20 on."
    assert lead in project.refresh()
    project.page(".. benchmark-parity:: job\n   :show: summary")
    assert f"{lead} Compared with old, new ranges from" in text_of(project.built())
    third = 'third = { function = "sorting:growing", params.rate = 2 }'
    project.edit("benchmarks/benchparity.toml", "new =", f"{third}\nnew =")
    assert lead in project.refresh()


def test_setup_is_only_for_functions(project):
    project.declare('setup = "work:run"')
    assert "is only for function variants" in project.run("show").err


def test_any_callable_gets_equal_inputs_however_they_are_drawn(tmp_path):
    kept, offset = numpy.random.default_rng(), 0

    def setup(size, dtype):
        drawn = [kept.random(), numpy.random.default_rng().random(), random.Random().random()]
        return ([dtype(each) for each in drawn * size],)

    class Adder:
        def total(self, items):
            return sum(items)

    functions = [sum, lambda x: sum(x) + offset, Adder().total, lambda x: x.pop() + sum(x)]
    sweep = {"size": numpy.array([2]), "dtype": [numpy.float64]}
    results = measure(functions, setup, sweep, **QUICK)
    assert [(row["variant"], row["outputs"]) for row in times(results)] == [
        ("sum", None),
        *((name, "match") for name in ("lambda_1", "total", "lambda_2")),
    ]
    assert results.samples()[0].items() >= {"size": 2, "dtype": "float64"}.items()
    assert "All give the same outputs." in str(results)
    assert "refresh" not in str(results)
    results.save(tmp_path / "speed.html")
    assert BeautifulSoup((tmp_path / "speed.html").read_text(), "html.parser").select("table, svg")
    assert not list(Path().rglob("*.json"))


def test_outputs_are_compared_even_from_inside_an_event_loop_with_threads():
    async def wrong(n):
        return n + 1

    async def main():
        await asyncio.to_thread(int)
        return measure({"right": abs, "wrong": wrong}, sweep={"n": [1]}, **QUICK)

    assert "wrong gives different outputs from right" in str(asyncio.run(main()))


def test_a_cache_on_an_argument_and_a_setting_of_the_callers_module_count(project, monkeypatch):
    project.write("settings.py", "import time\nDELAY = 0\ndef wait(_): time.sleep(DELAY)")
    monkeypatch.syspath_prepend(project.folder)
    settings = __import__("settings")
    settings.DELAY = 0.02

    class Lazy:
        @functools.cached_property
        def value(self):
            return time.sleep(0.02)

    class Hidden(Lazy):
        def __reduce__(self):
            return Hidden, ()

    for function, setup in [
        (settings.wait, Lazy),
        *((lambda x: x.value, s) for s in (Lazy, Hidden)),
    ]:
        assert times(measure([function], setup, **QUICK))[0]["median"] >= 0.02


def test_the_output_of_a_function_that_returns_nothing_is_what_it_changed():
    def adding(number):
        return lambda source, out, log: (numpy.add(source, number, out=out), None)[1]

    functions = {"one": adding(1), "returned": lambda source, *_: source + 1, "two": adding(2)}
    results = measure(functions, lambda: (numpy.ones(9), numpy.zeros(9), iter("ab")), **QUICK)
    assert [row["outputs"] for row in times(results)] == [None, "match", "mismatch"]
    with pytest.raises(UserError, match="writes HTML"):
        results.save("speed.csv")


def test_a_torch_module():
    torch = pytest.importorskip("torch")
    layer = torch.nn.Linear(4, 4)
    functions = [layer, lambda x: x @ layer.weight.T + layer.bias]
    setup = lambda device: torch.rand(2, 4, device=device)  # noqa: E731
    row = times(measure(functions, setup, blocks=1, rounds=1, tolerance={"atol": 1e-6}))[1]
    assert row["outputs"] == "match"


def test_errors_name_their_cause():
    lock = threading.Lock()

    def locked():
        return lock

    def broken(n):
        return 1 / n

    with Path(__file__).open() as log:
        cases = [
            ([lambda: log.read()], {}, "uses 'log', which is an open file"),
            ([lambda: locked()], {}, "uses 'lock', through 'locked', which is a lock"),
            ([abs], {"thread": 1}, "Did you mean 'threads'?"),
            ([abs], {"setpu": list}, "Did you mean 'setup'?"),
            ([abs(1)], {}, "in place of a function"),
            ([abs], {"sweep": {"a": [1], "b": [2]}}, "cannot give a and b to its function"),
            ([broken], {"sweep": {"n": [0]}}, "in broken\n        return 1 / n"),
        ]
        for functions, keys, told in cases:
            with pytest.raises(UserError, match=re.escape(told)):
                measure(functions, **keys)


def test_the_readmes_lines_run_and_import_no_sphinx(project):
    readme = (REPOSITORY / "README.md").read_text(encoding="utf-8")
    (lines,) = re.findall(r"```python\n([^`]*measure\([^`]*)```", readme)
    assert len(list(filter(None, lines.splitlines()))) <= 5
    project.write("script.py", f"{lines}\nimport sys; assert 'sphinx' not in sys.modules")
    printed = subprocess.check_output([sys.executable, "script.py"], text=True)
    assert re.match(r"\S+ is fastest", printed)


def test_a_notebook_shows_the_result_and_survives_an_interrupt(project):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    cells = [
        "import time\nfrom sphinx_benchparity import measure\ndef short(n): time.sleep(n / 500)",
        "measure([lambda: (open('began', 'w'), time.sleep(600))])",
        "def broken():\n    return short(None)\nmeasure([broken])",
        "measure([short, lambda n: time.sleep(n / 50)], sweep={'n': [1, 2]}, blocks=5, rounds=1)",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    client = nbclient.NotebookClient(notebook, allow_errors=True, timeout=300)

    def interrupt():
        wait_for((project / "began").exists)
        time.sleep(0.2)
        client.km.provisioner.process.send_signal(signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with client.setup_kernel():
        for index, cell in enumerate(notebook.cells):
            client.execute_cell(cell, index)
        assert len(processes_in(project.folder)) == 2  # The kernel, and this test.
    _, stopped, failed, shown = (cell.outputs for cell in notebook.cells)
    assert stopped[-1].ename == "KeyboardInterrupt"
    assert "def short(n): time.sleep(n / 500)" in textwrap.dedent(failed[-1].evalue)
    assert shown[0].data["text/plain"] == ""  # The line of progress has gone.
    html = BeautifulSoup(shown[-1].data["text/html"], "html.parser")
    assert text_of(html.p).startswith("short is fastest in every case.")
    assert html.table
    assert html.svg
