"""The numbers that come out, on a real GPU or on the CUDA stub."""

import pytest

MIB = 2**20
QUICK = 'device = "cuda"\nblocks = 1\nrounds = 4\n'  # Each fresh worker takes a GPU 2 s.
KERNELS = """
    import torch
    def kernel(milliseconds):  # At 1 GHz. Cards differ, so only ratios are known.
        torch.cuda._sleep(int(milliseconds * 1e6))
    def marker():
        return torch.ones(1, device="cuda")
"""
ALLOCATORS = {
    "torch": "import torch\ndef mib(n): return torch.ones(n * 2**18, device='cuda')",
    "cupy": 'import cupy\ndef mib(n): return cupy.ones(n * 2**20, "uint8")',
    "jax": 'import jax\ndef mib(n): return jax.numpy.ones(n * 2**20, "uint8")',
}
GREEDY = """
    import torch
    def take(trial):
        take.held = None
        size = int(torch.cuda.mem_get_info()[1] * trial.params["share"])
        tensor = torch.empty(size, dtype=torch.uint8, device=trial.device)
        take.held = tensor if trial.params.get("hold") else None
        torch.cuda._sleep(5_000_000)
    def old(trial):
        trial.params["share"] = min(trial.params["share"], trial.params.get("most", 1))
        take(trial)
    new = take
"""


@pytest.mark.gpu
def test_a_region_holds_all_its_own_queued_work_and_none_from_before(project):
    source = """
    def old(trial):
        done = marker()
        with trial.timed():
            kernel(10)
            done.item()
    def new(trial):
        marker(), kernel(50)
        with trial.timed():
            trial.phase("first")
            kernel(5)
            trial.phase("second")
            kernel(15)
    """
    project.code(KERNELS + source, QUICK)
    row = project.measured()
    assert (row["ratio"], row["doubts"]) == (pytest.approx(2, rel=0.05), [])
    phases = [project.row(f"time.{name}")["median"] / row["median"] for name in ("first", "second")]
    assert phases == pytest.approx([0.25, 0.75], rel=0.05)


@pytest.mark.gpu
def test_timed_trials_find_the_allocator_warm(project):
    source = """
    def old(trial):
        marker()
        with trial.timed():
            kernel(4)
    def new(trial):
        with trial.timed():
            torch.empty(2**31, dtype=torch.uint8, device="cuda"), kernel(4)
    """
    project.code(KERNELS + source, QUICK)
    assert project.measured()["ratio"] == pytest.approx(1, rel=0.05)


@pytest.mark.parametrize("cache", ["warm", "cold"])
@pytest.mark.gpu
def test_a_short_kernel_reads_in_proportion_to_a_long_one(project, cache):
    source = """
    def old(trial, milliseconds=20):
        marker()
        trial.count(flop=milliseconds)
        trial.repeat(kernel, milliseconds=milliseconds)
    def new(trial): old(trial, 0.4)  # At 2 GHz, its margin is four times what two events cost.
    """
    project.code(KERNELS + source, QUICK + f'gpu_cache = "{cache}"\naccept = ["unequal-work"]')
    row = project.measured()
    assert (row["ratio"], row["doubts"]) == (pytest.approx(0.02, rel=0.1), [])
    assert project.row("time/flop")["ratio"] == pytest.approx(1, rel=0.1)
    assert "The first call" not in str(row["caveats"])  # It only loaded its kernels.
    told = {"warm": "with a warm L2 cache", "cold": "L2 cache overwritten before each call"}
    assert told[cache] in project.run("show").out


@pytest.mark.parametrize(
    "library",
    [*(pytest.param(name, marks=pytest.mark.gpu) for name in ("torch", "cupy")), "cupy"],
    ids=["torch", "cupy", "fake-cupy"],
    indirect=True,
)
def test_a_cold_cache_slows_a_kernel_whose_data_would_fit_into_it(project, library):
    add = {"torch": "x.add_, 1", "cupy": "x.__iadd__, 1"}[library]
    make = {"torch": 'torch.ones(2**22, device="cuda")', "cupy": 'cupy.ones(2**22, "float32")'}
    source = (
        f"import {library}\ndef old(t):\n    x = {make[library]}\n    t.repeat({add})\nnew = old"
    )
    medians = []
    for cache in ("warm", "cold"):
        project.code(source, QUICK + f'gpu_cache = "{cache}"')
        medians.append(project.measured()["median"])
    assert 1.1 < medians[1] / medians[0] < 4  # Overwriting the cache would be far more.


@pytest.mark.gpu
def test_work_on_another_stream_is_waited_for_or_refused(project):
    source = """
    def old(trial): marker(), trial.repeat(kernel, 0.1)
    def new(trial):
        side = torch.cuda.Stream()
        def aside():
            with torch.cuda.stream(side):
                kernel(0.1)
        marker(), trial.repeat(aside)
    """
    project.code(KERNELS + source, QUICK)
    assert project.measured()["ratio"] == pytest.approx(1, rel=0.05)
    project.code(KERNELS + source, QUICK + 'gpu_cache = "cold"')
    assert "'new' leaves work on another stream" in project.refresh(status=1)


@pytest.mark.parametrize(  # On a real GPU, `doctor` checks the same.
    "library", [pytest.param("torch", marks=pytest.mark.stub), "cupy", "jax"], indirect=True
)
def test_a_planted_peak_and_leak(project, library):
    source = "\nkept = []\ndef old(t): t.repeat(lambda: mib(2) is None)\n"
    source += "def new(t): t.repeat(lambda: mib(258) is None), kept.append(mib(1))"
    project.code(ALLOCATORS[library] + source, QUICK + 'passes = ["memory", "leak"]')
    peak = project.measured("gpu_memory")
    assert peak["difference"] == pytest.approx(256 * MIB, rel=0.01)
    assert ("with the warm-up" in str(peak["caveats"])) == (library == "jax")
    assert project.row("gpu_leak")["difference"] == pytest.approx(MIB, rel=0.01)


@pytest.mark.gpu
def test_workers_that_do_not_fit_together_are_measured_one_at_a_time(project):
    project.code(GREEDY, QUICK + "sweep.share = [0.6, 0.1]")
    project.refresh()
    rows = project.rows(metric="time", variant="new")
    assert [(row["n"], row["ratio"]) for row in rows] == [(4, pytest.approx(1, rel=0.05))] * 2
    assert [case["conditions"].get("resident", True) for case in project.cases()] == [False, True]


@pytest.mark.gpu
def test_running_out_of_memory_because_of_a_neighbour_is_never_a_result(project):
    project.code(GREEDY)
    variants = {name: f'{{ call = "bench:{name}", expect = ["oom"] }}' for name in ("old", "new")}
    project.declare(QUICK + "params = { share = 0.6, hold = true }", **variants)
    project.refresh()
    assert [row["n"] for row in project.rows(metric="time")] == [4, 4]


@pytest.mark.gpu
def test_an_allocator_that_retries_because_of_a_neighbour_is_not_timed(project):
    source = """
    def take(share):
        torch.empty(int(torch.cuda.mem_get_info()[1] * share), dtype=torch.uint8, device="cuda")
    def old(trial): take(0.38), kernel(10)
    def new(trial):
        take(0.38), trial.warmup or take(0.39), kernel(10)
        trial.metric("retries", torch.cuda.memory_stats()["num_alloc_retries"])
    """
    project.code(KERNELS + source, QUICK)
    assert (project.measured()["doubts"], project.row("retries")["median"]) == ([], 0)


@pytest.mark.gpu
def test_an_expected_oom_is_a_result_and_the_next_case_runs_cleanly(project):
    project.code(GREEDY, keys := QUICK + "sweep.share = [2, 0.1]\nparams.most = 0.1")
    assert 'give the variant expect = ["oom"]' in project.refresh(status=1)
    project.declare(keys, old="bench:old", new='{ call = "bench:new", expect = ["oom"] }')
    project.refresh()
    rows = project.rows(metric="time")
    assert [(row["state"], row["n"]) for row in rows] == [
        ("fresh", 4),
        ("skipped", 0),
        *[("fresh", 4)] * 2,
    ]
    assert all(case["conditions"].get("resident", True) for case in project.cases())


@pytest.mark.gpu
def test_every_variant_pays_for_its_cublas_workspace_but_a_short_call(project):
    source = """
        import torch
        def product(x): return (x @ x).sum()
        def data(): return torch.ones(512, 512, device="cuda")
        def keeps(trial): product(data())
        def clears(trial): product(data()), torch._C._cuda_clearCublasWorkspaces()
        def short(trial): trial.repeat(product, data())
    """
    project.write("benchmarks/bench.py", source)
    variants = {name: f"bench:{name}" for name in ("keeps", "clears", "short")}
    project.declare('device = "cuda"\nblocks = 1\npasses = ["memory"]', **variants)
    project.refresh()
    keeps, clears, short = (row["median"] for row in project.rows(metric="gpu_memory"))
    assert keeps == clears > 8 * MIB > short


@pytest.mark.gpu
def test_the_memory_pass_keeps_the_workspace_of_a_cuda_graph(project):
    source = """
        import functools, torch
        @functools.cache
        def captured():
            x, graph = torch.ones(512, 512, device="cuda"), torch.cuda.CUDAGraph()
            x @ x
            with torch.cuda.graph(graph):
                x + 1
            return graph, x, torch.cuda.memory_allocated()
        def old(trial):
            graph, _, held = captured()
            assert torch.cuda.memory_allocated() == held, "its workspace was freed"
            with trial.timed():
                graph.replay()
    """
    project.write("benchmarks/bench.py", source)
    project.declare('device = "cuda"\nblocks = 1\npasses = ["memory"]', new="bench:old")
    assert project.measured("gpu_memory")["state"] == "fresh"
