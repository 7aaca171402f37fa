"""Under sphinx-multiversion, each version's page shows its own results."""

import subprocess
import sys

import pytest
import sphinx

pytest.importorskip("sphinx_multiversion")


@pytest.mark.skipif(sphinx.version_info >= (9,), reason="sphinx-multiversion needs an older Sphinx")
def test_each_tag_shows_its_own_numbers(project):
    project.declare()
    conf = 'extensions.append("sphinx_multiversion")\nsmv_branch_whitelist = "^$"'
    project.page("It is :parity:`job new time ratio`.", conf)
    for tag, cost in (("v1", "1.25"), ("v2", "0.5")):
        project.edit("benchmarks/benchparity.toml", "1.25", cost)
        project.refresh()
        project.commit()
        project.git("tag", tag)
    command = [sys.executable, "-m", "sphinx_multiversion", "docs", "out", "--", "-W", "-b", "text"]
    subprocess.run(command, cwd=project.folder, check=True)
    assert "It is 1.25×." in (project / "out/v1/index.txt").read_text(encoding="utf-8")
    assert "It is 0.50×." in (project / "out/v2/index.txt").read_text(encoding="utf-8")
