"""Ordinary ways for a variant to look fast wrongly. Each fails, is in doubt, or gets a caveat."""

HEADER = """
import asyncio, collections.abc, dataclasses, functools, gc, multiprocessing, os, subprocess
import sys, threading, time
from concurrent.futures import ThreadPoolExecutor
import numpy

def work(seconds=0.03):
    time.sleep(seconds)
    return 1.5

def old(trial): return [work()]

class Computed:
    def __array__(self, *_, **__): return numpy.array([work()])

class OnDemand(collections.abc.Sequence):
    def __len__(self): return 1
    def __getitem__(self, index): return work() if index == 0 else [][0]

@dataclasses.dataclass
class Box:
    content: object

async def later(): return work()
pool = functools.cache(ThreadPoolExecutor)
"""


def measure(project, bodies, status=0, keys=""):
    """One variant for each body. Returns their rows for time."""
    functions = [
        f"def v{n}(trial):\n    work(0.001)\n    {body}\n" for n, body in enumerate(bodies)
    ]
    project.write("benchmarks/bench.py", HEADER + "".join(functions))
    variants = {f"v{n}": f"bench:v{n}" for n in range(len(bodies))}
    keys += '\nblocks = 2\nrounds = 3\nbudget = { time = "5%" }'
    project.declare(keys, old="bench:old", **variants)
    project.refresh(status=status)
    return dict(zip(bodies, project.rows(metric="time")[1:], strict=True))


def test_work_that_is_not_done_fails_with_the_way_to_force_it(project):
    told = {
        "return (work() for _ in 'a')": "returned a generator, whose work is not done",
        "return map(work, [0.03])": "Take list() of it",
        "return {'a': [Box(iter([1]))]}": "returned a list_iterator",
        "return numpy.array([zip('a')], object)": "returned a zip",
        "return later()": "asyncio.run()",
        "return [pool().submit(work)]": "Take its result()",
        "return multiprocessing.Pool(1).apply_async(work)": "Take its get()",
        "return Computed()": "Take numpy.asarray() of it",
        "return OnDemand()": "returned an OnDemand, which has",
        "import dask; return [dask.delayed(work)()]": "Take its compute()",
        "import polars; return polars.LazyFrame({'a': [1.5]})": "Take its collect()",
    }
    rows = measure(project, told, status=1)
    assert {row["state"] for row in rows.values()} == {"failed"}
    assert [row["reason"] for body, row in rows.items() if told[body] not in row["reason"]] == []


def test_none_of_these_is_within_its_budget(project):
    outcomes = {
        "threading.Thread(target=work, args=[0.5]).start(); return [1.5]": "background-work",
        "pool().submit(time.sleep, 0.5); return [1.5]": "background-work",
        "threading.Thread(target=time.sleep, args=[0.5]).start(); return [1.5]": "background-work",
        "threading.Timer(0.5, work).start(); return [1.5]": "background-work",
        "return lambda: [work()]": "unchecked-outputs",
        "return Box(functools.partial(work))": "mismatch",
        "trial.count(step=1); return [1.5]": "unequal-work",
        "with trial.timed(): pass\n    return [work()]": "too-short",
        "return None": "mismatch",
        "return []": "mismatch",
        "return [float('inf')]": "mismatch",
        "return [1.5 if trial.seed % 3 else float('nan')]": "mismatch",
        "return numpy.ma.array([1.5], mask=[True])": "mismatch",
        "return [numpy.float16(1.501)]": "mismatch",
    }
    rows = measure(project, outcomes)
    found = {body: [row["outputs"], *row["doubts"]] for body, row in rows.items()}
    assert {body: each for body, each in found.items() if outcomes[body] not in each} == {}
    assert "within" not in [row["verdict"] for row in rows.values()]
    assert project.run("check", "--strict").status == 1


def test_what_the_timed_calls_hide_gets_a_caveat(project):
    told = {
        "return [vars(old).get('x') or vars(old).setdefault('x', work(0.3))]": "first call of v0",
        "os.path.exists('done') or (work(0.3), open('done', 'w')); return [1.5]": "The first call",
        "gc.disable(); return [1.5]": "garbage collection switched off",
        "gc.disable(); work(0); gc.enable(); return [1.5]": "garbage collection switched off",
        "gc.set_threshold(0); return [1.5]": "garbage collection switched off",
    }
    rows = measure(project, [*told, "return [work(0.1)]"])
    assert [body for body in told if told[body] not in str(rows[body]["caveats"])] == []
    honest = str(rows["return [work(0.1)]"]["caveats"])
    assert "garbage" not in honest
    assert "first call of v5" not in honest
    assert "garbage collection switched off" in str(project.row("first_call", "v2")["caveats"])


def test_an_input_that_the_warm_up_changed_in_place(project):
    source = """
        from clock import spend
        DATA = [3, 1, 2]
        def sort(data):
            spend(1 if data == sorted(data) else 20)
            data.sort()
        def old(trial): sort(DATA.copy())
        def new(trial): sort(DATA)
    """
    project.code(source, "blocks = 2")
    told = "The first call of new took 20.0 s, far longer than the timed ones (1.00 s)"
    assert told in str(project.measured()["caveats"])


def test_warming_up_lasts_until_compiling_stops_or_else_there_is_a_caveat(project):
    source = """
        import itertools, torch
        compiled = torch.compile(lambda x: x.sin(), backend="eager", dynamic=False)
        sizes = itertools.count(2)
        def old(trial): compiled(torch.ones(min(next(sizes), 5)))
        def new(trial): compiled(torch.ones(next(sizes)))
    """
    project.code(source, 'device = "cpu"\nblocks = 1')
    caveats = str(project.measured()["caveats"])
    assert "new compiled in 2 of its 2 timed trials" in caveats
    assert "old compiled" not in caveats
