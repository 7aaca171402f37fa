"""Tables that hold a whole sweep, rates, or columns of their own. And `load()`, on those."""

import pytest

import sphinx_benchparity

WIDE = "N,Old (GB/s),New (GB/s)\n256.000000,100,200\n512.000000,100,400\n1024.000000,OOM,500\n"
LONG = """kernel,provider,metric_unit,x,y,gpu
norm,old,ms,1024,3.0,A100
norm,new,ms,1024,1.0,A100
norm,old,ms,2048,8.0,A100
norm,new,ms,2048,2.0,H100
norm,old,MB,1024,80,A100
norm,new,MB,1024,40,A100
rope,old,ms,1024,1.0,A100
rope,new_tiled,ms,1024,9.0,A100
"""
COLUMNS = 'by = ["x"], columns = { variant = "provider", value = "y" }'


def table(project, content, keys="", benchmark=""):
    project.write("benchmarks/t.csv", content)
    variant = f'{{ file = "t.csv"{keys and ", "}{keys} }}'
    project.declare(benchmark, old=variant, new=variant)


def test_a_wide_table_of_rates_becomes_a_sweep(project):
    table(project, WIDE, 'by = ["N"]', 'budget = { "byte/time" = "1.5x" }')
    rows = project.rows(variant="new")
    assert [row["case"] for row in rows] == [{"N": 256}, {"N": 512}, {"N": 1024}]
    assert [row["median"] for row in rows] == [2e11, 4e11, 5e11]
    assert [row["speedup"] for row in rows] == pytest.approx([2, 4, None])
    assert {(row["metric"], row["speedup_low"]) for row in rows} == {("byte/time", None)}
    assert [row["verdict"] for row in rows] == ["inconclusive", "inconclusive", None]
    assert [row["out_of_memory"] for row in project.rows("--case", "N=1024")] == [True, False]
    assert "unknown N '9'" in project.run("show", "--case", "N=9").err


@pytest.mark.parametrize(
    "content",
    [
        f"```csv\n{WIDE}```\n",
        WIDE + "* Lower clocks\n",
        WIDE.replace("GB/s", "GB/S"),
        WIDE.replace("(", "\N{FULLWIDTH LEFT PARENTHESIS}"),
        WIDE.replace("\n", "\n-,-,-\n", 1),
        "| " + WIDE.replace("\n", "\n--:,--:,--:\n", 1).replace(",", " | ").replace("\n", " |\n| "),
    ],
    ids=["fence", "footnote", "capitals", "brackets", "dashes", "markdown"],
)
def test_a_sweep_as_people_paste_it(project, content):
    table(project, content, 'by = ["N"]')
    found = [(row["case"]["N"], row["median"]) for row in project.rows(variant="new")]
    assert found == [(256, 2e11), (512, 4e11), (1024, 5e11)]


def test_where_picks_rows_of_a_long_table(project):
    table(project, LONG, COLUMNS + ', where = { kernel = "norm", metric_unit = "ms" }')
    rows = project.rows(variant="new")
    assert [row["speedup"] for row in rows] == pytest.approx([3, 4])
    assert [row["doubts"] for row in rows] == [[], ["pooled-rows"]]  # The GPUs differ there.
    assert "new_tiled" not in str(rows)
    table(project, LONG, COLUMNS + ', where = { metric_unit = "MB" }', 'memory = "gpu"')
    assert project.row("gpu_memory")["median"] == 40e6
    table(project, LONG, COLUMNS + ', where = { metric_unit = "MB" }, unit = "MiB"')
    assert project.row("host_memory")["median"] == 40 * 2**20


def test_repeats_in_a_case_give_an_interval_and_a_rate(project):
    lines = (
        f"{n},{name},{n * cost + repeat / 100}"
        for n in (1, 2)
        for name, cost in (("old", 2), ("new", 1))
        for repeat in range(3)
    )
    table(project, "\n".join(["n,variant,time", *lines]), 'by = ["n"]', "counts = { token = 10 }")
    row = project.row("token/time", case={"n": 2})
    assert (row["n"], row["median"]) == (3, 10 / 2.01)
    assert 1.9 < row["speedup_low"] < row["speedup_high"] < 2.1


@pytest.mark.parametrize(
    ("content", "unit", "metric", "median"),
    [
        ("old,new\n1,2", "TFLOP/s", "flop/time", 2e12),
        ("old,new\n1,2", "laps/s", "lap/time", 2),
        ("old (gbps),new (gbps)\n1,2", "GB/s", "byte/time", 2e9),
        ("old [FP16] (TFLOPS),new (TFLOPS)\n1,2", "", "flop/time", 2e12),
        ("old,new\nGiB/s,MiB/s\n1,2", "", "byte/time", 2**21),
        ("variant,time,unit\nold,1,it/s\nnew,2,it/s", "", "iteration/time", 2),
    ],
)
def test_a_rate_has_its_metric(project, content, unit, metric, median):
    table(project, content, f'unit = "{unit}"' if unit else "")
    if "[" in content:
        project.edit("benchmarks/benchparity.toml", "old = { ", 'old = { name = "old [FP16]", ')
    assert project.row(metric)["median"] == median


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["0.50", "-1"], [0.5, -1]),
        (["3.9", "3.10"], ["3.9", "3.10"]),
        (["sum", "max"], ["sum", "max"]),
        (["7B", "1e3"], ["7B", 1000]),
    ],
)
def test_a_case_is_named_as_its_cell_means_it(project, texts, values):
    table(project, "block,old,new\n" + "".join(f"{t},1,2\n" for t in texts), 'by = ["block"]')
    assert [row["case"]["block"] for row in project.rows(variant="new")] == values


@pytest.mark.parametrize(
    ("content", "keys", "told"),
    [
        (WIDE, 'by = ["M"]', "t.csv:1: has no column 'M', which the variant names in by"),
        (WIDE, 'by = ["N"], unit = "ms"', "gives the unit GB/s, but the variant has unit = 'ms'"),
        (WIDE, 'by = ["old"]', "would give the value and the case's old"),
        (WIDE + "Mean,1,1", 'by = ["N"]', "t.csv:5: is a 'Mean' row"),
        (WIDE + ",1,1", 'by = ["N"]', "t.csv:5: has no N"),
        (WIDE + "1024,1,1", 'by = ["N"]', "t.csv:4: 'OOM' is not a number"),
        ("N,old,new\n256.0,1,2", 'by = ["N"]', "may hold times or rates"),
        ("old (GB/s),new (ms)\n1,2", "", "would compare rates in B/s with times"),
        (LONG.replace("ms", "ms."), COLUMNS, "t.csv:2: 'ms.' is an unknown unit"),
        (LONG, COLUMNS, "t.csv:6: mixes times and sizes"),
        (LONG, COLUMNS + ', unit = "GB/s", where = { metric_unit = "ms" }', "t.csv:2: gives times"),
        (LONG, COLUMNS + ', where = { kernel = "nrom" }', "kernel=nrom. Did you mean 'norm'?"),
        (LONG, COLUMNS.replace("provider", "providr"), "Did you mean 'provider'?"),
        (LONG, 'columns = { value = "y" }', 'columns = { variant = "provider"'),
        (LONG, 'columns = { vale = "y" }', "columns.vale: unknown key 'vale'"),
        ('{"results": []}', 'by = ["N"]', "by is for tables"),
        ("n,old,new\n" + "".join(f"{n},1,1\n" for n in range(1001)), 'by = ["n"]', "1001 cases"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_table_or_key_is_named(project, content, keys, told):
    table(project, content, keys)
    finished = project.run("show")
    assert finished.status == 2
    assert told in " ".join(finished.err.split())


def test_load_gives_rows_and_flat_samples(project, monkeypatch):
    table(project, "block,size,old,new\n64,1,2,1\n", 'by = ["block", "size"]')
    results = sphinx_benchparity.load(project / "benchmarks/benchparity.toml")
    assert results.rows("j*") == project.rows()
    monkeypatch.chdir(project.folder)
    assert sphinx_benchparity.load().samples()[1] == {
        "benchmark": "job",
        "machine": "imported",
        "variant": "new",
        "block": 0,
        "round": 0,
        "metric": "time",
        "value": 1,
        "case_block": 64,
        "size": 1,
    }
    with pytest.raises(sphinx_benchparity.api.UserError, match="Did you mean 'job'"):
        results.rows("jbo")


@pytest.mark.parametrize(
    ("written", "cases"),
    [
        (["0.1", "0.9", "0.10", "0.20"], ["0.1", "0.9", "0.10", "0.20"]),
        (["0.9", "0.10"], ["0.9", "0.10"]),
        (["0.05", "0.10", "0.5"], [0.05, 0.1, 0.5]),
        (["0.10", "0.25"], [0.1, 0.25]),
        (["0.5", "0.25", "1.0"], [0.5, 0.25, 1]),
    ],
)
def test_versions_stay_as_written(project, written, cases):
    table(project, "v,old (ms),new (ms)\n" + "".join(f"{v},2,1\n" for v in written), 'by = ["v"]')
    assert [row["case"]["v"] for row in project.rows(variant="new")] == cases


@pytest.mark.parametrize(
    "content",
    [
        "variant,time (ms)\nold,80.0 ± 2.0\nnew,20.0 ± 1.0",
        "variant,time\nold,80 ms ± 2 ms\nnew,20 +/- 1 ms",
        "variant;time (ms)\nold;80,0±2,5%\nnew;20,0±1,5%",
        "variant,time,unit\nold,80,Latency (ms)\nnew,20,Latency [ms]",
    ],
)
def test_cells_as_other_tools_write_them(project, content):
    table(project, content)
    assert [row["median"] for row in project.rows()] == pytest.approx([0.08, 0.02])


def test_another_batch_size_is_a_doubt_also_across_two_files(project):
    for name, batch in (("old", 1024), ("new", 256)):
        project.write(f"benchmarks/{name}.csv", "variant,batch,time\n" + f"{name},{batch},1\n" * 3)
    project.declare(old='{ file = "old.csv" }', new='{ file = "new.csv" }')
    assert project.row()["doubts"] == ["pooled-rows"]


def test_many_models_and_a_column_of_runs_raise_no_alarm(project):
    others = "".join(f"old_{n},1,5\nnew_{n},1,5\n" for n in range(500))
    own = "".join(f"{name},{n % 3},5\n" for name in ("old", "new") for n in range(12))
    table(project, f"variant,run,time\n{others}{own}")
    assert not [each for each in project.row()["caveats"] if "names" in each or "pooled" in each]


def test_one_stall_does_not_turn_the_difference_against_the_ratio(project):
    table(project, "variant,time\n" + "old,6\nnew,8.4\n" * 200 + "old,40000\n")
    assert project.row()["difference"] == pytest.approx(2.1, abs=0.1)


def test_an_absolute_budget_does_not_pass_over_a_stall(project):
    table(
        project, "variant,time\n" + "old,1\nnew,1\n" * 24 + "new,30\n", "", 'budget.time = "0.6 s"'
    )
    assert project.row()["verdict"] == "inconclusive"
    assert "cost much more than the typical" in project.run("check", "--strict").out
