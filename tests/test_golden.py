"""Whole outputs from fixed records. `make golden` rewrites them, and their diff is the review."""

import re
import shutil

import pytest
import sphinx

from workspace import REPOSITORY, Workspace

GOLDEN = REPOSITORY / "tests/golden"
COMMANDS = {
    "show.txt": "show",
    "show.md": "show --format markdown",
    "show.csv": "show --format csv --metrics time,time/step",
    "show.json": "show machines passes failure stale summaries --format json",
    "scorecard.txt": "show *",
    "check.txt": "check",
    "check-strict.md": "check --strict --format markdown",
    "check-passing.txt": "check table",
    "explain.txt": "explain passes",
    "explain.md": "explain passes --format markdown",
    "explain.json": "explain passes --format json",
    "status.txt": "cache status",
}


@pytest.fixture
def site(tmp_path):
    shutil.copytree(GOLDEN / "project", tmp_path / "site")
    return Workspace(tmp_path / "site")


def rounded(text):
    """The last digits of a statistic depend on the platform's maths library."""
    return re.sub(r"(?=[\d.]{11})\d+\.\d+(e-\d+)?", lambda number: f"{float(number[0]):.7g}", text)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command(site, golden, name):
    finished = site.run(*COMMANDS[name].split())
    golden(GOLDEN / "commands" / name, f"{rounded(finished.out)}\nExit status {finished.status}\n")


def test_the_pages_and_their_warnings(site, golden):
    finished = site.build("--keep-going", builder="text")
    pages = sorted((site / "out/text").glob("*.txt"))
    assert len(pages) == 9
    for page in pages:
        if page.name == "passes.txt" and sphinx.version_info < (9,):
            continue  # Its text builder breaks a long word in a table one letter earlier.
        golden(GOLDEN / "pages" / page.name, page.read_text(encoding="utf-8"))
    golden(GOLDEN / "warnings.txt", finished.err.replace(f"{site.folder}/", ""))


def test_what_the_plots_say(site, golden):
    site.build("--keep-going")
    pages = [site.html(f"html/{name}.html") for name in ("sweep", "machines", "imports")]
    plots = [svg for page in pages for svg in page.select("svg.benchparity-wide")]
    golden(GOLDEN / "plots.txt", "".join(f"{svg['aria-label']}\n" for svg in plots))
