import pytest

from workspace import Workspace


@pytest.fixture(autouse=True)
def _isolated(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("BENCHPARITY_LOCK", str(tmp_path_factory.mktemp("lock") / "lock"))
    monkeypatch.setenv("BENCHPARITY_MACHINE", "box")
    for name in ("BENCHPARITY_MODE", "READTHEDOCS", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def project(tmp_path):
    return Workspace(tmp_path / "project")
