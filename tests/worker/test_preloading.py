"""A launcher imports what a warm-up did, but only where that gives the same library."""

import os
import sys

import pytest

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or os.environ.get("BENCHPARITY_FORK") == "0", reason="needs forking"
)
LIBRARY = """
    import os, time
    time.sleep(0.2)  # Slow enough to be worth preloading.
    with open(f"{__name__}.imports", "a") as file: file.write("x")
    import base
    importer = os.getpid()
    setting = int(os.environ.get("SETTING", base.OPTIONS.get("setting", base.setting)))
"""
JOB = """
    import os, sys
    from unittest import mock
    from clock import spend
    def old(trial): spend(1)
    def new(trial):
        wanted = trial.params["setting"]
        {configure}
            import library
            trial.metric("preloaded", library.importer != os.getpid())
            trial.metric("setting", library.setting)
        spend(1)
        trial.metric("loaded", "library" in sys.modules)
"""


@pytest.fixture
def seen(project, tmp_path, monkeypatch):
    """For each case, a metric's value in each of two blocks."""
    project.blocks = 2
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    project.write(
        "../site-packages/base.py", "setting, OPTIONS = 1, {}\ndef load(): import library"
    )

    def measure(metric, configure="if True:", settings=(1,), library=LIBRARY):
        project.write("../site-packages/library.py", library)
        keys = f"rounds = 1\nsweep.setting = {list(settings)}"
        project.code(JOB.format(configure=configure), keys)
        project.refresh()
        cases = [case["timing"] for case in project.cases()]
        return [[s["values"][metric] for s in case if s["variant"] == "new"] for case in cases]

    return measure


def imports_of(project, name):
    return len((project / f"benchmarks/{name}.imports").read_text())


def test_a_library_that_a_trial_imports_is_imported_once_for_each_interpreter(project, seen):
    assert seen("preloaded", settings=[1, 2, 3]) == [[1, 1]] * 3
    assert imports_of(project, "library") == 3 + 1  # With the rehearsal that showed the need.


def test_a_case_that_does_not_import_it_does_not_get_it(seen):
    assert seen("loaded", "if wanted != 2:", [1, 2, 3]) == [[1, 1], [0, 0], [1, 1]]


@pytest.mark.parametrize(
    "configure",
    [
        "os.environ['SETTING'] = str(wanted)\n        if True:",
        "os.environ.setdefault('SETTING', str(wanted))\n        if True:",
        "with mock.patch.dict(os.environ, {'SETTING': str(wanted)} if wanted > 1 else {}):",
        "import base; base.OPTIONS.update(setting=wanted)\n        if True:",
        "import base; base.setting = wanted; base.load()\n        if True:",
    ],
)
def test_every_case_and_block_has_its_own_setting(seen, configure):
    assert seen("setting", configure, [1, 2]) == [[1, 1], [2, 2]]


@pytest.mark.parametrize(
    "harm",
    [
        "import threading; threading.Thread(target=time.sleep, args=[99], daemon=True).start()",
        "import inspect; any(each.function == 'new' for each in inspect.stack()) or os._exit(1)",
    ],
)
def test_a_library_that_cannot_be_preloaded_is_imported_by_each_worker(seen, harm):
    assert seen("preloaded", library=f"{LIBRARY}    {harm}") == [[0, 0]]


def test_a_first_call_holds_the_import_that_preloading_has_spared_it(project, seen):
    seen("loaded")
    assert project.row("first_call")["median"] > 1.15
    assert project.row("first_call", "old")["median"] == 1


def test_swept_modules_share_their_library_and_no_case_depends_on_anothers(project, seen):
    project.write("../site-packages/library.py", LIBRARY)
    slow = "import library, time\ntime.sleep(0.2)\nopen(f'{__name__}.imports', 'a').write('x')"
    for name in ("first", "second"):
        project.write(f"benchmarks/{name}.py", slow)
    source = """
        import importlib, sys
        from clock import spend
        def old(trial):  # As the ready loops do.
            spend(1)
            trial.metric("models", len({"first", "second"} & sys.modules.keys()))
        old._benchparity_preload = lambda params: importlib.import_module(params["module"])
    """
    project.write("benchmarks/bench.py", source)
    project.declare('sweep = { module = ["first", "second"], size = [1, 2] }', new="bench:old")
    project.refresh()
    assert [imports_of(project, name) for name in ("library", "first")] == [4, 4]
    assert {row["median"] for row in project.rows(metric="models")} == {1}
    project.write("benchmarks/first.py", "changed = True")
    states = [row["state"] for row in project.rows(metric="time")]
    assert states == ["stale", "stale", "fresh", "fresh"]


def test_the_cpu_time_of_preloading_stays_ours_and_is_not_taken_for_other_load(project, seen):
    project.blocks = 3
    burning = LIBRARY.replace("time.sleep(0.2)", "while time.process_time() < 0.8: pass")
    before = sum(os.times()[2:4])
    assert seen("preloaded", library=burning) == [[1, 1, 1]]
    assert sum(os.times()[2:4]) - before > 3 * 0.75
