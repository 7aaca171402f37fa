"""Every builder gets the result, with working references, and users' text stays text."""

import csv
import io
import subprocess
import sys
import zipfile
from functools import cache
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from workspace import Workspace, costing, text_of

pytestmark = pytest.mark.usefixtures("two_blocks")

HOSTILE = "=<script>*stars* $x$ 5% a_b|c [red]"
PAGE = """
    .. benchmark-parity:: job
       :caption: The plot
       :name: plot

    .. benchmark-parity:: job
       :show: table
       :caption: The table
       :name: table

    See :numref:`plot`, :numref:`table` and :ref:`plot`.

    .. benchmark-parity:: sweep
       :layout: wide
       :plot: line, bar
       :x: n
       :scale: log

    .. benchmark-parity:: job sweep
       :plot: ratio
"""
PLOTS = 4
SWEEP = f"n,kind,old,new\n1,{HOSTILE},4,1\n2,{HOSTILE},OOM,2\n"


@cache
def measured(base):
    project = Workspace(base / "shared-builders")
    new = costing(1.25, f"label = '{HOSTILE}'")
    project.declare(f"title = '{HOSTILE}'", old=costing(1), new=new)
    project.edit("benchmarks/work.py", "    return", f"    trial.note(n='{HOSTILE}')\n    return")
    project.refresh()
    project.write("benchmarks/t.csv", SWEEP)
    file = f"{{ file = 't.csv', by = ['n', 'kind'], unit = 's', label = '{HOSTILE}' }}"
    project.declare(name="sweep", add=True, old=file.replace(HOSTILE, "Old"), new=file)
    project.page(PAGE, 'numfig = True\nversion = "1"\ncopyright = "us"')
    return project


@pytest.fixture
def site(tmp_path_factory):
    """All tests share one site, so none may edit it."""
    return measured(tmp_path_factory.getbasetemp())


@cache
def build_once(site, builder):
    site.built(builder=builder)


@pytest.mark.parametrize("builder", ["html", "dirhtml", "singlehtml"])
def test_html_builders(site, builder):
    build_once(site, builder)
    page = site.html(f"{builder}/index.html")
    section = page.select_one(".benchparity")
    assert f"{HOSTILE} takes 25.0% longer" in text_of(section)
    assert f"n={HOSTILE}" in text_of(section)
    assert "*stars*" in text_of(section.select_one("figure#plot svg"))
    assert not page.select(".benchparity script, .benchparity em")
    plots = page.select("svg.benchparity-wide")
    assert ["*stars* $x$" in text_of(plot) for plot in plots] == [True] * PLOTS
    assert ["OOM" in text_of(plot) for plot in plots[1:3]] == [True, True]
    assert "OOM" in map(text_of, page.select("td"))
    assert "The table" in text_of(page.select_one("table#table caption"))
    assert "See Fig. 1, Table 1 and The plot." in text_of(page)


def test_epub(site):
    site.built(builder="epub")
    with zipfile.ZipFile(site / "out/epub/Site.epub") as book:
        page = ElementTree.fromstring(book.read("index.xhtml"))
        images = page.findall(".//{*}img")
        assert [book.read(image.get("src"))[:4] for image in images] == [b"\x89PNG"] * PLOTS
    assert "25.0% longer" in images[0].get("alt")
    assert "OOM" in page.itertext()


def test_latex(site):
    build_once(site, "latex")
    source = (site / "out/latex/site.tex").read_text()
    assert r"\$x\$ 5\% a\_b" in source
    assert "$x$" not in source.replace(r"\$", "")
    plots = (site / "out/latex").glob("benchparity-*.pdf")
    assert [plot.stem in source for plot in plots] == [True] * PLOTS
    assert "\nOOM\n" in source
    assert "<details" not in source


@pytest.mark.parametrize(("builder", "file"), [("text", "index.txt"), ("man", "site.1")])
def test_builders_without_images(site, builder, file):
    site.built(builder=builder)
    text = (site / "out" / builder / file).read_text()
    assert "25.0% longer" in text
    assert "4.00× faster" in text
    assert "OOM" in text
    assert "svg" not in text
    assert "<details" not in text


@pytest.mark.parametrize(("builder", "files"), [("html", "index.html"), ("latex", "bench*.pdf")])
def test_every_build_gives_the_same_bytes(site, tmp_path, builder, files):
    build_once(site, builder)
    # A new interpreter has a hash seed of its own.
    command = [sys.executable, "-m", "sphinx", "-Wb", builder, "docs", tmp_path]
    subprocess.run(command, cwd=site.folder, check=True)
    first, second = (
        [path.read_bytes() for path in sorted(folder.glob(files))]
        for folder in (site / "out" / builder, tmp_path)
    )
    assert first == second != []


def test_text_stays_text_in_the_terminal_markdown_and_csv(site):
    assert f"{HOSTILE} takes" in site.run("show").out
    markdown = site.run("show", "--format", "markdown").out
    rendered = MarkdownIt().enable("table").render(markdown)
    assert f'left">{HOSTILE.replace("<", "&lt;").replace(">", "&gt;")}</td>' in rendered
    assert "<script>" not in rendered
    build_once(site, "html")
    (download,) = (site / "out/html/_downloads").glob("*/samples.csv")
    labels = {row["label"] for row in csv.DictReader(io.StringIO(download.read_text()))}
    assert labels == {"old", "Old", f"'{HOSTILE}"}
