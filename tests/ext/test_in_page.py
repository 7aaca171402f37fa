"""A benchmark that is written in its page: what builds, commands and docs hosts do with it."""

import re
import shutil
from functools import cache

import pytest

from sphinx_benchparity.declaration import loading, page_code
from workspace import REPOSITORY, Workspace, text_of

COPY = "benchmarks/results/in-page/job_in_page.py"
# On the page, the directive is on line 4.
BLOCK = """\
.. benchmark-parity:: job
   :keys: blocks = 2, rounds = 1, passes = []

   from clock import spend

   def old(trial):
       '''The old way'''
       spend(1)  # A comment.
       return 1

   def new(trial):
       spend(2)
       return 1
"""


@pytest.fixture
def site(project):
    project.page(BLOCK)
    return project


@cache
def built_without_measuring(base):
    site = Workspace(base / "shared-copied")
    site.page(BLOCK.replace("passes = []", 'passes = [], machines = ["gpu"]'))
    assert "'job' is missing on gpu" in site.build(builder="text", mode="auto").err
    assert site.records() == []
    return site.folder


@pytest.fixture
def copied(project, tmp_path_factory):
    """A site whose build has written the copy, on a machine that may not measure."""
    original, outputs = built_without_measuring(tmp_path_factory.getbasetemp()), ("out", "doctrees")
    shutil.copytree(
        original, project.folder, ignore=shutil.ignore_patterns(*outputs), dirs_exist_ok=True
    )
    return project


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def rst_blocks(name):
    return re.findall(r"```rst\n(.*?)```", (REPOSITORY / name).read_text(encoding="utf-8"), re.S)


def test_the_readmes_block_runs_as_it_stands_and_is_the_one_that_our_site_measures(project):
    block = rst_blocks("README.md")[0]
    shutil.rmtree(project / "benchmarks")
    project.page(block)
    page = project.built(mode=None)
    ours = page_code.read_all(REPOSITORY / "benchmarks/results")["letters"]
    assert page.select_one(".benchparity > :first-child pre").get_text().strip() == ours.code
    assert "faster" in text_of(page) or "less time" in text_of(page)
    assert page.select(".benchparity-table")
    assert page.select(".benchparity-plot")
    assert block == rst_blocks("docs/tutorial.md")[0]


def test_functions_become_variants_and_the_declaration_supplies_defaults(project):
    project.declare("params.size = 3", name="parent")
    project.page("""
        .. benchmark-parity:: job
           :keys: machines = ["gpu"], sweep.n = [1, 2],
              variants.awaited.label = "From keys"

           def _helper(): pass
           def setup(n): pass
           def whole(trial):
               '''First line

               More.'''
           async def awaited(x): pass
           def with_more(trial, x): pass
           class Other:
               def method(self): pass

        .. benchmark-parity:: child
           :keys: machines = ["gpu"], extends = "parent"

           def third(trial): pass
    """)
    assert "usage" not in project.build(builder="text", mode="auto").err
    benchmarks = loading.load(project / "benchmarks/benchparity.toml").benchmarks
    job, child = benchmarks["job"], benchmarks["child"]
    assert [(variant.name, variant.kind, variant.label) for variant in job.variants] == [
        ("whole", "call", "First line"),
        ("awaited", "function", "From keys"),
        ("with_more", "function", "with_more"),
    ]
    assert (job.setup.rpartition(":")[2], job.rounds, job.sweep) == ("setup", 2, {"n": [1, 2]})
    assert [variant.name for variant in child.variants] == ["old", "new", "third"]
    assert child.params == {"size": 3}


def test_only_an_edit_to_code_or_to_what_it_imports_measures_again(site):
    site.write(".gitignore", "results/")  # That must not hide the copy from a record.
    site.declare(name="other")
    site.commit()
    site.built(builder="text", mode="auto")
    written = (site / COPY).stat().st_mtime_ns
    site.built(builder="text", mode="auto")
    assert (site / COPY).stat().st_mtime_ns == written
    site.edit("docs/index.rst", "=====\n", "=====\n\nSome prose.\n")
    site.edit("docs/index.rst", "A comment", "Another comment")
    site.edit("docs/index.rst", "The old way", "The first way")
    site.edit("docs/index.rst", "   :keys:", "   :show: table, source\n   :keys:")
    assert site.run("check", "job").status == 0
    for mode in ("cache", "auto"):
        assert "The first way" in text_of(site.built(mode=mode).select_one(".benchparity-table"))
    assert len(site.records()) == 1
    site.edit("docs/index.rst", "spend(2)", "spend(3)")
    site.built(builder="text", mode="auto")
    assert site.row(benchmark="job")["ratio"] == pytest.approx(3)
    site.edit("benchmarks/clock.py", "now = 0.0", "now = 1.0")
    assert "clock.py changed" in site.build(builder="text").err


def test_a_runner_measures_it_and_a_docs_host_shows_it_without_running_or_writing(
    copied, monkeypatch
):
    copied.refresh("--machine", "gpu")
    assert copied.run("check").status == 0
    monkeypatch.setenv("READTHEDOCS", "True")
    before = files_in(copied / "benchmarks")
    assert copied.built(mode=None).select(".benchparity-table")
    page = (copied / "docs/index.rst").read_text()
    for old, new in (("spend(2)", "open('ran', 'w')"), ("rounds = 1", "rounds = 1, title = 'T'")):
        copied.write("docs/index.rst", page.replace(old, new))
        printed = copied.build(mode=None).err
        assert re.search(r"index.rst:4: .*'job' is stale.*Build the docs", printed)
        assert "Out of date" in text_of(copied.html())
        assert files_in(copied / "benchmarks") == before


def test_commands_refuse_code_that_its_page_no_longer_shows(copied):
    copied.refresh("--machine", "gpu")
    copied.commit()
    copied.edit("docs/index.rst", "spend(2)", "spend(3)")
    refresh = ["cache", "refresh", "--machine", "gpu"]
    for command in (["check"], refresh, ["run", "job"], ["compare", "HEAD"]):
        finished = copied.run(*command)
        assert finished.status, command
        assert "Build the docs" in " ".join((finished.out + finished.err).split()), command
    assert len(copied.records()) == 1


def test_compare_times_the_old_code_against_the_new(site):
    site.built(builder="text", mode="auto")
    site.commit()
    site.edit("docs/index.rst", "spend(2)", "spend(4)")
    site.built(builder="text", mode="auto")
    finished = site.run("compare", "HEAD", "--variant", "new", "--metrics", "time", "--format=json")
    assert finished.status == 1, finished.err
    assert re.search(r'"ratio": (2\.0|1\.9999)', finished.out)


def test_roles_and_other_directives_name_it_and_show_decides_on_the_code(site):
    others = """
.. benchmark-parity:: job
   :show: source
   :class: elsewhere

It is :parity:`job new time ratio`.
"""
    own_options = {"table": "table", "both": "table, source", "code": "source"}
    blocks = (
        BLOCK.replace("   :keys:", f"   :show: {show}\n   :class: {name}\n   :keys:")
        for name, show in own_options.items()
    )
    site.page("\n".join([*blocks, others]))
    page = site.built(mode="auto")
    assert [len(page.select(f".{name} pre")) for name in own_options] == [0, 1, 1]
    assert [len(page.select(f".{name} table")) for name in own_options] == [1, 1, 0]
    assert "def new(trial):" in text_of(page.select_one(".elsewhere"))
    assert re.search(r"It is 2\.0*×", text_of(page))
    assert len(site.records()) == 1


def test_each_mistake_names_its_line_and_spares_the_other_benchmarks(project):
    project.declare("blocks = 2", name="declared")
    project.refresh()
    code = "\n\n   def one(): pass"
    mistakes = [  # The directive, how far below it the message points, and the message.
        ("syntax\n\n   def one():\n       x = = 1", 3, "is not valid Python"),
        (f"key\n   :keys: swep.n = [1]{code}", 0, "Did you mean 'sweep'?"),
        (f"toml\n   :keys: threads: 1{code}", 0, "is not valid TOML"),
        ("empty\n\n   x = 1", 0, "defines no function"),
        (f"twice{code}{code}", 0, "defines 'one' again in line"),
        (f"two words{code}", 0, "is not a name"),
        (f"Declared{code}", 0, "also declared in benchmarks/benchparity.toml"),
        (f"same{code}", 0, "give this name to different code"),
        ("same\n\n   def two(): pass", 0, "give this name to different code"),
        ("declared\n   :keys: threads = 1", 0, "is for a directive that holds code"),
        ("declared\n\n   :show: table", 0, "with no empty line"),
    ]
    directives = [*(text for text, _, _ in mistakes), "declared\n   :show: table"]
    project.page("\n\n".join(f".. benchmark-parity:: {text}" for text in directives))
    lines = (project / "docs/index.rst").read_text().splitlines()
    starts = [number for number, line in enumerate(lines, 1) if line.startswith("..")]
    warnings = [line for line in project.build(mode="auto").err.splitlines() if "WARNING" in line]
    for warning, start, (_, below, message) in zip(warnings, starts[:-1], mistakes, strict=True):
        assert message in warning
        assert f"index.rst:{start}: WARNING" in warning
        assert f"docs/index.rst:{start + below}:" in warning
    assert len(project.html().select(".benchparity-table")) == 1
    assert not (project / "benchmarks/results/in-page").exists()


def test_a_refresh_names_the_page_in_a_traceback(copied):
    copied.edit("docs/index.rst", "spend(2)", "1 / 0")
    copied.build(builder="text", mode="auto")
    printed = copied.refresh("--machine", "gpu", status=1)
    assert 'File "docs/index.rst", line 15, in new' in printed
    assert "division by zero (index.rst:15)" in printed


def test_a_deleted_block_is_not_measured_and_prune_removes_what_it_left(copied):
    copied.refresh("--machine", "gpu")
    copied.page("Nothing is left.")
    assert "Build the docs" in copied.refresh("--force", "--machine", "gpu", status=1)
    copied.built(builder="text", mode="auto")
    assert "declares no benchmark" in copied.refresh("--force", "--machine", "gpu", status=2)
    assert copied.run("cache", "prune", "--dry-run").status == 0
    assert len(copied.records()) == 1
    assert "Deleted 1 record" in copied.run("cache", "prune").err
    assert files_in(copied / "benchmarks/results") == {}


def test_a_block_that_this_build_leaves_out_is_kept(copied):
    before = files_in(copied / "benchmarks/results")
    copied.write("docs/other.rst", "Other\n=====")
    copied.built(
        "-D", "exclude_patterns=index.rst", "-D", "root_doc=other", mode="auto", builder="text"
    )
    assert files_in(copied / "benchmarks/results") == before


def test_a_block_may_move_to_the_declaration(copied):
    copied.declare()
    copied.page()
    assert "remove the directive's code, and build" in copied.run("check").err
    copied.built(builder="text", mode="auto")
    assert copied.run("cache", "prune").status == 0
    assert (len(copied.records()), (copied / COPY).exists()) == (1, False)


def test_what_a_person_wrote_is_never_overwritten_or_pruned(copied):
    copied.edit(COPY, "A comment", "My own comment")
    mine = (copied / COPY).read_text()
    copied.edit("docs/index.rst", "spend(2)", "spend(3)")
    assert "was edited by hand" in copied.build(builder="text", mode="auto").err
    assert (copied / COPY).read_text() == mine
    copied.page("Nothing is left.")
    copied.built(builder="text", mode="auto")
    assert copied.run("cache", "prune").status == 0
    assert "My own comment" in (copied / COPY).read_text()
    copied.write(COPY, "def mine(): pass")
    copied.page(BLOCK)
    assert "no build wrote this" in copied.build(builder="text", mode="auto").err
    assert (copied / COPY).read_text() == "def mine(): pass"
    assert copied.records() == []


def test_with_no_declaration_a_file_that_git_ignores_is_not_needed_on_the_docs_host(site):
    site.edit("docs/index.rst", "spend(2)", "spend(len(open('data.txt').read()))")
    site.write("benchmarks/data.txt", "12")
    site.write(".gitignore", "data.txt")
    site.commit()
    site.built(builder="text", mode="auto")
    (site / "benchmarks/data.txt").unlink()
    assert site.built().select(".benchparity-table")


def test_records_may_lie_outside_the_declarations_folder(site):
    site.write("benchmarks/benchparity.toml", 'results = "../v1.0 [data]"')
    site.built(builder="text", mode="auto")
    assert (site / "v1.0 [data]/in-page/job_in_page.py").exists()
    assert site.row()["ratio"] == pytest.approx(2)
