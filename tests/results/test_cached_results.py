"""A huge gain that the first call did not have is a lookup, and supports no claim."""

import pytest

pytestmark = pytest.mark.usefixtures("two_blocks")
SOURCE = """
    import functools
    from clock import spend
    from sphinx_benchparity.worker.meters import compilers
    @functools.cache
    def once(seconds, compiles):
        spend(seconds)
        compiles and compilers._count()
    def work(first=0, later=1e-6, compiles=False): once(first, compiles), spend(later)
    def repeated(trial): trial.repeat(lambda: work(**trial.params))
"""


def variant(kind="function", **params):
    target = "work" if kind == "function" else "repeated"
    listed = ", ".join(f"{key} = {value}" for key, value in params.items())
    return f'{{ {kind} = "bench:{target}", params = {{ {listed} }} }}'


def findings(project):
    """By variant: its doubts, and whether its own first call is mentioned."""
    rows = project.rows(metric="time")
    return {
        row["variant"]: (row["doubts"], f"first call of {row['variant']}" in str(row["caveats"]))
        for row in rows
    }


@pytest.mark.parametrize("kind", ["function", "call"])
def test_only_a_huge_gain_that_the_first_call_lacked_is_in_doubt(project, kind):
    project.write("benchmarks/bench.py", SOURCE)
    project.declare(
        'budget.time = "5%"',
        old=variant(kind, later=0.006),
        new=variant(kind, first=0.005),
        quick=variant(kind),
        better=variant(kind, first=0.002),
        cold=variant(kind, first=0.004, later=2e-5),
        modest=variant(kind, first=0.02, later=1e-4),
    )
    project.refresh()
    assert findings(project) == {
        "old": ([], False),
        "new": (["cached-result"], True),
        "quick": ([], False),
        "better": ([], True),
        "cold": ([], False),
        "modest": ([], True),
    }
    assert (project.row()["verdict"], project.row("first_call")["doubts"]) == ("inconclusive", [])
    assert project.run("check", "--strict").status == 1
    project.edit("benchmarks/benchparity.toml", "budget", 'accept = ["cached-result"]\nbudget')
    assert project.run("check", "--strict").status == 0


def test_a_cached_baseline_is_in_doubt_even_with_no_warm_up_and_a_compiler_is_no_cache(project):
    project.write("benchmarks/bench.py", SOURCE)
    slow = variant("call", later=0.006)
    project.declare("warmups = 0", old=variant("call", first=0.005), new=slow)
    compiling = variant("call", first=1, compiles="true")
    project.declare(name="jit", add=True, old=slow, new=compiling)
    project.refresh()
    assert project.row(benchmark="job")["doubts"] == ["cached-result"]
    assert project.row(benchmark="jit")["doubts"] == []


def test_a_change_that_adds_a_cache_does_not_pass_a_strict_comparison(project):
    project.write("benchmarks/bench.py", SOURCE.replace("later=1e-6", "later=0.001"))
    project.declare(new=variant())
    project.commit()
    project.edit("benchmarks/bench.py", "first=0, later=0.001", "first=0.0015, later=5e-7")
    finished = project.run("compare", "HEAD", "--strict")
    assert finished.status != 0
    assert "may come from a stored result" in " ".join(finished.out.split())
