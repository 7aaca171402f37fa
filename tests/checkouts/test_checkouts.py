"""Each side of `compare` has a real checkout, with its own build and its own caches."""

import json
import os
import random
import shutil
import subprocess
import sys

import pytest

from sphinx_benchparity.checkouts import contents, kept
from sphinx_benchparity.compare.causes import edit_between
from workspace import CLOCK, Workspace

LIBRARY = """
import ctypes, json, pathlib
from clock import spend
from inner import FACTOR

HERE = pathlib.Path(__file__).parent
STEPS, PLANNED, MEBIBYTES = {steps}, {planned}, {mebibytes}

def planned():
    if not (cache := HERE / ".cache").exists():
        cache.write_text(str(PLANNED))
    return float(cache.read_text())

def work(size):
    compiled = ctypes.CDLL(str(HERE / "fast.so")).cost()
    tuned = json.loads((HERE / "tuning.json").read_text())
    held = b"x" * (MEBIBYTES << 20)
    spend(size * STEPS * compiled * tuned * planned() * FACTOR / 1000)
"""
TEST = """
import pytest, lib
{mark}
def test_work(benchmark):
    benchmark(lib.work, {size})
"""
DECLARATION = """
[compare]
build = ["sh", "-c", "echo >> {log}; cc -shared -o lib/fast.so fast.c"]

[benchmarks.job]
blocks = 2
rounds = 1
variants.test.test = "test_speed.py::test_work"
variants.call.call = "speed:run"
"""
TEST_ONLY, CALL_ONLY = ("--variant", "test"), ("--variant", "call")  # A call needs no pytest.
USUAL = {"steps": 1, "planned": 1, "mebibytes": 4, "compiled": 1, "tuned": 1, "factor": 1}
PLANTED = {
    "Python": {"steps": 3},
    "C": {"compiled": 3},
    "data": {"tuned": 3},
    "a cache": {"planned": 3},
    "a submodule": {"factor": 3},
    "the benchmark itself": {"steps": 3, "size": 2},
    "memory": {"mebibytes": 12},
    "a skip": {"steps": 3, "mark": "@pytest.mark.skip"},
}
HARMLESS = {  # What is added to each file.
    "lib/__init__.py": "UNUSED = 1",
    "fast.c": "int unused;",
    "lib/tuning.json": " ",
    "inner/__init__.py": "UNUSED = 1",
    "test_speed.py": "def test_other(): pass",
    "README.md": "Notes",
}


def write(project, **values):
    values = USUAL | {"size": 9, "mark": ""} | values
    project.write("lib/__init__.py", LIBRARY.format(**values))
    project.write("lib/tuning.json", str(values["tuned"]))
    project.write("fast.c", f"int cost(void) {{ return {values['compiled']}; }}\n")
    project.write("inner/__init__.py", f"FACTOR = {values['factor']}\n")
    project.write("test_speed.py", TEST.format(**values))


@pytest.fixture
def repository(project):
    shutil.rmtree(project / "benchmarks")
    project.write("clock.py", CLOCK)
    project.write("speed.py", "import lib\ndef run(trial): lib.work(9)")
    project.write(".gitignore", "__pycache__\n.cache\n*.so\n/data\n")
    project.write("benchparity.toml", DECLARATION.format(log=project.folder.parent / "builds"))
    write(project)
    project.git("-C", "inner", "init", "--quiet")
    project.git("-C", "inner", "add", ".")
    project.git("-C", "inner", "commit", "--quiet", "--message", "Inner")
    project.commit()
    project.git("tag", "base")
    return project


def compared(project, *arguments):
    finished = project.run("compare", "base", "--format", "json", *arguments)
    assert finished.out, finished.err
    return json.loads(finished.out) | {"status": finished.status}


def builds(project):
    return len((project.folder.parent / "builds").read_text())


def make_harmless_changes(project, names):
    for name in names:
        with (project / name).open("a") as file:
            print(HARMLESS[name], file=file)


def test_a_planted_slowdown_never_passes_and_a_harmless_change_never_fails(repository):
    repository.write("lib/.cache", "1")  # As a run before the change has left it.
    make_harmless_changes(repository, HARMLESS)
    assert compared(repository)["outcome"] == "passed"
    for kind, planted in PLANTED.items():  # Each gets the checkouts that the last run has left.
        draw = random.Random(kind)
        write(repository, **planted)
        make_harmless_changes(repository, draw.sample(sorted(HARMLESS), draw.randint(1, 3)))
        if draw.random() < 0.5:
            repository.git("add", "--all")
            repository.git("commit", "--quiet", "--allow-empty", "--message", kind)
        is_for_pytest = kind in ("C", "data", "memory", "the benchmark itself", "a skip")
        outcome = compared(repository, *(TEST_ONLY if is_for_pytest else CALL_ONLY))["outcome"]
        assert outcome == ("could not check" if kind == "a skip" else "failed"), kind
        assert not (repository / "lib/fast.so").exists()


def test_each_state_of_the_sources_is_built_once_and_prune_deletes_all(repository):
    repository.write("README.md", "Notes")
    assert [row["standing"] for row in compared(repository, *CALL_ONLY)["rows"]] == ["unchanged"]
    assert builds(repository) == 1
    write(repository, compiled=2)
    assert [compared(repository, *CALL_ONLY)["status"] for _ in range(2)] == [1, 1]
    assert builds(repository) == 2
    assert "of checkouts and builds" in repository.run("cache", "prune").err
    assert list(kept.home().glob("*/*")) == []


def test_what_was_used_longest_ago_goes_when_the_limit_is_reached(tmp_path, monkeypatch):
    monkeypatch.setattr(kept, "MOST_BYTES", 2500)
    names = "newest", "middle", "oldest"
    with kept.claimed(tmp_path) as claim:
        for name in names:
            (claim.entry(name) / "content").write_bytes(bytes(1000))
    for age, name in enumerate(names):
        os.utime(claim.folder / name, (0, 1000 - age))
    with kept.claimed(tmp_path):
        pass
    assert sorted(each.name for each in claim.folder.iterdir()) == ["middle", "newest"]


def test_a_failed_build_shows_the_end_of_its_log(repository):
    repository.write("fast.c", "int cost(void) { return undeclared; }")
    finished = repository.run("compare", "base")
    assert finished.status == 2
    assert finished.out.startswith("Could not check against base. The build of the working tree")
    assert "fast.c:1:25: error" in finished.out


def test_with_no_way_to_build_one_library_serves_both_until_its_source_changes(repository):
    subprocess.run(
        ["cc", "-shared", "-o", "lib/fast.so", "fast.c"], cwd=repository.folder, check=True
    )
    repository.write("benchparity.toml", DECLARATION.partition("\n\n")[2])
    write(repository, steps=3)
    assert compared(repository, *CALL_ONLY)["rows"][0]["ratio"] == pytest.approx(3)
    write(repository, compiled=3)
    found = compared(repository, *CALL_ONLY)
    assert found["status"] == 2
    assert "it needs lib/fast.so, which git does not track. Say how" in found["rows"][0]["reason"]


def test_untracked_data_needs_the_share_line_that_the_report_gives(project):
    readers = {
        "opens": "open('data/a.txt').read()",
        "lists": "os.listdir('data')",
        "globs": "glob.glob('data/*')",
        "in_c": "assert ctypes.CDLL(None).open(b'data/a.txt', 0) > 0",
    }
    for name, reads in readers.items():
        source = f"import clock, ctypes, glob, os\ndef run(trial): clock.spend(1); {reads}"
        project.write(f"benchmarks/{name}.py", source)
    project.write("benchmarks/data/a.txt", "a")
    project.write(".gitignore", "data")
    project.declare("blocks = 2\nrounds = 1", **{name: f"{name}:run" for name in readers})
    project.commit()
    project.git("tag", "base")
    found = compared(project)
    assert found["status"] == 2
    advised = ['Add share = ["data/"] under [compare]' in row["reason"] for row in found["rows"]]
    assert advised == [True] * len(readers)
    share = '[compare]\nshare = ["data/"]\n[defaults]'
    project.edit("benchmarks/benchparity.toml", "[defaults]", share)
    assert compared(project)["outcome"] == "passed"


def test_both_sides_run_the_working_trees_test_and_the_verdict_says_so(repository):
    write(repository, size=27)
    assert repository.run("compare", "base", *TEST_ONLY).out.startswith(
        "Passed against base. 1 row is unchanged. "
        "Both sides ran the working tree's test_speed.py, which changed."
    )


def test_a_test_that_cannot_run_on_the_old_code_puts_the_row_in_doubt(repository):
    write(repository, steps=3, size=3)
    for name in ("lib/__init__.py", "test_speed.py"):
        repository.write(
            name,
            (repository / name).read_text().replace(".work", ".job").replace("def work", "def job"),
        )
    told = repository.run("compare", "base", *TEST_ONLY).out
    assert told.startswith("Not fully checked against base.")
    assert "The benchmark itself changed, in test_speed.py." in told.partition("\n")[0]


def test_it_works_from_a_hook_in_a_linked_worktree_of_a_shallow_clone(project, tmp_path):
    project.declare("blocks = 2\nrounds = 1", old="work:run")
    project.commit()
    project.write("README.md", "")
    project.commit()
    project.git("clone", "--quiet", "--depth=1", project.folder.as_uri(), tmp_path / "clone")
    project.git("-C", tmp_path / "clone", "worktree", "add", "--quiet", tmp_path / "linked")
    linked = Workspace(tmp_path / "linked")
    hook = linked.write("../clone/.git/hooks/pre-commit", "#!/bin/sh\n")
    hook.write_text(
        f"#!/bin/sh\ncd benchmarks && {sys.executable} -B -m sphinx_benchparity compare HEAD"
    )
    hook.chmod(0o755)
    linked.edit("benchmarks/work.py", "spend(trial", "spend(3 * trial")
    with pytest.raises(subprocess.CalledProcessError):
        linked.git("commit", "--all", "--message", "Slower")
    assert linked.git("status", "--porcelain") == "M benchmarks/work.py"
    linked.edit("benchmarks/work.py", "3 * ", "1 * ")
    linked.git("commit", "--all", "--message", "As before")


def test_pip_builds_a_package_that_an_editable_finder_maps(project, tmp_path):
    project.write("mapped/__init__.py", "COST = 1")
    project.write("backend.py", BACKEND)
    project.write("pyproject.toml", BUILD_SYSTEM)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "finder.py").write_text(FINDER.format(file=project / "mapped/__init__.py"))
    (packages / "finder.pth").write_text("import finder")
    project.write("benchmarks/b.py", "import clock, mine\ndef run(trial): clock.spend(mine.COST)")
    project.declare("blocks = 2\nrounds = 1", only="b:run")
    project.commit()
    project.git("tag", "base")
    project.write("mapped/__init__.py", "COST = 4")
    found = compared(project, "--python", str(tmp_path / "env/bin/python"))
    assert found["rows"][0]["ratio"] == pytest.approx(4)


COSTLY = "import clock\ndef work(): clock.spend({})\n"


@pytest.fixture
def calling(project):
    """A project whose benchmark calls mine.work()."""
    project.write("benchmarks/b.py", "import mine\ndef run(trial): mine.work()")
    project.declare("blocks = 2\nrounds = 3", only="b:run")
    return project


def after(project, change):
    project.commit()
    project.git("tag", "base")
    change()
    return compared(project)


@pytest.mark.parametrize("folder", ["packages/core/src/mine", "other/name"])
@pytest.mark.parametrize("copy", ["site-packages", "clone"])
def test_a_copy_of_the_package_elsewhere_hides_no_change(
    calling, tmp_path, monkeypatch, folder, copy
):
    calling.write("packages/core/pyproject.toml", '[project]\nname = "mine"')
    calling.write(f"{folder}/__init__.py", COSTLY.format(1))
    finder = FINDER.replace("insert(0, ", "append(")
    if copy == "clone":  # At a third commit.
        (tmp_path / "clone/.git").mkdir(parents=True)
        file = calling.write(f"../clone/{folder}/__init__.py", COSTLY.format(2))
    else:
        file = calling.write("../site-packages/kept/__init__.py", COSTLY.format(1))
    calling.write("../start/sitecustomize.py", finder.format(file=file.resolve()))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "start"))
    found = after(calling, lambda: calling.write(f"{folder}/__init__.py", COSTLY.format(4)))
    if folder == "other/name":  # Nothing says what that is to be imported as.
        assert found["status"] == 2
        assert "it loads another copy of other/name/__init__.py" in found["rows"][0]["reason"]
    else:
        assert found["rows"][0]["ratio"] == pytest.approx(4)


def test_code_that_is_built_from_a_document_is_built_again(calling):
    calling.write("docs/spec.md", COSTLY.format(1))
    with (calling / "benchmarks/benchparity.toml").open("a") as file:
        file.write('[compare]\nbuild = ["cp", "docs/spec.md", "mine.py"]')
    found = after(calling, lambda: calling.write("docs/spec.md", COSTLY.format(4)))
    assert found["rows"][0]["ratio"] == pytest.approx(4)


def test_debug_information_is_no_change(repository):
    repository.edit("benchparity.toml", "cc -shared", "cc -g -shared")
    repository.commit()
    repository.git("tag", "--force", "base")
    repository.write("docs/index.rst", "New.")
    assert [row["standing"] for row in compared(repository, *CALL_ONLY)["rows"]] == ["unchanged"]
    write(repository, compiled=2)
    assert compared(repository, *CALL_ONLY)["rows"][0]["ratio"] == pytest.approx(2)


def test_neither_the_folder_of_a_build_nor_the_projects_version_is_a_change(calling):
    calling.write("backend.py", VERSIONED_BACKEND)
    calling.write("pyproject.toml", BUILD_SYSTEM + "\n# ext_modules")
    source = """
        import importlib.metadata
        from . import _version
        from .made import work
        __version__ = importlib.metadata.version("mine")
    """
    calling.write("mine/__init__.py", source)
    calling.write("recipe.txt", COSTLY.format(1))
    calling.write("docs/index.rst", "Old.")
    calling.commit()
    calling.git("tag", "base")
    calling.write("docs/index.rst", "New.")
    calling.commit()
    assert [row["standing"] for row in compared(calling)["rows"]] == ["unchanged"]
    calling.write("recipe.txt", COSTLY.format(4))
    report = " ".join(calling.run("compare", "base").out.split())
    assert "It uses docs/index.rst, recipe.txt, which changed." in report
    assert ".post" not in report


def test_a_module_that_only_later_trials_import_is_not_unchanged(calling):
    calling.write("later.py", COSTLY.format(1))
    calling.write(
        "mine.py",
        """
        import clock, itertools
        calls = itertools.count()
        def work(): __import__("later").work() if next(calls) >= 2 else clock.spend(1)
        """,
    )
    assert after(calling, lambda: calling.write("later.py", COSTLY.format(4)))["status"] == 1


def test_an_absolute_link_into_the_repository_leads_to_each_sides_own_file(calling):
    (calling / "mine.py").symlink_to(calling.write("real.py", COSTLY.format(1)))
    found = after(calling, lambda: calling.write("real.py", COSTLY.format(4)))
    assert found["rows"][0]["ratio"] == pytest.approx(4)


def test_a_file_that_is_only_asked_for_counts_when_it_goes(calling):
    cost = "1 if __import__('os').path.exists(__path__[0] + '/FAST') else 4"
    calling.write("mine/__init__.py", COSTLY.format(cost))
    found = after(calling, calling.write("mine/FAST", "").unlink)
    assert found["rows"][0]["ratio"] == pytest.approx(4)


def test_the_leak_pass_is_judged_with_no_budget(calling):
    calling.edit("benchmarks/benchparity.toml", "passes = []", 'passes = ["leak"]')
    calling.write("mine.py", COSTLY.format(1))
    leaking = "import clock\nkept = []\ndef work(): clock.spend(1); kept.append(b'x' * 2**21)"
    found = after(calling, lambda: calling.write("mine.py", leaking))
    assert [row["metric"] for row in found["rows"] if row["standing"] == "over"] == ["host_leak"]


BACKEND = """
import zipfile

ABOUT = "Metadata-Version: 2.1\\nName: mine\\nVersion: 1"

def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/mine-1-py3-none-any.whl", "w") as wheel:
        wheel.write("mapped/__init__.py", "mine/__init__.py")
        wheel.writestr("mine-1.dist-info/METADATA", ABOUT)
        wheel.writestr("mine-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("mine-1.dist-info/RECORD", "")
    return "mine-1-py3-none-any.whl"
"""
BUILD_SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
VERSIONED_BACKEND = """
import os, subprocess, zipfile

def build_wheel(folder, *_, **__):
    version = "1.post" + subprocess.getoutput("git rev-list --count HEAD")
    name, info = f"mine-{version}-py3-none-any.whl", f"mine-{version}.dist-info"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.writestr("mine/made.py", f"BUILT_IN = {os.getcwd()!r}\\n{open('recipe.txt').read()}")
        wheel.writestr("mine/_version.py", f"version = {version!r}")
        about = f"Metadata-Version: 2.1\\nName: mine\\nVersion: {version}"
        wheel.writestr(f"{info}/METADATA", about)
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr(f"{info}/RECORD", "")
    return name
"""
FINDER = """
import importlib.util, sys

class EditableFinder:
    @staticmethod
    def find_spec(name, *_):
        if name == "mine":
            return importlib.util.spec_from_file_location(name, "{file}")

sys.meta_path.insert(0, EditableFinder)
"""


def test_an_lfs_file_comes_from_the_local_objects_or_stays_a_pointer(project):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 4\n"
    for name in "ab":
        project.write(f"{name}.bin", pointer.format(name * 64))
    project.commit()
    project.write(f".git/lfs/objects/aa/aa/{'a' * 64}", "here")
    with kept.claimed(project.folder) as claim:
        found = contents.of_commit(claim, project.git("rev-parse", "HEAD"))
    assert found["a.bin"].read_text() == "here"
    assert found["b.bin"].read_text() == pointer.format("b" * 64)


def test_an_edit_touches_its_own_function_and_those_that_use_its_constants(tmp_path):
    source = (
        "N = {}\ndef uses(): return N\ndef other(): pass\nclass A:\n  def {}(self): return {}\n"
    )
    (old := tmp_path / "old.py").write_text(source.format(1, "gone", 1))
    (new := tmp_path / "new.py").write_text("# A comment.\n" + source.format(2, "new", 1))
    assert edit_between(old, new) == ({"uses": 3, "A.new": 6}, {"A.gone"})
