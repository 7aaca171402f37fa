"""A benchmark in each kind of page that Sphinx reads, and builds that change how it reads them."""

import json
import re
import subprocess
import sys
import textwrap

import pytest

from workspace import text_of

KEYS = ":keys: blocks = 2, rounds = 1, passes = []"
CODE = """\
from clock import spend

def old(trial):
    spend(1)
    return 1

def new(trial):
    spend(2)
    return 1
"""
WRONG = "def wrong(trial):\n    1 / 0\n"
BLOCKS = {"job": CODE, "wrong": WRONG}
RST = "".join(
    f".. benchmark-parity:: {name}\n   {KEYS}\n\n{textwrap.indent(code, '   ')}\n"
    for name, code in BLOCKS.items()
)
MYST = "".join(
    f"```{{benchmark-parity}} {name}\n{KEYS}\n\n{code}```\n\n" for name, code in BLOCKS.items()
)
NOTEBOOK = {
    "cells": [{"cell_type": "markdown", "id": "a", "metadata": {}, "source": f"# Page\n\n{MYST}"}],
    "metadata": {},
    "nbformat": 4,
    "nbformat_minor": 5,
}
AUTODOC = "Page\n====\n\n.. autofunction:: library.fast\n   :noindex:\n"
GALLERY = '''"""\nPage\n====\n"""\n\nx = 1\n\n# %%\n''' + textwrap.indent(RST, "# ", lambda _: True)


def line_of_error(text):
    return text.count("\n", 0, text.index("1 / 0")) + 1


# For each host: its settings, its files, the page that shows the result, and where the error is.
HOSTS = {
    "rst": (
        "",
        {"page.rst": f"Page\n====\n\n{RST}"},
        "page",
        f'docs/page.rst", line {line_of_error(RST) + 3}',
    ),
    "myst": (
        "",
        {"page.md": f"# Page\n\n{MYST}"},
        "page",
        f'docs/page.md", line {line_of_error(MYST) + 2}',
    ),
    "autodoc": (
        "import sys; sys.path.insert(0, '.'); extensions.append('sphinx.ext.autodoc')",
        {
            "library.py": f'def fast():\n    """Be fast.\n\n{textwrap.indent(RST, "    ")}    """',
            "page.rst": AUTODOC,
            "again.rst": AUTODOC,
        },
        "again",
        f'docs/library.py:docstring of library.fast", line {line_of_error(RST) + 2}',
    ),
    "gallery": (
        "extensions.append('sphinx_gallery.gen_gallery')\n"
        "sphinx_gallery_conf = {'examples_dirs': '../examples', 'gallery_dirs': 'gallery'}",
        {"../examples/GALLERY_HEADER.rst": "All\n===", "../examples/plot_page.py": GALLERY},
        "gallery/plot_page",
        'docs/gallery/plot_page.rst", line ',
    ),
    "notebook": (
        "extensions = ['sphinx_benchparity', 'myst_nb']\nnb_execution_mode = 'off'",
        {"page.ipynb": json.dumps(NOTEBOOK)},
        "page",
        f'docs/page.ipynb", line {10_000 + line_of_error(MYST) + 3}',  # As MyST-NB counts.
    ),
}


@pytest.mark.parametrize("host", HOSTS)
def test_each_host_measures_once_in_a_parallel_build_and_names_the_line_of_an_error(project, host):
    conf, files, page, place = HOSTS[host]
    fillers = {f"filler{number}.rst": "Filler\n======" for number in range(6)}  # For -j to apply.
    for name, text in (files | fillers).items():
        project.write(f"docs/{name}", text)
    project.page(
        ".. toctree::\n   :glob:\n\n   **", conf.replace("'.'", repr(str(project / "docs")))
    )
    printed = project.build("-j", "2", mode="auto").err
    assert place in printed
    assert [
        line for line in printed.splitlines() if "WARNING" in line and "wrong" not in line
    ] == []
    html = project.html(f"html/{page}.html")
    assert html.select_one(".benchparity pre").get_text() == CODE
    assert html.select(".benchparity-table")
    assert [path.parts[-3] for path in project.records()] == ["job", "wrong"]
    assert project.run("check", "job").status == 0


@pytest.mark.parametrize("host", ["myst", "autodoc"])
def test_a_command_notices_an_edit_in_the_page(project, host):
    conf, files, _, _ = HOSTS[host]
    for name, text in files.items():
        project.write(f"docs/{name}", text.replace("passes = []", "machines = ['gpu']"))
    project.page("", conf.replace("'.'", repr(str(project / "docs"))))
    project.build(builder="text", mode="auto")
    project.edit(f"docs/{next(iter(files))}", "spend(2)", "spend(3)")
    assert "Build the docs" in " ".join(project.run("check", "job").out.split())
    assert "Build the docs" not in " ".join(project.run("check", "wrong").out.split())


def test_a_false_ifconfig_measures_nothing_and_warns_of_nothing(project, two_blocks):
    project.declare()
    hidden = textwrap.indent(f".. benchmark-parity:: job\n\n:parity:`absent date`\n\n{RST}", "   ")
    conf = """
        extensions.append("sphinx.ext.ifconfig")
        def setup(app): app.add_config_value("level", "none", "env")
    """
    shown = ".. ifconfig:: level == 'some' and builder == 'html'\n\n   .. benchmark-parity:: job"
    project.page(f".. ifconfig:: level == 'all'\n\n{hidden}\n{shown}", conf)
    for mode in ("cache", "auto"):
        assert not project.built(mode=mode).select(".benchparity")
    assert project.records() == []
    assert project.built("-D", "level=some", mode="auto").select(".benchparity-table")


@pytest.mark.parametrize("first", ["", "import numpy"])
def test_mocked_libraries_give_the_page_or_a_warning_that_names_the_mock(project, first):
    project.write("benchmarks/t.csv", "old,new\n0.40,0.10\n0.41,0.11\n0.39,0.10\n0.42,0.09\n")
    project.write(
        "benchmarks/benchparity.toml",
        '[benchmarks.job.variants]\nold.file = "t.csv"\nnew.file = "t.csv"',
    )
    conf = f"""
        {first}
        import sys, types, unittest.mock
        for name in ("numpy", "scipy.special", "matplotlib.pyplot", "torch"):
            sys.modules[name] = unittest.mock.MagicMock()
        sys.modules["matplotlib"] = types.ModuleType("matplotlib")
    """
    project.page(conf=conf)
    command = [sys.executable, "-m", "sphinx", "-W", "--keep-going", "docs", "out/html"]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert done.returncode == bool(first), done.stderr
    if first:
        assert re.search(r"index.rst:4: WARNING: numpy was replaced by a mock", done.stderr)
    else:
        assert project.html().select(".benchparity-plot svg")
        assert "faster" in text_of(project.html())
