"""How often `compare` fails a harmless edit, finds a slow row and names its cause, and how soon."""

import json
import subprocess
import time
from collections.abc import Iterator
from statistics import median

from harness import journal, tools
from harness.figure import Figure, Rate

Files = dict[str, str]

RUNS, TIMED_RUNS, REFRESHES = 20, 5, 3
HARMLESS_ROWS = 20  # The planted one comes after these.
SWEEP = f"[benchmarks.job]\nsweep.row = {list(range(HARMLESS_ROWS + 1))}\n"
BOTH_SIDES = 'precision = "3.33%"\nvariants.before = { call = "job:run", revision = "HEAD" }\n'
JOB = """
from harness.spin import spin

def run(trial):
    {edit}
    spin(round(100_000 * ({planted} if trial.params["row"] == {last} else 1)))
"""
TESTS = """
import lib

def test_a(benchmark):
    benchmark(lib.render, "x", "<y")

def test_b(benchmark):
    benchmark(lib.render, "<x", "y")
"""
LOOP = "from harness.spin import spin\n\ndef render(a, b):\n    spin({iterations})\n"
FORMATTER = """
import string

def clean(text):
    {edit}
    return text.replace("<", "&lt;")

class Escaping(string.Formatter):
    def format_field(self, value, spec):
        return clean(super().format_field(value, spec))

def render(a, b):
    return Escaping().vformat("<a href='{{0}}'>{{1}}</a>" * 4, (a, b), {{}})
"""
COMPARE = ("compare", "HEAD", "--format", "json")


def figures() -> Iterator[Figure]:
    yield from _verdicts()
    yield from _causes()
    yield from _waits()


def _verdicts() -> Iterator[Figure]:
    job = JOB.format(edit="pass", planted=1, last=HARMLESS_ROWS)
    edit = {"job.py": JOB.format(edit="unused = 0", planted=1.15, last=HARMLESS_ROWS)}
    declared = SWEEP + 'variants.after = "job:run"\n'
    runs, costs = [], []
    for index in range(RUNS):
        rows, seconds = _run({"benchparity.toml": declared, "job.py": job}, edit, *COMPARE)
        runs.append([(r["case"]["row"], r["metric"]) for r in rows if r["standing"] == "over"])
        if index < REFRESHES:
            files = {"benchparity.toml": declared + BOTH_SIDES, "job.py": job}
            costs.append(seconds / _run(files, edit, "cache", "refresh")[1])
    planted = (HARMLESS_ROWS, "time")
    rate = Rate([any(each != planted for each in run) for run in runs])
    name = f"A harmless edit to {HARMLESS_ROWS} cases fails, in time or memory"
    yield Figure(name, str(rate), "", "5%, within sampling error", rate.low <= 0.05)
    rate = Rate([planted in run for run in runs])
    yield Figure("A planted +15% in one more case fails", str(rate), "", "90%", rate.value >= 0.9)
    told = f"{median(costs):.2f}×; single runs gave {min(costs):.2f} to {max(costs):.2f}"
    name = "Its time, over that of a refresh of the same trials"
    yield Figure(name, told, "", "At most 1.2×", median(costs) <= 1.2)


def _causes() -> Iterator[Figure]:
    files = _suite(FORMATTER.format(edit="pass"), "a")
    edit = {"lib.py": FORMATTER.format(edit="sum(range(30))")}
    causes = [_run(files, edit, *COMPARE)[0][0]["cause"] for _ in range(RUNS)]
    rate = Rate([cause == "lib:clean" for cause in causes])
    name = "A slower call of about 10 µs: the right function is named"
    yield Figure(name, str(rate), "", "90%", rate.value >= 0.9)
    rate = Rate([cause not in (None, "lib:clean") for cause in causes])
    yield Figure("A wrong function is named", str(rate), "", "Never", rate.value == 0)


def _waits() -> Iterator[Figure]:
    files = _suite(LOOP.format(iterations=100_000), "a", "b")
    for name, edit, target in [
        ("two tests of 2 ms that got slower", {"lib.py": LOOP.format(iterations=130_000)}, 10),
        ("a harmless edit to their code", {"lib.py": files["lib.py"] + "    return\n"}, 10),
        ("an edit to the README", {"README.md": "After\n"}, 5),
    ]:
        waits = [_run(files, edit, *COMPARE)[1] for _ in range(TIMED_RUNS)]
        told = f"{median(waits):.1f} s; single runs took {min(waits):.1f} to {max(waits):.1f}"
        yield Figure(f"A verdict on {name}", told, "", f"{target} s", median(waits) <= target)


def _suite(library: str, *tests: str) -> Files:
    entry = '[benchmarks.{0}]\nvariants.test = {{ test = "test_lib.py::test_{0}" }}\n'
    return {
        "benchparity.toml": "".join(map(entry.format, tests)),
        "README.md": "Before\n",
        "lib.py": library,
        "test_lib.py": TESTS,
    }


@journal.kept
def _run(committed: Files, edited: Files, *arguments: str) -> tuple[list[tools.Row], float]:
    """The rows that the command printed, and its seconds, in a new repository with an edit."""
    with tools.scratch() as folder:
        for name, text in committed.items():
            (folder / name).write_text(text)
        identity = ["-c", "user.name=Harness", "-c", "user.email=harness@example.org"]
        for step in (["init"], ["add", "--all"], [*identity, "commit", "--message", "Before"]):
            subprocess.run(["git", *step], cwd=folder, check=True, capture_output=True)
        for name, text in edited.items():
            (folder / name).write_text(text)
        started = time.monotonic()
        printed = tools.python(folder, "-m", "sphinx_benchparity", *arguments, may_fail=True)
        seconds = time.monotonic() - started
        return json.loads(printed)["rows"] if "json" in arguments else [], seconds
