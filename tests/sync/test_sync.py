"""`benchparity sync`, and `show --format html`: results outside Sphinx."""

import base64
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

import made_up
from sphinx_benchparity.sync.plots import Plots
from workspace import text_of

NUMBER = "<!-- parity: job new time speedup max -->{}<!-- /parity -->"
BEST = "4.0× (no interval, outputs not checked)"  # In the fixture `imported`.
CLAIM = "<!-- parity-claim: job new time 1.5x -->*much* faster{}<!-- /parity-claim -->"
SECTION = "<!-- benchmark-parity: job {} -->\n<!-- /benchmark-parity -->"
CELL = "<!-- parity-copy: figures.md :row: {} :column: {} -->{}<!-- /parity-copy -->"
FIGURES = (
    "| Figure | Ours |\n|---|---|\n| Cost, cold | 2 \\| 3 |\n| Cost, warm | **1 µs** |\n\nA note.\n"
)
HOSTILE = '<b>*a*|`b`</b> [c](d) $e$ &amp; <!-- /benchmark-parity --> "><script>f()</script>'


@pytest.fixture
def imported(project):
    project.write("benchmarks/t.csv", "n,old,new\n1,4,2\n2,8,2\n")
    variant = '{ file = "t.csv", by = ["n"] }'
    project.declare(old=variant, new=variant)
    project.write("figures.md", FIGURES)
    return project


def synced(project, text):
    (project / "README.md").write_bytes(text.encode())
    finished = project.run("sync")
    assert finished.status == 0, finished.err
    assert project.run("sync", "--check").status == 0
    return (project / "README.md").read_bytes().decode()


def rendered(text):
    return BeautifulSoup(MarkdownIt("commonmark").enable("table").render(text), "html.parser")


def files_of(project):
    paths = [project / "README.md", *project.folder.glob("README-plots/*")]
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def test_an_edit_fails_the_check_until_it_is_measured_and_synced(project):
    source = "from clock import spend\ndef old(t): return spend(4) or 1\n"
    source += "def new(t): return spend(2) or 1\n"
    project.code(source, "blocks = 2\nrounds = 1")
    project.refresh()
    text = synced(project, f"Up to {NUMBER.format('')}, {CLAIM.format('')}.\n{SECTION.format('')}")
    assert text.startswith(f"Up to {NUMBER.format('2.0×')}, {CLAIM.format('')}.\n")

    project.edit("benchmarks/bench.py", "spend(2)", "spend(4)")
    before, finished = files_of(project), project.run("sync", "--check")
    assert (finished.status, files_of(project)) == (1, before)
    assert "README.md:1: 'job' is stale on box: bench.py changed" in finished.err
    assert project.run("sync").status == 0
    assert NUMBER.format("2.0× ❌ [out of date]") in (project / "README.md").read_text()
    assert project.run("sync", "--check").status == 1  # The file is honest, but still stale.

    project.refresh()
    project.run("sync")
    unsupported = CLAIM.format(" ❌ [not supported by the measurements]")
    assert unsupported in (project / "README.md").read_text()
    assert "the claim '*much* faster' is not supported" in project.run("sync", "--check").err

    project.edit("benchmarks/bench.py", "new(t): return spend(4)", "new(t): return spend(1)")
    project.refresh()
    assert "README.md:1: this part is out of date" in project.run("sync", "--check").err
    project.run("sync")
    assert f"{NUMBER.format('4.0×')}, {CLAIM.format('')}." in (project / "README.md").read_text()
    before = files_of(project)
    assert [project.run("sync", *flag).status for flag in (["--check"], [])] == [0, 0]
    assert files_of(project) == before


def test_the_notes_after_a_claim_stay_text_and_are_written_only_once(project):
    project.declare()
    blocks = {"old": [[4, 4]] * 10, "new": [[1, 1]] * 10}
    made_up.store(project, made_up.record(project, made_up.TODAY, {}, blocks))
    project.write("benchmarks/t.csv", "block,old,new\n" + "".join(f"{n},4,1\n" for n in range(10)))
    old, new = '{ file = "t.csv" }', '{ file = "t.csv", label = "*New* (v2)" }'
    project.declare('machine = "<b>A100 (80 GB)"', name="job2", add=True, old=old, new=new)
    text = synced(project, "It is " + CLAIM.format("").replace("job", "job*"))
    assert text_of(rendered(text)) == (
        "It is much faster (outputs of *New* (v2) not checked) "
        "(on the machine box and <b>A100 (80 GB))"
    )
    assert synced(project, text) == text


def test_plots_are_kept_in_step_and_other_files_left_alone(imported):
    picture = rendered(synced(imported, SECTION.format(":show: plot :plot: line"))).picture
    light, dark = imported / picture.img["src"], imported / picture.source["srcset"]
    assert picture.source["media"] == "(prefers-color-scheme: dark)"
    assert picture.img["alt"].startswith("Line chart of time in job.")
    assert "background: #ffffff" in ElementTree.parse(light).getroot().get("style")
    assert "background: #0d1117" in ElementTree.parse(dark).getroot().get("style")

    assert " \n" not in light.read_text()
    light.write_bytes(light.read_bytes().replace(b"\n", b"\r\n"))  # As git may check it out.
    dark.write_text(dark.read_text().replace(">old<", ">edited<"))
    told = imported.run("sync", "--check").err
    assert (light.name in told, dark.name in told) == (False, True)
    imported.write("benchmarks/t.csv", "n,old,new\n1,8,4\n2,16,4\n")  # With the same ratios.
    assert light.name in imported.run("sync", "--check").err

    own = imported.write("README-plots/logo.svg", "<svg/>")
    synced(imported, SECTION.format(":show: table"))
    assert list(own.parent.iterdir()) == [own]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_only_the_marked_parts_change(imported, end):
    number, section = NUMBER.format("?"), SECTION.format(":show: table")
    code = (
        f"````md\n```\n{section}\n````\n\n~~~\n<!-- /parity -->\n~~~\n\n    {number}\n\n"
        f"- Item\n\n  ```\n  {number}\n  ```\n\n`{number}` and ``a ` <!-- parity: x -->`` \n"
        "\\<!-- parity: x --> <!-- parity with the paper -->\t\f\u2028\n\n"
    )
    top = f"\ufeff{section}\n\n{code}".replace("\n", end)
    text = synced(imported, f"{top}A lone ` and {number}")
    assert text.startswith(f"\ufeff<!-- benchmark-parity: job :show: table -->{end}{end}")
    assert text.endswith(f"-->\n\n{code}A lone ` and {NUMBER.format(BEST)}".replace("\n", end))
    assert not {"\r", "\n"} & set(text.replace(end, ""))
    assert len(rendered(text[1:]).select("tbody tr")) == 4


@pytest.mark.parametrize(("lead", "parent"), [("  ", "li"), ("> ", "blockquote")])
def test_a_part_stays_in_its_list_or_quotation(imported, lead, parent):
    section = SECTION.format("\n:show: table :caption: By size")
    text = synced(imported, "- Item\n\n" + "".join(lead + x for x in section.splitlines(True)))
    assert rendered(text).table.parent.name == parent
    assert rendered(text).strong.text == "By size"


def test_a_file_or_a_cell_is_copied(imported):
    whole = "<!-- parity-copy: figures.md -->{}<!-- /parity-copy -->"
    template = "It takes {}, or {}.\n\n{}\n"
    cells = [CELL.format("Cost, w", "Ours", "{}"), CELL.format("Cost, cold", "Ours", "{}")]
    template = template.format(*cells, whole)
    text = synced(imported, template.format("", "", ""))
    assert text == template.format("**1 µs**", "2 \\| 3", f"\n\n{FIGURES}\n")
    imported.edit("figures.md", "1 µs", "2 µs")
    assert imported.run("sync", "--check").status == 1


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("<!-- benchmark-parity: job -->\nMine", "is not closed. Add <!-- /benchmark-parity -->"),
        (f"<!-- benchmark-parity: job -->\nMine\n{SECTION}", "before the marker on line 5"),
        ("A <!-- parity: job date -->?<!-- /benchmark-parity -->", "Add <!-- /parity -->"),
        ("A <!-- parity job date -->?<!-- /parity -->", "closes nothing"),
        ("A <!-- parity: job date ?<!-- /parity -->", "does not end"),
        ("A <!-- parity: job date", "does not end"),
        ("<!-- benchmark_parity: job -->", "Did you mean 'benchmark-parity'?"),
        ("A " + NUMBER.format("\n\nMine\n\nB "), "Close it in the same paragraph"),
        ("A " + SECTION.format(""), "a line of its own"),
        (SECTION.format(":metric: time"), "Did you mean 'metrics'?"),
        (SECTION.format(":show: table :show: plot"), "given twice"),
        (SECTION.format(":class: wide"), "works only in Sphinx"),
        (SECTION.format("").replace("job", ""), "name a benchmark"),
        ("A " + NUMBER.replace("job", "jbo"), "Did you mean 'job'?"),
        (
            "A <!-- parity-claim: job new time 2x --><!-- /parity-claim -->",
            "like <!-- parity-claim: ",
        ),
        ("A " + CELL.format("Cost", "Ours", ""), "figures.md has 2 rows that begin 'Cost'"),
        ("A " + CELL.format("Cost, wram", "Ours", ""), "Did you mean 'Cost, warm'?"),
        ("A " + CELL.format("Cost, warm", "ours", ""), "Did you mean 'Ours'?"),
        ("A " + CELL.format("Cost, warm", "", ""), "both :row: and :column:"),
        ("<!-- parity-copy: none.md --><!-- /parity-copy -->", "none.md: cannot be read"),
        ("<!-- parity-copy: bad.md --><!-- /parity-copy -->", "has markers of its own"),
    ],
    ids=lambda value: value[:24],
)
def test_a_broken_marker_is_named_and_nothing_is_written(imported, text, told):
    sound = imported.write("README.md", SECTION.format(""))
    broken = imported.write("bad.md", f"A {NUMBER.format('')}\n\n{text}")
    before = sound.read_bytes(), broken.read_bytes()
    finished = imported.run("sync", "README.md", "bad.md")
    assert (finished.status, finished.err[:17]) == (2, "error: bad.md:3: ")
    assert told in finished.err
    assert (sound.read_bytes(), broken.read_bytes()) == before
    assert not (imported / "README-plots").exists()


def test_a_file_keeps_its_link_and_mode_and_another_encoding_is_refused(imported):
    assert "no README.md here" in imported.run("sync").err
    real = imported.write("docs/real.md", f"A {NUMBER.format('')}")
    real.chmod(0o640)
    (imported / "README.md").symlink_to(real)
    imported.run("sync")
    assert (real.read_text(), real.stat().st_mode & 0o777) == (f"A {NUMBER.format(BEST)}", 0o640)
    real.write_text("Text", encoding="utf-16")
    assert "Save it as UTF-8" in imported.run("sync").err
    assert "found no marker" in imported.run("sync", "figures.md").err


def test_another_format_is_refused_and_a_file_with_no_marker_fails_the_check(imported):
    text = f"A {NUMBER.format('')}"
    other = imported.write("NEWS.rst", text)
    for flags in ([], ["--check"]):
        finished = imported.run("sync", *flags, "NEWS.rst")
        assert (finished.status, other.read_text()) == (2, text)
        assert "NEWS.rst: is not named as Markdown" in finished.err
    imported.write("marked.md.in", text)
    imported.write("bare.md", f"```\n{text}\n```")
    assert imported.run("sync", "marked.md.in", "bare.md").status == 0
    assert imported.run("sync", "--check", "marked.md.in").status == 0
    finished = imported.run("sync", "--check", "marked.md.in", "bare.md")
    assert finished.status == 1
    assert "error: bare.md: found no marker" in finished.err


def test_users_text_stays_text_in_the_readme_its_plots_and_the_html_file(project):
    quoted = HOSTILE.replace('"', '""')
    project.write("benchmarks/t.csv", f'n,old,new\n"{quoted}",4,2\nb,8,2\n')
    project.declare(
        f"title = '{HOSTILE}'\nmachine = '{HOSTILE}'\nsource = '{HOSTILE}'",
        old='{ file = "t.csv", by = ["n"], label = "<i>$x$ \\u001b&</i>" }',
        new=f"{{ file = 't.csv', by = ['n'], label = '{HOSTILE}' }}",
    )
    machine = "<!-- parity: job machine --><!-- /parity -->"
    readme = rendered(
        synced(project, f"On {machine}\n\n{machine}\n\n{SECTION.format(':plot: bar')}")
    )
    assert text_of(readme).startswith(f"On {HOSTILE} {HOSTILE} ")
    assert "README.md:3: a line that begins with a marker" in project.run("sync").err
    printed = project.run("show", "--format", "html", "--plot", "bar").out
    assert printed.isascii()
    html = BeautifulSoup(printed, "html.parser")
    assert html.title.text == html.h1.text == HOSTILE
    for page in (readme, html):
        assert not page.select("script, b, i, em, a:not([download])")
        assert HOSTILE in [cell.text for cell in page.select("td")]
        assert HOSTILE in page.summary.text
    assert HOSTILE in readme.img["alt"]
    assert HOSTILE in html.svg["aria-label"]
    for drawing in (
        ElementTree.parse(project / readme.img["src"]).getroot().itertext(),
        html.svg.strings,
    ):
        assert "<i>$x$ &</i>" in [" ".join(text.split()) for text in drawing]


def test_the_html_file_needs_no_other(imported):
    html = BeautifulSoup(imported.run("show", "--format", "html").out, "html.parser")
    assert not html.select("link, script, img, [src]")
    assert "4.00×" in text_of(html.table)
    assert html.svg["aria-label"].startswith("Box plot")
    kind, _, samples = html.a["href"].partition(",")
    assert (kind, len(base64.b64decode(samples).splitlines())) == ("data:text/csv;base64", 5)
    assert "Add --format html" in imported.run("show", "--plot", "line").err
    assert "Did you mean 'line'" in imported.run("show", "--format=html", "--plot=lines").err


def test_the_plain_dialect_builds_in_myst_with_its_plot(imported):
    text = synced(imported, "# Demo\n\n" + SECTION.format(":dialect: plain :plot: bar"))
    assert not [each for each in ("[!", "<details", "<picture", "<sub", "###") if each in text]
    imported.page("")
    (imported / "docs/index.rst").unlink()
    imported.write("docs/index.md", "```{include} ../README.md\n:relative-images:\n```\n")
    page = imported.built()
    assert (imported / "out/html" / page.select_one("section img")["src"]).is_file()
    assert text_of(page.select_one("section li")).startswith("Caveat: This data is imported")


@pytest.mark.parametrize("dialect", ["plain", "github"])
def test_a_base_url_goes_before_each_plot(imported, dialect):
    options = f":dialect: {dialect} :base-url: https://example.org/a(b) :plot: bar"
    image = rendered(synced(imported, SECTION.format(options))).img["src"]
    assert image == "https://example.org/a%28b%29/README-plots/job-1-light.svg"


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (SECTION.format(":dialect: plane"), "Did you mean 'plain'?"),
        (SECTION.format(":base-url: docs/"), "needs the address of this file's folder"),
        ("<details>\n    " + SECTION.format("").replace("\n", "\n    "), "Remove the indentation"),
    ],
)
def test_what_could_not_be_read_again_is_never_written(imported, text, told):
    imported.write("README.md", text)
    finished = imported.run("sync")
    assert (finished.status, (imported / "README.md").read_text()) == (2, text)
    assert told in finished.err


def test_an_edit_that_is_saved_while_plots_are_drawn_survives(project, imported, monkeypatch):
    readme = project.write(
        "README.md", "<!-- benchmark-parity: job -->\n<!-- /benchmark-parity -->\n"
    )
    saved = readme.read_text() + "A new paragraph.\n"
    draw = Plots.draw
    with monkeypatch.context() as patch:
        patch.setattr(Plots, "draw", lambda *given: readme.write_text(saved) and draw(*given))
        finished = project.run("sync")
    assert (finished.status, readme.read_text()) == (2, saved)
    assert "was saved while sync ran" in finished.err
    assert project.run("sync").status == 0
    assert readme.read_text().endswith("-->\nA new paragraph.\n")
