"""The workflows that `init --github` writes install this copy, and never a package by its name."""

import json
import re
import shutil
import subprocess
from importlib import metadata
from types import SimpleNamespace

import pytest

from sphinx_benchparity.project import installation
from workspace import REPOSITORY, Workspace

COMMIT = "c0ffee" * 6 + "abcd"
FROM_GIT = {"vcs_info": {"vcs": "git", "commit_id": COMMIT, "requested_revision": "main"}}


@pytest.fixture
def installed_from(monkeypatch):
    def pretend(origin):
        found = SimpleNamespace(read_text=lambda _: origin and json.dumps(origin))
        fake = SimpleNamespace(
            distribution=lambda _: found, PackageNotFoundError=metadata.PackageNotFoundError
        )
        monkeypatch.setattr(installation, "metadata", fake)

    return pretend


def workflows(project):
    said = project.run("init", "--github").err
    return said, [path.read_text() for path in (project / ".github/workflows").iterdir()]


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        ({"url": "https://example.org/a/b", **FROM_GIT}, f"git+https://example.org/a/b@{COMMIT}"),
        ({"url": "https://u:pw@example.org/b", **FROM_GIT}, f"git+https://example.org/b@{COMMIT}"),
        (
            {"url": "https://example.org/b-1.whl", "archive_info": {"hashes": {"sha256": "ab"}}},
            "https://example.org/b-1.whl#sha256=ab",
        ),
    ],
)
def test_both_workflows_name_the_pinned_source(project, installed_from, origin, source):
    installed_from(origin)
    said, (first, second) = workflows(project)
    assert f"install {source}" in said
    assert all(f'BENCHPARITY_SOURCE: "{source}"' in text for text in (first, second))


@pytest.mark.parametrize("origin", [None, {"url": "file:///tmp/b-1.whl", "archive_info": {}}])
def test_with_no_known_source_the_install_step_fails(project, installed_from, origin):
    installed_from(origin)
    said, texts = workflows(project)
    assert "the workflows will fail until you set BENCHPARITY_SOURCE" in said
    for text in texts:
        assert 'BENCHPARITY_SOURCE: ""' in text
        (arguments,) = re.findall(r"run: pipx install (.*)", text)
        step = subprocess.run(
            ["sh", "-c", f"BENCHPARITY_SOURCE=; echo {arguments}"], capture_output=True
        )
        assert step.returncode
        assert b"Name it under env" in step.stderr


def test_a_local_clone_counts_only_while_its_origin_has_the_running_code(tmp_path, installed_from):
    clone = Workspace(tmp_path / "clone")
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(installation._PACKAGE, clone / "sphinx_benchparity", ignore=ignored)
    clone.commit()
    clone.git("remote", "add", "origin", "git@example.org:a/b.git")
    installed_from({"url": clone.folder.as_uri(), "dir_info": {}})
    assert installation.requirement() == ""
    clone.git("update-ref", "refs/remotes/origin/main", "HEAD")
    head = clone.git("rev-parse", "HEAD")
    assert installation.requirement() == f"git+https://example.org/a/b.git@{head}"
    clone.write("sphinx_benchparity/later.py", "")
    clone.commit()
    clone.git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert installation.requirement() == ""


def test_nothing_tells_a_user_to_install_us_by_name():
    folders = (REPOSITORY / name for name in ("docs", ".github", "sphinx_benchparity"))
    files = [REPOSITORY / "README.md", *(path for folder in folders for path in folder.rglob("*"))]
    texts = {path: path.read_text() for path in files if path.suffix in (".md", ".yml", ".py")}
    by_name = re.compile(r"pipx? install [^#\n]*(?<![/\w])sphinx.benchparity(?![/\w]| @)")
    assert len(texts) > 100
    assert [path for path, text in texts.items() if by_name.search(text)] == []
