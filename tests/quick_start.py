"""The README's quick start, `init`, `compare` and `measure`, in an empty folder on any system.

A plain script, so that it runs wherever the package is installed.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from sphinx_benchparity.engine.host import readings

README = Path(__file__).resolve().parents[1] / "README.md"
TOOL = "import time\ntime.sleep({})\n"
BENCHMARK = """
import subprocess, sys

def run(trial):
    print("\\N{CHECK MARK}")
    subprocess.run([sys.executable, "-S", "tool.py"], check=True)
"""
DECLARATION = """
[defaults]
blocks = 5
rounds = 1

[benchmarks.child.variants]
call = "child:run"

[benchmarks.command.variants]
command = { command = ["{python}", "-S", "tool.py"] }
"""
MEASURE = """
import time
from sphinx_benchparity import measure
functions = {"short": lambda n: time.sleep(n / 50), "long": lambda n: time.sleep(n / 10)}
print(ascii(measure(functions, sweep={"n": [1, 2]}, blocks=5, rounds=1)))
"""


def run(*command, status=0):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    printed, told = (each.decode(errors="replace") for each in (done.stdout, done.stderr))
    assert done.returncode == status, f"{command}\n{printed}\n{told}".encode(
        "ascii", "replace"
    ).decode()
    return printed


def benchparity(*arguments, status=0):
    return run(sys.executable, "-m", "sphinx_benchparity", *arguments, status=status)


def quick_start():
    block = re.findall(r"```rst\n(.*?)```", README.read_text(encoding="utf-8"), re.DOTALL)[0]
    Path("docs").mkdir()
    Path("docs/conf.py").write_text('extensions = ["sphinx_benchparity"]')
    Path("docs/index.rst").write_text(f"Speed\n=====\n\n{block}")
    run(sys.executable, "-m", "sphinx", "-W", "docs", "docs/_build/html")
    assert "benchparity-table" in Path("docs/_build/html/index.html").read_text(encoding="utf-8")
    benchparity("check")


def init():
    benchparity("init")
    run(sys.executable, "-m", "sphinx", "-W", "docs", "docs/_build/html")
    assert "faster" in Path("docs/_build/html/benchmarks.html").read_text(encoding="utf-8")


def compare():
    files = {"tool.py": TOOL.format(0.01), "child.py": BENCHMARK, "benchparity.toml": DECLARATION}
    for name, text in files.items():
        Path(name).write_text(text)
    benchparity("cache", "refresh")
    rows = json.loads(benchparity("show", "--metrics", "user_time", "--format", "json"))["rows"]
    is_coarse = sys.platform == "win32" or "cpu_time" in readings.unreadable()
    assert [bool(row["reason"]) for row in rows] == [is_coarse] * 2, rows
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.org"
    for step in (["init"], ["add", "--all"], [*identity, "commit", "--message", "Before"]):
        run("git", *step)
    Path("tool.py").write_text(TOOL.format(1))
    told = benchparity("compare", "HEAD", "--metrics", "time", "--format", "json", status=1)
    assert [row["standing"] for row in json.loads(told)["rows"]] == ["over"] * 2, told


def measure():
    assert run(sys.executable, "-c", MEASURE).startswith("short is fastest in every case.")


if __name__ == "__main__":
    for step in (quick_start, init, compare, measure):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            os.environ["BENCHPARITY_CACHE"] = str(Path(folder, "kept"))
            Path(folder, "project").mkdir()
            os.chdir(Path(folder, "project"))
            step()
            os.chdir(Path(folder).parent)
        print(step.__name__, "passed", flush=True)
