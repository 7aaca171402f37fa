"""A costly worker serves the next case too, and no case ever sees another's state."""

import itertools

import pytest

# Libraries, whose private state a worker cannot see. The clock is one, so that it may advance.
CLOCK = """
    import time
    _now = [0.0]
    time.perf_counter = lambda: _now[0]
    def spend(seconds): _now[0] += seconds
"""
LIBRARY = "level, OPTIONS, _hidden = 0, {'level': 0}, []\ndef work(): return 0"
JOB = """
    import collections, decimal, functools, itertools, os, random, sys
    import library
    from quiet_clock import spend
    {on_import}
    def old(trial):
        n = trial.params["n"]
        trial.metric("pid", os.getpid())
        {body}
        spend(n)
    new = old
"""


@pytest.fixture(autouse=True)
def _new_interpreters(project, tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHPARITY_FORK", "0")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    project.write("../site-packages/quiet_clock.py", CLOCK)
    project.write("../site-packages/library.py", LIBRARY)


def measure(project, keys="sweep.n = [3, 1, 2]", on_import="", body="", blocks=2):
    project.write("benchmarks/bench.py", JOB.format(on_import=on_import, body=body))
    project.declare(f"blocks = {blocks}\nrounds = 1\n{keys}", new="bench:new")
    return project.refresh()


def workers(project):
    """The cases that each timed worker served."""
    served = {}
    for case in project.cases():
        for sample in case["timing"]:
            served.setdefault(sample["values"]["pid"], set()).add(tuple(case["values"].values()))
    return sorted(map(sorted, served.values()))


def test_cases_that_differ_only_in_sizes_share_a_worker_in_each_block(project):
    measure(
        project,
        'sweep = { n = [3, 2], mode = ["a", "b"], flag = [0, 1], threads = [1, 2] }',
        blocks=1,
    )
    rests = itertools.product("ab", (0, 1), (1, 2))
    assert workers(project) == [[(2, *rest), (3, *rest)] for rest in rests]


def test_the_smallest_case_comes_first_and_alone_has_a_first_call_and_a_footprint(project):
    measure(project, 'sweep.n = [3, 1, 2]\npasses = ["memory"]')
    assert workers(project) == [[(1,), (2,), (3,)]] * 2
    assert [row["median"] for row in project.rows(metric="time")] == [3, 1, 2]
    assert {row["state"] for row in project.rows(metric="host_memory")} == {"fresh"}
    for metric in ("first_call", "host_footprint"):
        large, small, _ = project.rows(metric=metric)
        assert (large["state"], small["state"]) == ("skipped", "fresh")
        assert 'Add "start" to passes' in large["reason"]


@pytest.mark.parametrize("keys", ['passes = ["start"]', "warmups = 0", "resident = false"])
def test_each_case_gets_new_workers_where_that_is_asked_for(project, keys):
    measure(project, f"sweep.n = [2, 3]\n{keys}", blocks=1)
    assert workers(project) == [[(2,)], [(3,)]]


def test_a_new_budget_on_the_first_call_has_it_measured_in_every_case(project):
    project.code(JOB.format(on_import="", body=""), "sweep.n = [2, 3]\nblocks = 2")
    project.refresh()
    project.edit("benchmarks/benchparity.toml", "sweep.n", 'budget.first_call = "5%"\nsweep.n')
    assert "a budget needs a new worker" in project.refresh()
    assert [row["median"] for row in project.rows(metric="first_call")] == [2, 2, 3, 3]


# Each place has what makes it, the expression that reads it, and the statement that writes `n`.
PLACES = {
    "environment": ("", "int(os.environ.get('LEVEL', 0))", "os.environ['LEVEL'] = str(n)"),
    "library": ("", "library.level", "library.level = n"),
    "library's table": ("", "library.OPTIONS['level']", "library.OPTIONS['level'] = n"),
    "patch": ("", "library.work()", "library.work = lambda: n"),
    "decimal": ("", "decimal.getcontext().prec - 28", "decimal.getcontext().prec = 28 + n"),
    "global": ("", "globals().get('level', 0)", "globals()['level'] = n"),
}
HOLDERS = {
    "list": ("[0]", "{}[0]", "{}[0] = n"),
    "dict": ("{}", "{}.get('n', 0)", "{}['n'] = n"),
    "set": ("set()", "max({}, default=0)", "{}.add(n)"),
    "deque": ("collections.deque([0])", "{}[-1]", "{}.append(n)"),
    "bytes": ("bytearray(1)", "{}[0]", "{}[0] = n"),
    "attribute": ("type('Box', (), {'n': 0})()", "{}.n", "{}.n = n"),
    "class": ("type('Box', (), {'n': 0})", "{}.n", "{}.n = n"),
    "slot": ("type('Box', (), {'__slots__': 'n'})()", "getattr({}, 'n', 0)", "{}.n = n"),
    "function": ("lambda: 0", "getattr({}, 'n', 0)", "{}.n = n"),
    "cache": ("functools.lru_cache(9)(abs)", "{}.cache_info().currsize and 1", "{}(n)"),
    "iterator": ("iter(range(9, 0, -1))", "9 - {}.__length_hint__() and 1", "next({})"),
    "array": ("__import__('numpy').zeros(1)", "{}[0]", "{}[0] = n"),
}
WRAPPERS = [  # How a global reaches the holder.
    ("{}", "held"),
    ("(lambda inner: lambda: inner)({})", "held()"),
    ("{{'key': ({},)}}", "held['key'][0]"),
]
for (name, (made, read, write)), (wrap, path) in zip(HOLDERS.items(), itertools.cycle(WRAPPERS)):
    PLACES[name] = f"held = {wrap.format(made)}", read.format(path), write.format(path)


@pytest.mark.parametrize("place", PLACES)
def test_no_later_case_sees_what_one_left_behind(project, place):
    on_import, read, write = PLACES[place]
    body = f"trial.metric('seen', {read})\n        if n == 1: {write}"
    measure(project, "sweep.n = [1, 2, 3]", on_import, body, blocks=1)
    assert [row["median"] for row in project.rows(metric="seen")] == [1, 0, 0]
    assert workers(project) == [[(1,)], [(2,), (3,)]]


def test_a_first_import_does_not_count_but_a_change_to_that_module_does(project):
    project.write("benchmarks/late.py", "import os\nos.environ['LOADED'] = '1'\nsizes = []")
    body = "import late, fractions\n        if n == 2: late.sizes.append(n)"
    measure(project, body=body, blocks=1)
    assert workers(project) == [[(1,), (2,)], [(3,)]]
    project.write("benchmarks/late.py", "")
    assert {row["state"] for row in project.rows(metric="time")} == {"stale"}


@pytest.mark.parametrize(
    "effect", ["spend(n * (library._hidden[0] < n))", "return spend(n) or library._hidden[0]"]
)
def test_state_that_a_worker_cannot_see_ends_all_keeping(project, effect):
    told = measure(project, body=f"library._hidden.append(n)\n        {effect}")
    assert "Each case gets new workers, since 'new'" in told
    assert [row["median"] for row in project.rows(metric="time")] == [3, 1, 2]
    assert {len(cases) for cases in workers(project)} == {1}


@pytest.mark.parametrize("ending", ["trial.skip('too large')", "library.level = n"])
def test_that_check_is_made_even_if_the_largest_case_ends_its_worker(project, ending):
    body = f"library._hidden.append(n), spend(library._hidden[0])\n        if n == 3: {ending}"
    measure(project, body=body)
    assert [row["median"] for row in project.rows(metric="time")][1:] == [2, 4]


def test_looking_at_the_globals_wakes_no_lazy_object(project):
    on_import = "lazy = type('Lazy', (), {'__getattribute__': lambda *_: os._exit(1)})()"
    measure(project, on_import=on_import, blocks=1)
    assert workers(project) == [[(1,), (2,), (3,)]]


def test_no_size_falls_within_a_worker(project):
    measure(project, "sweep = { n = [2, 40], m = [2, 9] }", blocks=1)
    assert workers(project) == [[(2, 2), (2, 9), (40, 9)], [(40, 2)]]


def test_a_case_that_fails_after_another_gets_a_new_worker(project):
    body = "library._hidden.append(n)\n        assert library._hidden[0] == n"
    measure(project, body=body, blocks=1)
    assert [row["median"] for row in project.rows(metric="time")] == [3, 1, 2]


def test_a_fork_that_has_compiled_is_kept_and_its_compiler_reset(project, monkeypatch):
    monkeypatch.delenv("BENCHPARITY_FORK")
    on_import = "import torch; fast = torch.compile(lambda x: x + 1, backend='eager')"
    body = (
        "fast(torch.ones(n + 1))\n        "
        "trial.metric('graphs', len(torch._dynamo.convert_frame.output_codes.seen))"
    )
    measure(project, 'sweep.n = [3, 1, 2]\ndevice = "cpu"', on_import, body, blocks=1)
    assert workers(project) == [[(1,), (2,), (3,)]]
    assert [row["median"] for row in project.rows(metric="graphs")] == [1, 1, 1]
