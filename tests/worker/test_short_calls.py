"""`trial.repeat` and `trial.phase`, on a fake clock; and waiting for JAX, on a real one."""

import pytest

from sphinx_benchparity.worker.starting.failures import describe
from workspace import text_of

CALLS = """
    from clock import spend
    def call(seconds, *, answer):
        spend(seconds)
        return answer
    def old(trial, seconds=trial_seconds):
        spend(5)
        trial.count(token=4)
        return trial.repeat(call, seconds, answer=[1, 2])
    def new(trial): return old(trial, 3 * trial_seconds)
"""


@pytest.mark.parametrize(("seconds", "warmups"), [(1e-7, 1), (5e-5, 0), (3, 1)])
def test_time_and_counts_are_per_call(project, seconds, warmups):
    project.code(CALLS.replace("trial_seconds", str(seconds)), f"warmups = {warmups}")
    row = project.measured()
    assert (row["median"], row["ratio"]) == pytest.approx((3 * seconds, 3), rel=1e-6)
    assert (row["outputs"], row["doubts"]) == ("match", [])
    assert project.row("time/token")["median"] == pytest.approx(3 * seconds / 4, rel=1e-6)
    assert project.cases()[0]["runs"]["old"]["calls"] == pytest.approx(
        max(0.002 / seconds, 1), abs=1
    )


def test_the_page_names_the_method_and_one_short_call_names_the_remedy(project):
    project.code(
        CALLS.replace("trial_seconds", "1e-6")
        + "    def new(t): return t.count(token=4) or call(1e-6, answer=[1, 2])"
    )
    row = project.measured()
    assert row["doubts"] == ["too-short"]
    assert "trial.repeat" in str(row["caveats"])
    project.page()
    assert "Times are per call, from a batch of calls (old)." in text_of(project.built())


def test_a_stall_in_the_warm_up_does_not_shorten_the_batches(project):
    source = """
        from clock import spend
        costs = [1e-6, 0.03]
        def old(trial): trial.repeat(lambda: spend(costs.pop(0) if costs else 1e-6))
        new = old
    """
    project.code(source)
    project.refresh()
    assert project.cases()[0]["runs"]["new"]["calls"] == pytest.approx(2000, abs=1)


def test_memory_and_profiles_are_of_one_call(project):
    source = """
        import time
        kept = []
        def keep(): kept.append(b"x" * 2**20)
        def old(trial): trial.repeat(int)
        def new(trial): trial.repeat(keep)
    """
    project.code(source, 'passes = ["leak", "profile"]')
    assert project.measured("host_leak")["difference"] == pytest.approx(2**20, rel=0.1)
    assert project.cases()[0]["runs"]["old"]["profile"]["slowdown"] < 100


def test_a_misuse_fails_the_variant_and_says_why(project):
    misuses = {
        "t.repeat(len('a'))": "Give it the function and its arguments separately",
        "t.repeat(int), t.repeat(int)": "Call it once, with no trial.timed()",
        "t.timed().__enter__(), t.repeat(int)": "Call it once, with no trial.timed()",
        "t.repeat(int), t.timed().__enter__()": "Call it once, with no trial.timed()",
        "t.repeat(t.count, step=1)": "counts are per call",
        "return t.repeat(map, abs, [1])": "returned a map, whose work is not done",
        "t.repeat(t.phase, 'a')": "trial.phase() must be called inside trial.timed()",
        "t.phase('a'), t.timed().__enter__()": "trial.phase() must be called inside",
        "t.phase('a/b')": "phase name 'a/b' may hold only",
    }
    bodies = {"old": "t.repeat(dict, **{'a-b': 1, 'class': 2})"}
    bodies |= {f"misuse{number}": body for number, body in enumerate(misuses)}
    source = "".join(f"def {name}(t): {body}\n" for name, body in bodies.items())
    project.write("benchmarks/bench.py", source)
    project.declare(**{name: f"bench:{name}" for name in bodies})
    printed = project.refresh(status=1)
    assert "variant 'old'" not in printed
    for told, row in zip(misuses.values(), project.rows(metric="time")[1:], strict=True):
        assert told in printed
        assert told in row["reason"]


def test_phases_last_until_the_next_or_the_regions_end_and_add_up(project):
    source = """
        from clock import spend
        def old(trial):
            for _ in range(2):
                with trial.timed():
                    spend(1)
                    trial.phase("startup"), spend(2)
                    trial.phase("steps"), spend(4)
                spend(100)
            trial.count(step=4)
        new = old
    """
    project.code(source)
    project.refresh()
    metrics = "time", "time.startup", "time.steps", "time.steps/step"
    assert [project.row(metric)["median"] for metric in metrics] == [14, 4, 8, 2]


def test_jax_reads_the_same_whether_or_not_the_variant_waits(project):
    source = """
        import jax
        product, kept = jax.jit(lambda a: a @ a @ a), []
        def run(trial):
            a = jax.numpy.full((700, 700), 0.01, "float32")
            with trial.timed():
                result = product(a)
                if trial.params["how"] == "waits":
                    result.block_until_ready()
                if trial.params["how"] == "drops":
                    del result
                    return None
            kept[:] = [result]
            return result.astype("bfloat16")
    """
    project.write("benchmarks/bench.py", source)
    hows = ("waits", "returns", "drops")
    project.declare(
        'rounds = 5\ndevice = "cpu"',
        **{how: f'{{ call = "bench:run", params.how = "{how}" }}' for how in hows},
    )
    project.refresh()
    waits, returns, drops = project.rows(metric="time")
    assert returns["outputs"] == "match"
    # Unawaited, it reads a hundredth.
    assert min(returns["median"], drops["median"]) > waits["median"] / 5


def test_a_jax_computation_that_fails_is_no_fast_one(project):
    source = """
        import jax
        fits = jax.jit(lambda x: x + 1)
        huge = jax.jit(lambda x: jax.numpy.sort(jax.numpy.outer(x, x))[0])
        def old(trial): trial.repeat(fits, jax.numpy.ones(2**20))
        def new(trial): trial.repeat(huge, jax.numpy.ones(2**22))
    """
    project.code(source, 'device = "cpu"')
    assert "RESOURCE_EXHAUSTED" in project.refresh(status=1)


def test_repeats_that_reuse_the_first_calls_work_get_a_caveat(project):
    source = """
        from clock import spend
        def old(trial): trial.repeat(spend, 0.001)
        def new(trial):
            costs = {"first": 0.001}
            trial.repeat(lambda: spend(costs.pop("first", 2e-5)))
    """
    project.code(source)
    assert "first call of new took 1.00 ms, far longer" in str(project.measured()["caveats"])
    assert "first call" not in str(project.row(variant="old")["caveats"])


def test_a_kernels_own_limit_is_no_lack_of_memory():
    told = "RESOURCE_EXHAUSTED: Shared memory size limit exceeded: requested 131072"
    assert not describe(RuntimeError(told)).out_of_memory


@pytest.mark.parametrize(
    "failure",
    ["bytearray(2**60)", "raise ValueError('RESOURCE_EXHAUSTED: Out of memory allocating 9')"],
)
def test_an_expected_oom_on_the_cpu(project, failure):
    project.code(f"def old(t): pass\ndef new(t):\n    if t.params['n'] == 1: {failure}")
    project.declare(
        "sweep.n = [1, 2]", old="bench:old", new='{ call = "bench:new", expect = ["oom"] }'
    )
    project.refresh()
    assert [row["state"] for row in project.rows(metric="time", variant="new")] == [
        "skipped",
        "fresh",
    ]


def test_a_slow_first_call_is_left_out_on_both_sides_whatever_their_length(project):
    source = """
        from clock import spend
        def old(trial, seconds=0.0021):
            first_calls = [0.003, 0.003]
            trial.repeat(lambda: spend(seconds + (first_calls.pop() if first_calls else 0)))
        def new(trial): old(trial, 0.0005)
    """
    project.code(source)
    assert project.measured()["ratio"] == pytest.approx(0.5 / 2.1)


def test_a_shortened_warm_up_does_not_set_the_number_of_calls(project):
    source = """
        from clock import spend
        def old(trial): trial.repeat(spend, 1e-6 if trial.warmup else 0.02)
        new = old
    """
    project.code(source)
    assert project.measured()["median"] == pytest.approx(0.02)
    assert project.cases()[0]["runs"]["new"]["calls"] == 1


def test_repeat_accepts_a_file_or_a_cursor_that_the_variant_does_not_return(project):
    source = """
        import io, sqlite3
        def old(trial): return trial.repeat(io.BytesIO, b"1").getvalue()
        def new(trial):
            cursor = trial.repeat(sqlite3.connect(":memory:").execute, "select x'31'")
            return cursor.fetchone()[0]
    """
    project.code(source)
    row = project.measured()
    assert (row["outputs"], row["doubts"]) == ("match", [])


def test_a_generator_that_is_consumed_after_repeat_is_a_doubt(project):
    source = """
        def old(trial): return trial.repeat(lambda: [abs(n) for n in range(9)])
        def new(trial): return list(trial.repeat(map, abs, range(9)))
    """
    project.code(source)
    assert project.measured()["doubts"] == ["deferred-work"]


def test_outputs_that_follow_the_number_of_calls_are_blamed_on_that(project):
    source = """
        from clock import spend
        def old(trial, seconds=1e-4):
            gradient = [0.0]
            def step():
                spend(seconds)
                gradient[0] += 1
            trial.repeat(step)
            return gradient
        def new(trial): return old(trial, 1e-5)
    """
    project.code(source)
    told = project.refresh()
    assert "are called a different number of times" in told
    assert "widen the tolerance" not in told


@pytest.mark.parametrize("cost", [1e-4, 1])
def test_freeing_a_result_counts_for_short_and_long_calls_as_in_a_loop(project, cost):
    source = f"""
        from clock import spend
        class Result:
            def __init__(self): spend({cost})
            def __del__(self): spend({cost} / 2)
        def old(trial): trial.repeat(Result)
    """
    project.write("benchmarks/bench.py", source)
    project.declare(new="bench:old")
    assert project.measured()["median"] == pytest.approx(1.5 * cost)
