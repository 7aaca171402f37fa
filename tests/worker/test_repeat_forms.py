"""Short calls that need a set-up, are awaited, change their input, or have a slow first call."""

import pytest

from workspace import text_of

SORTING = """
    import functools, random
    from clock import spend
    def data(): return [random.random() for _ in range(20)]
    def sort(items):
        items = items["nested"] if isinstance(items, dict) else items
        spend(1e-5 if list(items) == sorted(items) else 2e-4)
        items[:] = sorted(items)
"""


def test_a_set_up_runs_untimed_before_each_call(project):
    source = """
    def old(trial): trial.repeat(lambda items: sort(list(items)), data())
    def new(trial):
        trial.repeat_with_setup(sort, lambda: spend(trial.params["setup"]) or (data(),))
    """
    project.code(SORTING + source, "sweep.setup = [0, 0.03]")
    project.refresh()
    rows = project.rows(metric="time", variant="new")
    assert [(row["ratio"], row["doubts"]) for row in rows] == [(pytest.approx(1), [])] * 2
    quick, slow = (case["runs"]["new"]["calls"] for case in project.cases())
    assert (quick, slow) == (pytest.approx(10, abs=1), 3)  # The set-ups count towards the batch.


def test_freeing_the_input_of_a_set_up_is_never_timed(project):
    source = """
        from clock import spend
        class Input:
            def __del__(self): spend(1e-3)
        def old(trial): trial.repeat_with_setup(lambda x: spend(1e-4), lambda: (Input(),))
        def new(trial): trial.repeat_with_setup(lambda x: spend(1e-4) or x, lambda: (Input(),))
    """
    project.code(source)
    assert project.measured()["median"] == pytest.approx(1e-4)


def test_an_input_that_the_call_changes_is_a_doubt_if_that_speeds_it_up(project):
    doubtful = {
        "argument": "trial.repeat(sort, data())",
        "nested": "trial.repeat(sort, items={'nested': data()})",
        "closure": "items = data(); trial.repeat(lambda: sort(items))",
        "partial": "trial.repeat(functools.partial(sort, data()))",
        "shared": "trial.repeat(sort, KEPT)",
        "array": "trial.repeat(sort, numpy.array(data()))",
        "method": "trial.repeat(Sortable(data()).sort)",
        "attribute": "trial.repeat(Box().sort)",
        "named": "trial.repeat(sort_kept)",
    }
    honest = {
        "copies": "trial.repeat(lambda items: sort(list(items)), data())",
        "steady": "trial.repeat(lambda items: spend(1e-4) or items.reverse(), data())",
        "loads": "trial.repeat(load_once)",
        "cold": "trial.repeat(fill, [0])",
    }
    source = """
    import numpy
    KEPT, LOADING = data(), {"first": 1}
    class Sortable(list):
        sort = sort
    class Box:
        def __init__(self): self.items = data()
        def sort(self): sort(self.items)
    MODELS = {}
    def sort_kept(): sort(KEPT)
    def load_once(): spend(1e-4 if MODELS else 1), MODELS.update(one=1)
    def fill(output):  # Its first call is slow, and not because of what it writes.
        output[0] = spend(LOADING.pop("first", 1e-4))
"""
    bodies = doubtful | honest
    source += "".join(f"    def {name}_(trial): {body}\n" for name, body in bodies.items())
    project.write("benchmarks/bench.py", SORTING + source)
    variants = {name: f"bench:{name}_" for name in bodies}
    project.declare("blocks = 2", old="bench:copies_", **variants)
    project.refresh()
    rows = project.rows(metric="time")
    assert [row["variant"] for row in rows if "changed-input" in row["doubts"]] == list(doubtful)
    assert project.run("check", "--strict").status == 1


def test_a_stream_that_the_first_call_used_up_is_a_doubt(project):
    doubtful = {
        "text": "trial.repeat(read, io.StringIO(TEXT))",
        "binary": "stream = io.BytesIO(TEXT.encode()); trial.repeat(lambda: read(stream))",
        "file": "trial.repeat(read, open('lines.txt'))",
        "wrapped": "trial.repeat(read, csv.DictReader(io.StringIO(TEXT)))",
        "iterator": "trial.repeat(read, map(str, range(9)))",
        "generator": "lines = (line for line in TEXT); trial.repeat(lambda: read(lines))",
    }
    honest = {
        "rewound": "trial.repeat(lambda rows: STREAM.seek(0) or read(rows), csv.reader(STREAM))",
        "endless": "trial.repeat(lambda it: read([next(it), next(it)]), itertools.cycle([1]))",
        "written": "trial.repeat(lambda sink: read(TEXT) or sink.write('a'), io.StringIO())",
        "blocking": "trial.repeat(lambda _: read(TEXT), iter(queue.Queue().get, None))",
    }
    source = """
    import csv, io, itertools, queue
    from clock import spend
    TEXT = "a\\n" * 9
    STREAM = io.StringIO(TEXT)
    def read(lines): spend(1e-4 * (1 + len(list(lines))))
    def read_global(n): read(STREAM)
"""
    bodies = honest | doubtful
    source += "".join(f"    def {name}(trial): {body}\n" for name, body in bodies.items())
    project.write("benchmarks/bench.py", source)
    project.write("benchmarks/lines.txt", "a\n" * 9)
    function = '{ function = "bench:read_global", params.n = 1 }'
    variants = {name: f"bench:{name}" for name in bodies}
    project.declare('outputs = "ignore"', **variants, function=function)
    project.refresh()
    found = [
        row["variant"] for row in project.rows(metric="time") if "changed-input" in row["doubts"]
    ]
    assert found == [*doubtful, "function"]


def test_tensors_and_tables_that_change_in_place_are_seen_too(project):
    source = """
        import pandas, torch
        from clock import spend
        def clamp(x): spend(1e-3 if x.min() < 0 else 1e-4), x.relu_()
        def drop(table): spend(1e-4 * len(table)), table.dropna(inplace=True)
        def old(trial): trial.repeat(clamp, -torch.ones(3))
        def new(trial): trial.repeat(drop, pandas.DataFrame({"a": [1.0] + [None] * 9}))
    """
    project.code(source, 'device = "cpu"')
    project.refresh()
    assert [run["changed_input"] for run in project.cases()[0]["runs"].values()] == [True, True]


AWAITING = """
    import asyncio
    from clock import spend
    async def fetch(answer):
        await asyncio.sleep(0)
        spend(2e-4)
        return answer
    def old(trial): return trial.repeat(lambda: spend(1e-4) or 7)
"""


def declare_async(project, bodies, keys=""):
    """Declare the plain variant `old`, and an async variant for each body."""
    names = [f"async{number}" for number in range(len(bodies))]
    functions = (
        f"    async def {name}(trial):\n        {body}\n"
        for name, body in zip(names, bodies, strict=True)
    )
    project.write("benchmarks/bench.py", AWAITING + "".join(functions))
    project.declare(keys, **{name: f"bench:{name}" for name in ["old", *names]})


def test_awaited_calls_are_timed(project):
    bodies = [
        "return await trial.repeat(fetch, 7)",
        "return (await trial.repeat(lambda: asyncio.gather(fetch(answer=7))))[0]",
        "return await trial.repeat_with_setup(fetch, lambda: spend(1e-3) or (7,))",
    ]
    declare_async(project, bodies, 'passes = ["memory", "profile"]')
    project.refresh()
    found = [(row["ratio"], row["outputs"], row["doubts"]) for row in project.rows(metric="time")]
    assert found[1:] == [(pytest.approx(2), "match", [])] * 3


def assert_each_fails(project, *reasons):
    messages = project.refresh(status=1).split("variant '")
    for reason, row in zip(reasons, project.rows(metric="time")[1:], strict=True):
        assert reason in "".join(text for text in messages if text.startswith(row["variant"]))


def test_a_wrong_await_is_explained(project):
    declare_async(project, ["trial.repeat(fetch, 7)", "await trial.repeat(spend, 1)"])
    assert_each_fails(
        project, "For a coroutine function, await it.", "only for a coroutine function"
    )


def test_making_futures_can_be_timed_with_no_await(project):
    declare_async(project, ["trial.repeat(lambda: spend(1) or asyncio.Future()); return 7"])
    assert project.measured(variant="async0")["median"] == pytest.approx(1)


def test_a_coroutine_from_the_timed_region_that_is_never_awaited_is_a_doubt(project):
    doubts = {
        "fetch(7), spend(1)": ["deferred-work"],
        "with trial.timed(): kept = fetch(7), spend(1)": ["deferred-work"],
        "fetch(7)\n        with trial.timed(): await fetch(7)": [],
    }
    declare_async(project, [f"{body}\n        return 7" for body in doubts])
    project.refresh()
    assert [row["doubts"] for row in project.rows(metric="time")[1:]] == list(doubts.values())


def test_a_mistaken_set_up_is_explained(project):
    source = """
        def plain(trial): pass
        def listed(trial): trial.repeat_with_setup(len, lambda: [1])
        def made(trial): trial.repeat_with_setup(len, ([1],))
    """
    project.write("benchmarks/bench.py", source)
    project.declare(**{name: f"bench:{name}" for name in ("plain", "listed", "made")})
    assert_each_fails(project, "returned a list. Use a plain function", "takes two functions")


COMPILING = """
    import functools, os
    from clock import spend
    @functools.cache
    def compiled():
        spend(4 if os.path.exists("cache") else 60)
        open("cache", "w").close()
    def old(trial): spend(1)
    def new(trial): trial.repeat(lambda: compiled() or spend(1))
"""


def test_the_first_call_holds_compiling_with_a_warm_cache_on_disk(project):
    project.code(COMPILING, 'blocks = 3\nbudget.first_call = "2 s"')
    row = project.measured("first_call")
    assert (row["median"], row["ratio"], row["verdict"]) == (5, pytest.approx(5), "over")
    project.page(".. benchmark-parity:: job\n   :metrics: first_call")
    project.build()
    assert "any cache on disk warm" in text_of(project.html())


def test_it_is_skipped_for_a_job_that_may_have_cut_its_warm_up_short(project):
    project.code(
        f"{COMPILING}    def new(trial): spend(1 if trial.warmup else 9)",
        'blocks = 2\nbudget.first_call = "2 s"',
    )
    row = project.measured("first_call")
    assert (row["state"], "read trial.warmup" in row["reason"]) == ("skipped", True)


def test_a_users_own_first_call_wins(project):
    own = "    def old(trial): trial.metric('first_call', 3, 'tokens')\n    new = old"
    project.code(COMPILING + own, "blocks = 2")  # Ours comes from the second block.
    row = project.measured("first_call")
    assert (row["median"], row["unit"]) == (3, "tokens")


def test_a_worker_calibrates_once_unless_the_size_changes(project):
    source = """
        from clock import spend
        def old(trial):
            calls, cost = [0], 1e-5 if trial.warmup or trial.params["steady"] else 1e-3
            def call():
                calls[0] += 1
                spend(cost)
            trial.repeat(call)
            trial.metric("calls", calls[0])
        new = old
    """
    project.code(source, "sweep.steady = [true, false]")
    project.refresh()
    made = [row["median"] for row in project.rows(metric="calls", variant="new")]
    assert made == pytest.approx([2 + 200, 2 + 2], abs=1)
