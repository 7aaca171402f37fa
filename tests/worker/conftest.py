import pytest


@pytest.fixture
def project(project):
    """Each block starts an interpreter, so a test that needs an interval asks for more."""
    project.blocks = 1
    return project
