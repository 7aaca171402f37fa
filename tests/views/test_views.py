"""What a page says and draws for sweeps, rates and several benchmarks, without a build."""

import re

import pytest
import steady

import made_up
from sphinx_benchparity.analysis.intervals import Estimate
from sphinx_benchparity.model.errors import UserError
from sphinx_benchparity.model.record import OwnMetric, Run
from sphinx_benchparity.project import Project
from sphinx_benchparity.project.options import Options
from sphinx_benchparity.render import images, markdown
from sphinx_benchparity.render.images import draw
from sphinx_benchparity.render.shapes import look
from sphinx_benchparity.views import page
from sphinx_benchparity.views.document import Fold, RepeatRemover, Table, plain
from sphinx_benchparity.views.plots.catalogue import colours
from sphinx_benchparity.views.plots.chart import Chart, Panel, Series

SHAPES = """batch,seq,dtype,old,new
8,128,bf16,4,2
4,256,bf16,8,2.5
1,1024,bf16,OOM,5
8,128,fp32,6,7.5
4,256,fp32,12,8
1,1024,fp32,OOM,OOM
"""


def imported(project, content, by, keys="", name="job", variants=("old", "new")):
    """A table of seconds."""
    project.write(f"benchmarks/{name}.csv", content)
    file = f"{{ file = '{name}.csv', by = {by}, unit = 's' }}"
    project.declare(keys, name=name, add=name != "job", **dict.fromkeys(variants, file))


@pytest.fixture
def shapes(project):
    imported(project, SHAPES, ["batch", "seq", "dtype"], "counts = { flop = 4e13, token = 8 }")
    return project


def blocks(project, target="job", **options):
    asked = Options(target, tuple(options.items()))
    return page.compose(
        Project.open(None, project.folder).report(asked.query(), parts=asked.parts()), asked.view()
    )


def only(kind, project, target="job", **options):
    (found,) = (each for each in blocks(project, target, **options) if isinstance(each, kind))
    return found


def words(project, target="job", **options):
    return markdown.render(blocks(project, target, **options))


def cells(table):
    return [[column.title for column in table.columns], *([*map(plain, r)] for r in table.rows)]


def test_a_line_chart_has_a_panel_for_each_other_key_and_a_gap_for_oom(shapes):
    chart = only(Chart, shapes, plot="line", metrics="flop/time")
    assert (
        chart.value_label == "Compute throughput (TFLOP/s), higher is better; outputs not checked"
    )
    assert [panel.title for panel in chart.panels] == ["dtype=bf16", "dtype=fp32"]
    assert chart.panels[0].ticks == [(128, "128\n(8)"), (256, "256\n(4)"), (1024, "1024\n(1)")]
    old, new = chart.panels[0].series
    assert old.label == "old (OOM in 2 of 6)"
    assert [place for place, _ in old.points] == [128, 256]
    assert old.notes[-1] == (1024, "OOM")
    assert [each.value for _, each in new.points] == pytest.approx([20, 16, 8])


def test_x_chooses_the_key_and_one_that_is_no_number_gets_bars(shapes):
    chart = only(Chart, shapes, x="dtype")
    assert (chart.kind, chart.position_label) == ("columns", "dtype")
    assert chart.panels[1].title == "batch=4, seq=256"
    assert [series.notes for series in chart.panels[1].series] == [
        [(0, "8.00"), (1, "12.0")],
        [(0, "2.50\n3.20× faster"), (1, "8.00\n1.50× faster")],
    ]


def test_bars_carry_the_interval_of_their_figure(project):
    imported(project, "n,old,new\n1,4,1.0\n1,4,1.1\n1,4,1.3\n", ["n"])
    ((_, level),) = only(Chart, project, plot="bar").panels[0].series[1].points
    assert level.value == pytest.approx((1.0 * 1.1 * 1.3) ** (1 / 3))
    assert 0.7 < level.low < level.value < level.high < 1.7


@pytest.mark.parametrize(("plot", "start"), [("line", pytest.approx(2, 0.1)), ("bar", 1)])
def test_a_log_scale_is_named_and_leaves_every_bar_a_length(shapes, plot, start):
    axes = draw(only(Chart, shapes, plot=plot, scale="log")).axes[0]
    assert (axes.get_yscale(), axes.get_ylim()[0]) == ("log", start)
    assert "(log scale)" in " ".join(axes.get_ylabel().split())


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"x": "sqe"}, "Did you mean 'seq'?"),
        ({"x": "seq", "plot": "box"}, "needs the plot line, bar, sweep or heatmap"),
        ({"scale": "log", "plot": "histogram"}, "Remove :scale:"),
        ({"scale": "logs"}, "Did you mean 'log'?"),
        ({"layout": "wider"}, "Did you mean 'wide'?"),
    ],
)
def test_an_option_that_cannot_apply_is_a_mistake(shapes, options, told):
    with pytest.raises(UserError, match=re.escape(told)):
        blocks(shapes, **options)


def test_many_variants_differ_without_colour(project):
    names = [f"v{number}" for number in range(12)]
    imported(project, f"n,{','.join(names)}\n1{',1' * 12}\n", ["n"], variants=names)
    found = [look(each.colour) for each in only(Chart, project).panels[0].series]
    assert len({look.marker for look in found}) == len({look.hatch for look in found}) == 12


def test_a_hatch_shows_in_an_svg(shapes):
    svg = images.image(only(Chart, shapes, plot="bar", case="dtype=bf16"), "svg")[0].decode()
    pattern = r'<pattern.*?<rect[^>]* fill="(#\w+)".*?stroke: (#\w+)'
    ((face, hatch),) = re.findall(pattern, svg, re.DOTALL)
    assert face != hatch


def test_a_wide_table_has_a_column_for_each_key_and_metric(shapes):
    table = only(Table, shapes, layout="wide", metrics="flop/time, time", case="dtype=bf16")
    assert [" | ".join(row) for row in cells(table)] == [
        "batch | seq | dtype | Variant | Compute throughput (TFLOP/s) | Change | Time (s)",
        "8 | 128 | bf16 | old | 10.0 | baseline | 4.00",
        " |  |  | new | 20.0 | 2.00× faster | 2.00",
        "4 | 256 | bf16 | old | 5.00 | baseline | 8.00",
        " |  |  | new | 16.0 | 3.20× faster | 2.50",
        "1 | 1024 | bf16 | old | OOM | baseline | OOM",
        " |  |  | new | 8.00 |  | 5.00",
    ]


def test_a_metric_that_one_machine_lacks_gets_one_line_beside_a_wide_table(project):
    project.declare()
    steady.store(project, {"old": 1, "new": 1.25}, machine="small")
    made = steady.record(project, {"old": 1, "new": 1.25})
    made.metrics["heat"] = OwnMetric("K", "lower")
    for sample in made.cases[0].timing:
        sample.values["heat"] = -5
    made_up.store(project, made)
    told = words(project, show="table", layout="wide", metrics="time, heat")
    assert told.count("not measured") == 1
    assert "Heat was not measured" in told
    assert "| Change | Heat (K) | Change |" in told


def test_a_sweep_gets_one_sentence_for_a_time_and_its_rates(shapes):
    told = words(shapes, show="summary", metrics="time, flop/time, token/time")
    assert told.startswith(
        "Compared with old, new ranges from **25.0% longer** at batch=8, seq=128, dtype=fp32 to "
        "**3.20× faster** at batch=4, seq=256, dtype=bf16 (compared in 4 of 6 cases, "
        "no interval). old runs out of memory in 2 cases. new runs out of memory in 1 case."
    )
    assert told.count("ranges from") == 1


def test_a_rate_with_a_budget_keeps_its_own_sentence(project):
    keys = 'counts = { token = 8 }\nbudget = { "token/time" = "2x" }'
    imported(project, SHAPES, ["batch", "seq", "dtype"], keys)
    assert "against the budget of 2" in words(project, show="summary", metrics="time, token/time")


@pytest.mark.parametrize(("new", "told"), [(1, "is **3.20× faster**"), (2.4, "25.0% less time")])
def test_only_a_large_gain_reads_as_a_factor(project, new, told):
    imported(project, f"n,old,new\n1,3.2,{new}\n", ["n"])
    assert told in words(project, show="summary")


def test_a_scorecard_has_one_table_and_one_ratio_plot(shapes):
    imported(shapes, "n,old,new\n1,2,3\n", ["n"], name="other")
    rows = cells(only(Table, shapes, "job other", plot="ratio", case="dtype=bf16"))
    assert rows[3] == ["job, batch=1, seq=1024, dtype=bf16", "OOM", "5.00 s"]
    (panel,) = only(Chart, shapes, "job other", plot="ratio", case="dtype=bf16").panels
    assert len(panel.series) == 4
    ratios = [each.value for series in panel.series for _, each in series.points]
    assert ratios == pytest.approx([0.5, 0.3125, 1.5])


def test_a_large_sweep_gets_lines_and_a_bounded_number_of_panels(project):
    lines = (f"{a},{b},2,1" for a in range(50) for b in range(20))
    imported(project, "\n".join(["a,b,old,new", *lines]), ["a", "b"])
    chart = only(Chart, project)
    assert (chart.kind, chart.position_label, len(chart.panels)) == ("line", "a", 12)
    assert len(chart.description) < 300
    told = words(project, show="summary, plot", plot="box")
    assert "the first 12 of 1000 panels." in told
    assert len(told) < 1000


def test_a_caveat_appears_once_with_its_cases_and_its_remedy_in_the_terminal(project):
    trials = {1: 3, 2: 4, 3: 10}
    lines = (f"{a},{b},2,1" for a, count in trials.items() for b in (1, 2) for _ in range(count))
    imported(project, "\n".join(["a,b,old,new", *lines]), ["a", "b"])
    told = words(project)
    assert re.findall(r"(At \S+ Only \d) ", told) == ["At a=1: Only 3", "At a=2: Only 4"]
    assert "Repeat the run" not in told
    assert "Repeat the run" in project.run("show").out


def test_a_caveat_counts_the_cases_whose_names_would_be_long(project):
    trials = {(4, 1): 3, (2, 2): 3, (1, 4): 10}
    lines = (f"{a},{b},2,1" for (a, b), count in trials.items() for _ in range(count))
    imported(project, "\n".join(["a,b,old,new", *lines]), ["a", "b"])
    assert "In 2 of 3 cases: Only 3 " in words(project)


def test_provenance_alone_comes_with_the_caveats(project):
    imported(project, "n,old,new\n1,2,3\n1,2,4\n1,3,4\n", ["n"])
    assert "with fewer than 10" in markdown.render(blocks(project, show="provenance"))
    assert "with fewer than 10" not in markdown.render(blocks(project, show="source"))


def test_provenance_and_caveats_are_given_once_where_results_share_them(project):
    project.declare()
    project.declare(name="other", add=True)
    for name in ("job", "other"):
        steady.store(project, {"old": 1, "new": 1.25}, name=name)
    imported(project, "n,old,new\n1,2,3\n", ["n"], name="table")
    repeats = RepeatRemover()
    results = [repeats.shortened(blocks(project, t)) for t in ("job other", "job", "table", "job")]
    lines = [block.origin for result in results for block in result if isinstance(block, Fold)]
    assert [line[:11] for line in lines] == [
        *("Measured on", "Measured as", "Imported fr", "Measured on")
    ]
    texts = list(map(markdown.render, results))
    assert ["**Machine:**" in text for text in texts] == [True, False, True, True]
    again = markdown.render(repeats.shortened(blocks(project, "job")))
    assert "The caveats above apply here too." in again
    assert "Only 2 blocks" not in again
    assert "cache refresh job --force" in texts[1]


def test_a_skipped_case_gets_a_line_and_wrong_outputs_get_no_point(project):
    project.declare("sweep = { n = [1, 3] }")
    wrong = {"new": Run("measured", outputs="mismatch")}
    steady.store(project, {"old": 1, "new": 0.1}, {"n": 1}, runs=wrong)
    skipped = dict.fromkeys(("old", "new"), Run("skipped", "it needs a GPU"))
    steady.store(project, {}, {"n": 3}, runs=skipped)
    assert "Not run at n=3: it needs a GPU." in words(project)
    assert len(only(Table, project).rows) == 2
    new = only(Chart, project, plot="line").panels[0].series[1]
    assert (new.label, new.points) == ("new (outputs differ)", [])


def test_an_expected_lack_of_memory_reads_oom(project):
    project.write("benchmarks/b.py", "def hungry(trial): raise MemoryError")
    project.declare("blocks = 1", old="work:run", new='{ call = "b:hungry", expect = ["oom"] }')
    project.refresh()
    assert cells(only(Table, project))[2] == ["new", "OOM"]
    assert "new runs out of memory." in words(project)


def test_a_memory_plot_is_never_narrower_than_the_resolution():
    series = Series("new", "new", 0, [(0, Estimate(20.01))], samples=[20.0, 20.01, 20.02])
    chart = Chart("histogram", "MiB", [Panel("", [series])], resolution=0.25, from_zero=False)
    low, high = draw(chart).axes[0].get_xlim()
    assert (high - low, (high + low) / 2) == pytest.approx((0.5, 20.01))


def test_two_variants_get_clear_colours_however_many_others_the_site_has(project):
    for n in range(5):
        project.declare(name=f"job{n}", add=n > 0, **{f"a{n}": "work:run", f"b{n}": "work:run"})
    chosen = colours(Project.open(None, project.folder).declaration)
    assert all(chosen[f"a{n}"] != chosen[f"b{n}"] for n in range(5))
    assert max(chosen.values()) < 4


def test_a_summary_does_not_say_up_to_when_a_noisy_case_may_cost_more(project):
    steady = "".join(f"1,10,{new}\n" for new in (10.9, 11, 11.1) * 3)
    noisy = "".join(f"2,10,{new}\n" for new in (6, 13, 24) * 3)
    lines = (f"{line},10\n" for line in (steady + noisy).splitlines())
    imported(project, "n,old,new,same\n" + "".join(lines), ["n"], variants=("old", "new", "same"))
    told = words(project, show="summary")
    assert "new ranges **from no clear difference to 10" in told
    assert "up to" not in told
