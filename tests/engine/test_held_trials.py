"""A short call is set up once in each worker, unless two set-ups cannot stand side by side."""

from collections import Counter

import pytest

LOGGED = """
    import os, pathlib, socket
    from clock import spend
    seen = []
    def run(trial, cost):
        seen.append(trial.warmup)
        trial.metric("set_ups", len(seen))
        trial.metric("warm_ups", sum(seen))
        trial.count(item=4)
    {body}
    def old(trial): return run(trial, 1e-4)
    def new(trial): return run(trial, 3e-4)
"""


def measure(project, body, keys="rounds = 4"):
    project.code(LOGGED.format(body="    " + body.replace("\n", "\n        ")), keys)
    return project.measured()


@pytest.mark.parametrize(
    "call",
    ["trial.repeat(spend, cost)", "trial.repeat_with_setup(spend, lambda: spend(1) or (cost,))"],
)
def test_each_worker_sets_up_once_and_times_a_batch_in_each_round(project, call):
    row = measure(project, f"{call}\nreturn trial.seed")
    assert (row["ratio"], row["n"], row["outputs"]) == (pytest.approx(3), 12, "match")
    assert project.row("time/item")["median"] == pytest.approx(3e-4 / 4)
    set_ups, warm_ups = project.row("set_ups"), project.row("warm_ups")
    assert (set_ups["median"], set_ups["n"], warm_ups["median"]) == (1, 3, 0)


@pytest.mark.parametrize(
    ("body", "keys"),
    [
        (
            "pathlib.Path('shared').write_text(str(cost))\n"
            "trial.repeat(lambda: spend(float(pathlib.Path('shared').read_text())))",
            "",
        ),
        (
            "import ctypes; libc = ctypes.CDLL(None); file = libc.open(b'shared', 65, 0o600)\n"
            "libc.write(file, str(cost).ljust(999).encode(), 999), libc.close(file)\n"
            "trial.repeat(lambda: spend(float(pathlib.Path('shared').read_text())))",
            "",
        ),
        (
            "with socket.socket(socket.AF_UNIX) as server:\n"
            "    server.bind('\\0' + os.getcwd()[-90:]), trial.repeat(spend, cost)",
            "",
        ),
        (
            "import fcntl\nwith open('work.py') as file:\n"
            "    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB), trial.repeat(spend, cost)",
            "",
        ),
        ("trial.repeat(lambda items: spend(cost) or items.reverse(), [1, 2])", ""),
        ("trial.repeat(spend, cost)", "resident = false"),
    ],
    ids=["file", "file from C", "socket", "lock", "changed input", "not resident"],
)
def test_a_round_is_a_whole_trial_where_set_ups_cannot_stand_together(project, body, keys):
    assert measure(project, body, f"blocks = 1\n{keys}")["ratio"] == pytest.approx(3)
    assert project.row("warm_ups")["median"] == 1


def test_a_variant_that_repeats_nothing_with_some_seed_gets_whole_trials(project):
    body = (
        "trial.repeat(spend, cost) if 'rehearsal' in trial._region.repeater._kind else spend(cost)"
    )
    assert measure(project, body, "blocks = 1\nrounds = 4")["ratio"] == pytest.approx(3)


def test_a_held_trial_goes_on_when_its_rival_fails(project):
    source = """
        from clock import spend
        def old(trial): trial.repeat(spend, 1e-4)
        def new(trial):
            trial.repeat(spend, 1e-4)
            assert trial._region.repeater._kind == "rehearsal", "too late"
    """
    project.code(source)
    assert "too late" in project.refresh(status=1)
    assert project.row(variant="old")["n"] == 6


WARMING = """
    import itertools
    from clock import spend
    calls = itertools.count()
    def old(trial): spend(0.08)
    def new(trial): spend({cost})
"""


@pytest.mark.parametrize("slow_calls", [2, 4, 5])
def test_a_job_gets_warm_ups_until_its_trials_stop_getting_quicker(project, slow_calls):
    project.code(WARMING.format(cost=f"0.16 if next(calls) < {slow_calls} else 0.04"), "rounds = 5")
    row = project.measured()
    assert (row["ratio"], row["doubts"]) == (pytest.approx(0.5), [])
    times = [each["values"]["time"] for each in project.cases()[0]["timing"]]
    assert Counter(round(each, 3) for each in times) == {0.08: 15, 0.04: 15}


def test_a_job_that_no_warm_up_warms_is_in_doubt(project):
    cost = "0.01 if trial.warmup else 0.16 if next(calls) < 3 else 0.04"
    project.code(WARMING.format(cost=cost), "rounds = 5")
    assert project.measured()["doubts"] == ["still-warming"]
    assert project.run("check", "--strict").status == 1


def test_one_disturbed_block_does_not_remove_the_first_call(project):
    source = """
        from clock import spend
        first = [3]
        def run(trial):
            if trial._warmup and trial.seed % 5 == trial.params["disturbed"]: trial.warmup
            spend(first.pop() if first else 1)
    """
    project.write("benchmarks/bench.py", source)
    variants = {f"at{n}": f'{{ call = "bench:run", params.disturbed = {n} }}' for n in range(5)}
    project.declare("blocks = 5", **variants)
    project.refresh()
    sampled = [sample["variant"] for sample in project.cases()[0]["first_call"]]
    counts = list(map(sampled.count, variants))
    assert 3 in counts
    assert set(counts) <= {0, 3, 4}


def test_compiling_is_no_caveat_and_giving_it_up_is_a_doubt(project):
    source = """
        import torch
        def layer(x): return x * 2 + 1
        fast = torch.compile(layer, backend="eager", dynamic=False)
        torch._dynamo.config.recompile_limit = 2
        def old(trial, sizes=(2, 3)): [fast(torch.ones(size)) for size in sizes]
        def new(trial): old(trial, (2, 3, 4))
    """
    project.code(source, 'blocks = 1\ndevice = "cpu"\naccept = ["too-short"]')
    assert project.measured()["doubts"] == ["eager-fallback"]
    assert "first call" not in str(project.rows(metric="time"))
    assert project.row(variant="old")["doubts"] == []


def test_jax_compiling_in_its_first_call_is_no_caveat(project):
    source = """
        import jax
        double = jax.jit(lambda x: jax.numpy.sort(x) * 2)
        def old(trial): return trial.repeat(double, jax.numpy.ones(9))
        new = old
    """
    project.code(source, "blocks = 1")
    assert "first call" not in str(project.measured()["caveats"])
