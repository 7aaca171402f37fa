"""A run in a checkout changes none of the user's files, no other run's, and leaves no build."""

import hashlib
import json
import os
import random
import shutil
import signal
import subprocess
import sys

import pytest

from sphinx_benchparity.checkouts import copying, kept
from workspace import processes_in, wait_for

# Its first trial on each side checks that the files are whole, and then does the damage.
VANDAL = """
import json, os, pathlib, shutil, clock

ROOT = pathlib.Path(__file__).parents[1]
PLAN = json.loads(os.environ["PLAN"])

def write(path):
    before = path.stat()
    with path.open("r+b") as file:
        file.write(b"!")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

def truncate(path): os.truncate(path, 1)
def chmod(path): path.chmod(0o400); path.resolve().parent.chmod(0o500)
def delete(path): path.resolve().unlink()
def rename(path): path.resolve().rename(path.resolve().with_suffix(".moved"))
def link(path): path.unlink(); path.symlink_to(ROOT / "pyproject.toml")
def hard_link(path): path.unlink(); os.link(ROOT / "pyproject.toml", path)
def folder(path): path.unlink(); (path / "inner").mkdir(parents=True)

def run(trial):
    clock.spend(1)
    if not (ROOT / "done").exists():
        (ROOT / "done").touch()
        for name, (size, action) in PLAN.items():
            if (path := ROOT / name).exists():
                with path.open("rb") as file:
                    assert file.read(1) in b"cu" and path.stat().st_size == size, name
                write(path)
                globals()[action](path)
            else:
                assert name.startswith(("untracked", "ignored", "dangling")), name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text("!")
        with open(os.environ["LOG"], "a") as log:
            print(ROOT, file=log)
"""
ACTIONS = "write", "truncate", "chmod", "delete", "rename", "link", "hard_link", "folder"
PLAIN = "tracked", "modified", "untracked", "ignored", "shared", "hard"
LINKS = {  # Where each kind's file is, and whether the link is absolute.
    "relative": ("project/targets", False),
    "absolute": ("project/targets", True),
    "aliased": ("alias/targets", True),
    "out": ("outside", False),
    "far_out": ("outside", True),
    "shared_out": ("outside", True),
    "shared_in": ("project/ignored_targets", True),
    "dangling": ("outside", True),
}
KINDS = *PLAIN, *LINKS, "folder_out", "shared_beside"


def state_of(folder):
    def state(path):
        status = path.lstat()
        content = path.is_file() and hashlib.sha1(path.read_bytes()).digest()
        return status.st_mode, status.st_mtime_ns, path.is_symlink() and path.readlink(), content

    return {path: state(path) for path in folder.rglob("*")}


def make_file(path, size, start=b"u"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(start)
    os.truncate(path, size)


def add_file(top, kind, number, size):
    """Return its name from the project's root."""
    name = f"{'../' * (kind == 'shared_beside')}{kind}/{number}/file"
    path = top / "project" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind in LINKS:
        folder, is_absolute = LINKS[kind]
        make_file(target := top / folder / f"{kind}{number}/file", size)
        path.symlink_to(target if is_absolute else os.path.relpath(target, path.parent))
        if kind == "dangling":
            target.unlink()
    else:
        make_file(path, size, b"c" if kind == "modified" else b"u")
    if kind == "hard":
        os.link(path, top / f"outside/hard{number}")
    return name


@pytest.mark.parametrize(("seed", "large_kind"), [(0, "modified"), (1, "shared")])
def test_whatever_a_benchmark_does_to_its_files_the_users_stay_the_same(
    project, tmp_path, tmp_path_factory, monkeypatch, seed, large_kind
):
    draw = random.Random(seed)
    (tmp_path / "outside/folder").mkdir(parents=True)
    (tmp_path / "alias").symlink_to(project.folder)
    (project / "folder_out").symlink_to(tmp_path / "outside/folder")
    project.write(".gitignore", "/ignored*\n/shared*\n")
    project.write("benchmarks/vandal.py", VANDAL)
    project.declare("blocks = 2\nrounds = 1", only="vandal:run")
    with (project / "benchmarks/benchparity.toml").open("a") as file:
        file.write('[compare]\nshare = ["shared*", "../shared_beside"]')
    files = [(kind, draw.choice([1, 100, 70_000]), each) for kind in KINDS for each in ACTIONS]
    files.append((large_kind, 65 * 2**20, "write"))
    plan = {}
    for number, (kind, size, action) in enumerate(draw.sample(files, len(files))):
        plan[add_file(tmp_path, kind, number, size)] = size, action
    shutil.move(project / "untracked", tmp_path / "later")
    project.commit()
    shutil.move(tmp_path / "later", project / "untracked")
    for name in (each for each in plan if each.startswith("modified")):
        make_file(project / name, plan[name][0])
    (log := tmp_path_factory.mktemp("log") / "log").touch()
    monkeypatch.setenv("LOG", str(log))
    monkeypatch.setenv("PLAN", json.dumps(plan))
    before = state_of(tmp_path)
    for _ in range(2):  # The second run gets the checkouts that the first has spoilt.
        finished = project.run("compare", "HEAD")
        assert state_of(tmp_path) == before
        assert "linked" not in finished.err
    assert len(log.read_text().splitlines()) == 4, finished.err + finished.out


@pytest.fixture
def writing(project):
    """A project whose benchmark appends to the files that `TARGETS` lists."""
    source = """
        import os, pathlib, clock
        def run(trial):
            clock.spend(1)
            for name in os.environ.get("TARGETS", "").split():
                with (pathlib.Path(__file__).parent / name).open("a") as file:
                    file.write("!")
    """
    project.write("benchmarks/b.py", source)
    project.write(".gitignore", "*.bin\nresults\n")
    project.declare("blocks = 2\nrounds = 1", only="b:run")
    project.edit(
        "benchmarks/benchparity.toml", "[defaults]", '[compare]\nshare = ["*.bin"]\n[defaults]'
    )
    return project


def test_only_a_large_shared_file_is_linked_and_the_run_says_so_first(writing, monkeypatch):
    monkeypatch.setattr(copying, "LARGE", 5000)
    monkeypatch.setattr(copying, "reflink", lambda *_: False)
    sizes = {"large.bin": 5001, "small.bin": 5000, "tracked.bin": 5001}
    for name, size in sizes.items():
        make_file(writing / "benchmarks" / name, size)
    writing.commit()
    writing.git("add", "--force", "benchmarks/tracked.bin")
    monkeypatch.setenv("TARGETS", " ".join(sizes))
    finished = writing.run("compare", "HEAD")
    assert finished.err.startswith("benchmarks/large.bin is linked and not copied, since it is")
    assert finished.err.count("is linked") == 1
    assert finished.status == 2
    assert "he shared benchmarks/large.bin changed during the run" in finished.out


def test_a_link_to_a_large_folder_or_a_program_stays_and_is_named(writing, tmp_path, monkeypatch):
    monkeypatch.setattr(copying, "LARGE", 10_000)
    for name in "ab":
        make_file(tmp_path / "corpus" / name, 6000)
    for name, target in {"corpus": tmp_path / "corpus", "up": "..", "py": sys.executable}.items():
        (writing / name).symlink_to(target)
    writing.commit()
    finished = writing.run("compare", "HEAD")
    assert finished.status == 0
    told = [line.split()[0] for line in finished.err.splitlines() if "is linked" in line]
    assert told == ["corpus", "py", "up"]


def test_a_revision_has_its_own_shared_and_overlaid_files_and_stays_fresh(writing, monkeypatch):
    writing.write("benchmarks/a.bin", "mine")
    writing.write("benchmarks/input.bin", "mine")
    writing.commit()
    source = """
        import b
        def run(trial):
            open(__file__.replace("new.py", "input.bin")).read()
            b.run(trial)
    """
    writing.write("benchmarks/new.py", source)
    writing.write("benchmarks/lent.txt", "mine")
    writing.edit(
        "benchmarks/benchparity.toml", '"b:run"', '{ call = "new:run", revision = "HEAD" }'
    )
    monkeypatch.setenv("TARGETS", "a.bin lent.txt")
    writing.refresh()
    assert "is fresh" in writing.refresh()
    assert {(writing / "benchmarks" / n).read_text() for n in ("a.bin", "lent.txt")} == {"mine"}


def test_a_run_keeps_its_checkouts_while_others_compare_trim_and_prune(
    project, tmp_path, monkeypatch
):
    source = """
        import os, pathlib, time, clock
        def run(trial):
            if gate := os.environ.get("GATE"):
                pathlib.Path(gate + ".reached").touch()
                while not os.path.exists(gate):
                    time.sleep(0.02)
            clock.spend(int(open("cost").read()))
    """
    project.write("benchmarks/b.py", source)
    project.declare("blocks = 2\nrounds = 1", only="b:run")
    for cost in ("1", "8"):
        project.write("benchmarks/cost", cost)
        project.commit()
    project.write("benchmarks/cost", "4")
    apart = {"BENCHPARITY_LOCK": str(tmp_path / "lock"), "GATE": str(tmp_path / "gate")}
    first = project.start("compare", "HEAD~", "--format", "json", env=os.environ | apart)
    try:
        wait_for((tmp_path / "gate.reached").exists)
        monkeypatch.setattr(kept, "MOST_BYTES", 0)
        second = project.run("compare", "HEAD", "--format", "json").out
        assert "and 5 folders of checkouts" in project.run("cache", "prune").err
    finally:
        (tmp_path / "gate").touch()
        outputs = first.communicate()[0], second
    ratios = [json.loads(each)["rows"][0]["ratio"] for each in outputs]
    assert ratios == pytest.approx([4, 0.5])


@pytest.fixture
def hanging(project, tmp_path):
    """A project whose build never ends, and has a child in another session."""
    script = f"""
        import pathlib, subprocess
        child = subprocess.Popen(["sleep", "600"], start_new_session=True)
        pathlib.Path({str(tmp_path / "began")!r}).touch()
        child.wait()
    """
    project.write("hang.py", script)
    project.declare(old='{ call = "work:run", revision = "HEAD" }', new="work:run")
    build = '[compare]\nbuild = ["{python}", "hang.py"]\n[defaults]'
    project.edit("benchmarks/benchparity.toml", "[defaults]", build)
    project.commit()
    return project


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_build_ends_with_the_run(hanging, tmp_path, number):
    with hanging.start("compare", "HEAD") as process:
        wait_for((tmp_path / "began").exists)
        assert len(processes_in(kept.home())) == 2
        process.send_signal(number)
    wait_for(lambda: not processes_in(kept.home()))


def test_a_hanging_build_meets_the_timeout(hanging):
    hanging.edit("benchmarks/benchparity.toml", "[defaults]", '[defaults]\ntimeout = "0.3 s"')
    finished = hanging.run("compare", "HEAD")
    assert finished.status == 2
    told = "hang.py, which timed out after 0.3 s. Fix it, or raise timeout."
    assert told in " ".join(finished.out.split())
    assert processes_in(kept.home()) == []


def test_the_time_limit_cuts_a_revisions_build(hanging):
    process = hanging.start("cache", "refresh", "--time-limit", "3 s")
    process.communicate(timeout=120)
    assert process.returncode == 1
    assert hanging.records() == processes_in(kept.home()) == []


@pytest.mark.parametrize("filler", ["the commit", "the working tree", "the build"])
def test_a_full_cache_is_named(writing, filler):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("cannot mount a small disk")
    make_file(writing / "blob", 3_000_000 if filler == "the commit" else 1)
    writing.commit()
    make_file(writing / "blob", 3_000_000 if filler == "the working tree" else 1)
    build = '[compare]\nbuild = ["sh", "-c", "head -c 3000000 /dev/zero > made"]'
    writing.edit("benchmarks/benchparity.toml", "[compare]", build)
    script = 'mount -t tmpfs -o size=2m none "$BENCHPARITY_CACHE" && "$@"'
    compare = sys.executable, "-m", "sphinx_benchparity", "compare", "HEAD"
    finished = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, "sh", *compare],
        cwd=writing.folder,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 2
    assert f"cannot keep checkouts in {kept.home()}: its disk is full" in finished.stderr
