"""A launcher imports what a warm-up did, but only where that gives the same library."""

import os
import sys

import pytest

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or os.environ.get("BENCHPARITY_FORK") == "0", reason="needs forking"
)
LIBRARY = """
    import os, time
    time.sleep(0.35)  # Slow enough to be worth preloading.
    importer, setting = os.getpid(), int(os.environ.get("SETTING", 1))
"""
JOB = """
    import os
    from unittest import mock
    import clock  # On a real clock, noise in so short a trial could bar forks.
    def old(trial): pass
    def new(trial):
        wanted = trial.params["setting"]
        {configure}
            import library
        trial.metric("preloaded", library.importer != os.getpid())
        trial.metric("setting", library.setting)
"""


@pytest.fixture
def seen(project, tmp_path, monkeypatch):
    """For each case, a metric's value in each of three blocks."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))

    def measure(metric, configure="if True:", settings=(1,), library=LIBRARY):
        project.write("../site-packages/library.py", library)
        keys = f"rounds = 1\nsweep.setting = {list(settings)}"
        project.code(JOB.format(configure=configure), keys)
        project.refresh()
        cases = [case["timing"] for case in project.cases()]
        return [[s["values"][metric] for s in case if s["variant"] == "new"] for case in cases]

    return measure


def test_a_library_that_a_trial_imports_is_imported_once_for_later_blocks(seen):
    assert seen("preloaded", settings=[1, 2]) == [[0, 1, 1]] * 2


@pytest.mark.parametrize(
    "configure",
    [
        "os.environ['SETTING'] = str(wanted)\n        if True:",
        "os.environ.setdefault('SETTING', str(wanted))\n        if True:",
        "with mock.patch.dict(os.environ, {'SETTING': str(wanted)} if wanted > 1 else {}):",
    ],
)
def test_every_case_and_block_has_its_own_setting(seen, configure):
    assert seen("setting", configure, [1, 2]) == [[1] * 3, [2] * 3]


@pytest.mark.parametrize(
    "harm",
    [
        "import threading; threading.Thread(target=time.sleep, args=[99], daemon=True).start()",
        "import inspect; any(each.function == 'new' for each in inspect.stack()) or os._exit(1)",
    ],
)
def test_a_library_that_cannot_be_preloaded_is_imported_by_each_worker(seen, harm):
    assert seen("preloaded", library=f"{LIBRARY}    {harm}") == [[0, 0, 0]]


def test_a_slow_import_is_made_once_for_a_whole_sweep(project):
    source = """
        import time
        with open("imports", "a") as file:
            file.write("x")
        time.sleep(0.4)  # A quicker launcher is replaced for every block.
        def old(trial): pass
        new = old
    """
    project.code(source, "sweep.size = [1, 2, 3]")
    project.refresh()
    assert (project / "benchmarks/imports").read_text() == "xx"
