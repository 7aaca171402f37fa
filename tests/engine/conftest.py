import pytest

from workspace import Workspace


@pytest.fixture(scope="module")
def new_project(tmp_path_factory):
    """Gives a function that makes a project, for a fixture that measures once for a module."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BENCHPARITY_LOCK", str(tmp_path_factory.mktemp("lock") / "lock"))
        patch.setenv("BENCHPARITY_CACHE", str(tmp_path_factory.mktemp("kept")))
        patch.setenv("BENCHPARITY_MACHINE", "box")
        for name in ("BENCHPARITY_MODE", "READTHEDOCS", "FORCE_COLOR"):
            patch.delenv(name, raising=False)
        yield lambda: Workspace(tmp_path_factory.mktemp("shared") / "project")
