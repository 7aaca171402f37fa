"""A user's project on disk, driven through the real command and real Sphinx builds."""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil
import pytest
import typer.main
from bs4 import BeautifulSoup

from sphinx_benchparity import cli

REPOSITORY = Path(__file__).parents[1]

# Typer builds the command anew for each call, and the tests make thousands of calls.
typer.main.get_command = cache(typer.main.get_command)

# Workers read time.perf_counter, so a variant that spends on this clock takes an exact time.
CLOCK = """
import time

now = 0.0
time.perf_counter = lambda: now

def spend(seconds):
    global now
    now += seconds
"""

WORK = """
import random
from clock import spend

def run(trial):
    shared = random.uniform(0.5, 2)
    own = random.Random(f"{trial.seed} {trial.params}").gauss(1, trial.params.get("noise", 0))
    spend(trial.params.get("cost", 1) * shared * own)
    trial.count(epoch=2)
    return {"loss": [shared, trial.params.get("answer", 1.0)]}
"""


@dataclass
class Finished:
    status: int
    out: str
    err: str


class Workspace:
    blocks = 3  # Unless a test declares another number.

    def __init__(self, folder):
        self.folder = folder
        self.write("pyproject.toml", "")
        self.write("benchmarks/clock.py", CLOCK)
        self.write("benchmarks/work.py", WORK)

    def __truediv__(self, name):
        return self.folder / name

    def write(self, name, text):
        path = self / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def edit(self, name, old, new):
        text = (self / name).read_text(encoding="utf-8")
        assert old in text
        (self / name).write_text(text.replace(old, new), encoding="utf-8")

    def declare(self, keys="", *, name="job", add=False, **variants):
        """By default, `new` costs 25% more than `old` on the fake clock."""
        variants = variants or {"old": costing(1), "new": costing(1.25)}
        header = f"[defaults]\nblocks = {self.blocks}\nrounds = 2\npasses = []\n"
        text = (self / "benchmarks/benchparity.toml").read_text() if add else header
        text += f"\n[benchmarks.{name}]\n{textwrap.dedent(keys)}\n[benchmarks.{name}.variants]\n"
        for variant, source in variants.items():
            text += f"{variant} = {source if source.startswith('{') else json.dumps(source)}\n"
        self.write("benchmarks/benchparity.toml", text)

    def code(self, source, keys=""):
        """Declare the functions `old` and `new` of this source."""
        self.write("benchmarks/bench.py", source)
        self.declare(keys, old="bench:old", new="bench:new")

    def run(self, *arguments):
        out, err = io.StringIO(), io.StringIO()
        handler = signal.getsignal(signal.SIGTERM)
        with (
            pytest.MonkeyPatch.context() as patch,
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            patch.chdir(self.folder)
            patch.setattr(sys, "argv", ["benchparity", *arguments])
            try:
                cli.main()
            except SystemExit as exit:
                if exit.code == 128 + signal.SIGINT:  # That was meant for pytest.
                    raise KeyboardInterrupt from None
                return Finished(exit.code or 0, out.getvalue(), err.getvalue())
            finally:
                signal.signal(signal.SIGTERM, handler)
        raise AssertionError("the command did not exit")

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "sphinx_benchparity", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        # A shell's background jobs ignore Ctrl-C, and so would their children.
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            return subprocess.Popen(command, cwd=self.folder, **pipes | options)
        finally:
            signal.signal(signal.SIGINT, handler)

    def refresh(self, *arguments, status=0):
        finished = self.run("cache", "refresh", *arguments)
        assert finished.status == status, finished.err
        return finished.err

    def rows(self, *arguments, **wanted):
        finished = self.run("show", *arguments, "--format", "json")
        assert finished.status == 0, finished.err
        rows = json.loads(finished.out)["rows"]
        return [row for row in rows if wanted.items() <= row.items()]

    def row(self, metric="time", variant="new", **wanted):
        (row,) = self.rows(metric=metric, variant=variant, **wanted)
        return row

    def measured(self, metric="time", **wanted):
        self.refresh()
        return self.row(metric, **wanted)

    def records(self):
        return sorted(self.folder.glob("benchmarks/results/*/*/*.json"))

    def record(self):
        return json.loads(self.records()[-1].read_text())

    def cases(self):
        """Of all records, oldest first."""
        return [case for path in self.records() for case in json.loads(path.read_text())["cases"]]

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.check_output(command, cwd=self.folder, text=True).strip()

    def commit(self):
        self.git("init", "--quiet")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "Change")

    def page(self, text=".. benchmark-parity:: job", conf=""):
        extensions = 'extensions = ["sphinx_benchparity", "myst_parser"]\nproject = "Site"\n'
        extensions += "show_warning_types = True\n"  # The default only since Sphinx 8.
        self.write("docs/conf.py", extensions + textwrap.dedent(conf))
        self.write("docs/index.rst", "Speed\n=====\n\n" + textwrap.dedent(text) + "\n")

    def build(self, *options, builder="html", mode="cache", files=()):
        from building import sphinx_build  # A GPU machine may have no Sphinx.

        strict = ["-W", "--keep-going"]  # Before Sphinx 8.1, -W alone stops at the first warning.
        arguments = [*strict, "--no-color", "-b", builder, *options, "-d", "doctrees"]
        arguments += ["docs", f"out/{builder}", *files]
        environment = os.environ | ({"BENCHPARITY_MODE": mode} if mode else {})
        finished = Finished(*sphinx_build(arguments, self.folder, environment))
        assert finished.status in (0, 1), finished.err  # 2 is a crash.
        return finished

    def built(self, *options, **settings):
        finished = self.build(*options, **settings)
        assert finished.status == 0, finished.err
        return self.html() if settings.get("builder", "html") == "html" else None

    def html(self, name="html/index.html"):
        return BeautifulSoup((self / "out" / name).read_text(encoding="utf-8"), "html.parser")


def costing(cost, extra="", **params):
    listed = ", ".join(f"{key} = {value}" for key, value in {"cost": cost, **params}.items())
    return f'{{ call = "work:run", params = {{ {listed} }}{extra and ", "}{extra} }}'


def text_of(soup):
    return " ".join(soup.get_text().split())


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def processes_in(folder):
    """Workers run in the declaration's folder, and so does what they start."""
    found = psutil.process_iter(["cwd", "status"])
    living = (each for each in found if each.info["cwd"] and each.info["status"] != "zombie")
    return [each for each in living if Path(each.info["cwd"]).is_relative_to(folder)]
