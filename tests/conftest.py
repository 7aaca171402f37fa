import pytest

from gpus import library, marked_gpu, simulated  # noqa: F401
from workspace import Workspace


def _isolate(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("BENCHPARITY_LOCK", str(tmp_path_factory.mktemp("lock") / "lock"))
    monkeypatch.setenv("BENCHPARITY_CACHE", str(tmp_path_factory.mktemp("kept")))
    monkeypatch.setenv("BENCHPARITY_MACHINE", "box")
    for name in ("BENCHPARITY_MODE", "READTHEDOCS", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def _isolated(tmp_path_factory, monkeypatch):
    _isolate(tmp_path_factory, monkeypatch)


@pytest.fixture(scope="module")
def new_project(tmp_path_factory):
    """Gives a function that makes a project, for a fixture that measures once for a module."""
    with pytest.MonkeyPatch.context() as patch:
        _isolate(tmp_path_factory, patch)
        yield lambda: Workspace(tmp_path_factory.mktemp("shared") / "project")


@pytest.fixture
def project(tmp_path):
    return Workspace(tmp_path / "project")


@pytest.fixture
def two_blocks(monkeypatch):
    """The fewest that give an interval. Each block starts an interpreter."""
    monkeypatch.setattr(Workspace, "blocks", 2)


@pytest.fixture
def golden(request):
    """Compares a text with the file that holds it, or with --rewrite writes that file."""

    def compare(path, text):
        if request.config.getoption("--rewrite"):
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, encoding="utf-8")
        assert text == path.read_text(encoding="utf-8"), "If this is right, run `make golden`."

    return compare


@pytest.hookimpl(trylast=True)
def pytest_runtest_logreport(report):
    """A visit to a GPU may be cut short before pytest's summary."""
    if report.failed and "gpu" in report.keywords:
        print(f"\n{report.longreprtext}", flush=True)


def pytest_collection_modifyitems(items):
    """The longest tests go first, so that no core waits for one of them at the end."""
    items.sort(key=lambda item: not item.path.name.startswith(("test_loops", "test_manual")))


def pytest_addoption(parser):
    parser.addoption("--rewrite", action="store_true", help="Rewrite the golden files.")
