"""The manual is true of the product, installed as a user installs it."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from sphinx_benchparity.declaration import loading
from sphinx_benchparity.project.options import OPTIONS
from workspace import REPOSITORY, text_of


def page(name):
    return (REPOSITORY / "docs" / name).read_text(encoding="utf-8")


def install_wheel(folder):
    """Our wheel in a new environment, which borrows the dependencies from this one."""
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    offline = ["--no-deps", "--no-index"]
    subprocess.run(
        [*pip, "wheel", *offline, "--no-build-isolation", "-w", folder, REPOSITORY], check=True
    )
    venv.create(folder, symlinks=True)
    (wheel,) = folder.glob("*.whl")
    subprocess.run([*pip, "--python", folder, "install", *offline, wheel], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    for command in ("build", "quickstart"):
        script = folder / f"bin/sphinx-{command}"
        script.write_text(f'#!/bin/sh\nexec python -m sphinx.cmd.{command} "$@"')
        script.chmod(0o755)


def test_the_tutorial_works_from_a_wheel_and_an_empty_folder(tmp_path):
    install_wheel(tmp_path / "env")
    (folder := tmp_path / "empty").mkdir()
    environment = os.environ | {"PATH": f"{tmp_path}/env/bin{os.pathsep}{os.environ['PATH']}"}
    steps = re.findall(r"^\$ (.*)|^```rst(\n[^`]*)", page("tutorial.md"), re.MULTILINE)
    for command, markup in steps:
        if markup:
            index = folder / "docs/index.rst"
            index.write_text(index.read_text() + markup)
            continue
        done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True)
        assert done.returncode == command.endswith("# Fails."), (command, done.stderr)
        assert not done.returncode or b"the code in its page" in done.stdout + done.stderr
    records = sorted(folder.glob("benchmarks/results/*/*/*.json"))
    assert [path.parts[-3] for path in records] == ["letters", "letters", "total"]
    html = (folder / "docs/_build/html/index.html").read_text(encoding="utf-8")
    assert re.search(r"loop, Counter (is|takes) \d", text_of(BeautifulSoup(html, "html.parser")))


def test_every_option_is_documented():
    assert [name for name in OPTIONS if f"`:{name}:`" not in page("reference/pages.md")] == []


def test_every_whole_declaration_in_the_manual_loads(tmp_path):
    text = "".join(path.read_text(encoding="utf-8") for path in REPOSITORY.glob("docs/*/*.md"))
    examples = [
        each for each in re.findall(r"```toml\n(.*?)```", text, re.S) if ".variants]" in each
    ]
    assert len(examples) >= 5
    for example in examples:
        (path := tmp_path / "benchparity.toml").write_text(example, encoding="utf-8")
        assert loading.load(path).benchmarks


def test_the_readmes_links_and_pictures_exist_and_can_be_made_absolute_for_pypi(tmp_path):
    readme = shutil.copy(REPOSITORY / "README.md", tmp_path)
    script = REPOSITORY / ".ci/absolute_links.py"
    subprocess.run([sys.executable, script, readme, "https://example.org/a/b", "v1"], check=True)
    html = BeautifulSoup(
        MarkdownIt().enable("table").render(Path(readme).read_text()), "html.parser"
    )
    views = {"href": "blob", "src": "raw", "srcset": "raw"}
    found = [(view, tag[key]) for key, view in views.items() for tag in html.select(f"[{key}]")]
    assert {view for view, _ in found} == {"blob", "raw"}
    for view, address in found:
        start, _, path = address.partition("/v1/")
        assert (start, (REPOSITORY / path).is_file()) == (f"https://example.org/a/b/{view}", True)
