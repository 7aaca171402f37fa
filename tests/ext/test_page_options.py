"""What an author can choose about a table or a plot, in a page, in conf.py and from Python."""

import re

import pytest

import made_up
import sphinx_benchparity
from sphinx_benchparity.api import UserError
from sphinx_benchparity.model.record import OwnMetric
from sphinx_benchparity.project import Project, showing
from sphinx_benchparity.project.options import Options
from sphinx_benchparity.views import prose
from sphinx_benchparity.views.document import CodeBlock, Paragraph, Table, plain
from workspace import costing, text_of

COSTS = {"old": 0.003, "slow": 0.027, "quick": 0.001}


@pytest.fixture
def job(project):
    """Each trial has two phases, and `slow` spends a larger share in the first."""
    project.declare('title = "Parsing"', **dict.fromkeys(COSTS, costing(1)))
    blocks = {name: [[cost] * 2] * 10 for name, cost in COSTS.items()}
    made = made_up.record(project, made_up.TODAY, {}, blocks)
    made.metrics = dict.fromkeys(["time.read", "time.write"], OwnMetric("s", "lower"))
    for sample in made.cases[0].timing:
        share, time = 0.9 if sample.variant == "slow" else 0.5, sample.values["time"]
        sample.values |= {"time.read": share * time, "time.write": (1 - share) * time}
    made_up.store(project, made)
    return project


@pytest.fixture
def grid(project):
    """`new` gains with `b`, and loses at a=1. `same` is as quick as `old`."""
    cases = [(a, b) for a in (1, 2, 3) for b in (10, 20)]
    lines = [f"{a},{b},{n},6,{12 if a == 1 else 20 / b},6" for a, b in cases for n in range(10)]
    project.write("benchmarks/t.csv", "\n".join(["a,b,block,old,new,same", *lines]))
    file = "{ file = 't.csv', by = ['a', 'b'], unit = 's' }"
    project.declare(old=file, new=file, same=file)
    return project


def found(kind, project, **options):
    asked = Options("job", tuple(options.items()))
    blocks, _ = showing.section(Project.open(None, project.folder), asked)
    return [block for block in blocks if isinstance(block, kind)]


def table(project, **options):
    (only,) = found(Table, project, **options)
    lines = [[column.title for column in only.columns], *([*map(plain, r)] for r in only.rows)]
    return [" | ".join(line) for line in lines]


def plot(project, **options):
    return sphinx_benchparity.load(project / "benchmarks/benchparity.toml").plot("job", **options)


def texts(labels):
    return [label.get_text() for label in labels]


def test_a_table_words_each_change_as_the_summary_does(job):
    assert table(job) == [
        "Variant | Time (ms) | Change",
        "old | 3.00 | baseline",
        "slow | 27.0 | 9.00× slower",
        "quick | 1.00 | 3.00× faster",
    ]


def test_columns_order_and_unit(job):
    assert table(job, columns="difference, ratio", unit="us", variants="quick, old") == [
        "Variant | Difference in time (us) | Ratio in time",
        "quick | -2000 | 0.33×",
        "old |  | ",
    ]
    assert [line.split()[0] for line in table(job, sort="value")[1:]] == ["quick", "old", "slow"]


@pytest.mark.parametrize(("budget", "columns"), [("5%", 4), ("1 ms", 5)])
def test_only_a_budget_that_is_an_amount_brings_the_difference(job, budget, columns):
    job.edit("benchmarks/benchparity.toml", "title =", f'budget.time = "{budget}"\ntitle =')
    assert len(table(job)[0].split(" | ")) == columns
    assert prose.number(
        "job slow time change", Project.open(None, job.folder).report
    ).text.startswith("9.00× slower")


def test_figures_that_are_far_apart_each_get_a_unit(project):
    project.write("benchmarks/t.csv", "n,old,new\n1,5e-8,1e-7\n2,0.05,0.1\n")
    file = "{ file = 't.csv', by = ['n'], unit = 's' }"
    project.declare(old=file, new=file)
    assert [line.split(" | ")[2] for line in table(project)] == [
        *("Time", "50.0 ns", "100 ns", "50.0 ms", "100 ms")
    ]
    assert plot(project, plot="line").axes[0].get_yscale() == "log"
    assert plot(project, plot="line", scale="linear").axes[0].get_ylim()[0] == 0


def test_a_matrix_has_each_figure_with_its_change(grid):
    assert table(grid, layout="matrix", case="b=20")[:3] == [
        "Time | old (baseline) | new | same",
        "a=1, b=20 | 6.00 s | 12.0 s (2.00× slower) | 6.00 s (the same time)",
        "a=2, b=20 | 6.00 s | 1.00 s (6.00× faster, best) | 6.00 s (the same time)",
    ]


def test_the_answer_for_a_grid_has_two_sentences_and_no_list_of_cases(grid):
    assert plain(found(Paragraph, grid)[0].text) == (
        "new is fastest in 4 of 6 cases. Compared with old, new ranges from 2.00× slower to 6.00× "
        "faster, and same takes the same time. Outputs were not checked."
    )


def test_a_plot_has_a_title_and_labels_each_variant(job):
    figure = plot(job, plot="bar", sort="value", unit="ms", baseline="slow")
    (axes,) = figure.axes
    assert figure.get_suptitle() == "Parsing"
    assert texts(axes.get_yticklabels()) == ["quick", "old", "slow"]
    assert texts(axes.texts)[1:] == ["3.00 ms\n9.00× faster", "27.0 ms\nbaseline"]
    assert plot(job, title="Mine").get_suptitle() == "Mine"
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_stacked_plot_lays_the_metrics_end_to_end(job):
    (axes,) = plot(job, plot="stacked", metrics=["time.read", "time.write"], sort="value").axes
    ends = [bar.get_x() + bar.get_width() for bar in axes.patches]
    assert ends == pytest.approx([0.5, 1, 1.5, 3, 24.3, 27])
    assert texts(axes.texts)[2] == "27.0 ms\n9.00× slower"


def test_a_heatmap_words_each_cell_and_shades_gains_unlike_losses(grid):
    (axes,) = plot(grid, plot="heatmap", variants="new", x="b").axes
    assert (texts(axes.get_xticklabels()), texts(axes.get_yticklabels())) == (
        *(["10", "20"], ["1", "2", "3"]),
    )
    assert texts(axes.texts)[:4] == [*["2.00× slower"] * 2, "3.00× faster", "6.00× faster"]
    loss, _, gain, larger, *_ = (cell.get_facecolor() for cell in axes.patches)
    assert loss[:3] != gain[:3] == larger[:3]
    assert gain[3] < larger[3]


def test_a_crowded_heatmap_shortens_all_its_cells_alike(project):
    lines = [
        f"{a},{b},{n},6,{(1, 5, 6, 7, 18)[b % 5]}"
        for a in (1, 2)
        for b in range(10)
        for n in range(10)
    ]
    project.write("benchmarks/t.csv", "\n".join(["a,b,block,old,new", *lines]))
    file = "{ file = 't.csv', by = ['a', 'b'], unit = 's' }"
    project.declare(old=file, new=file)
    (axes,) = plot(project, plot="heatmap", x="b", case={"a": [1, 2]}, title=None).axes
    assert texts(axes.texts)[:5] == ["÷6.00", "-16.7%", "≈", "+16.7%", "×3.00"]


def test_the_largest_gain_is_never_worded_without_a_loss(grid):
    phrase = prose.number("job new time phrase max", Project.open(None, grid.folder).report)
    assert phrase.text.startswith("ranges from 2.00× slower to 6.00× faster")


def test_one_variant_alone_has_its_figure_in_the_unit_that_is_asked_for(job):
    summary, *_ = found(Paragraph, job, variants="old", unit="s")
    assert plain(summary.text) == "The median time is 0.00300 s."


def test_other_panels_form_a_grid_with_one_range(grid):
    left, right, _ = plot(grid, plot="line", x="b").axes
    assert left.get_position().y0 == pytest.approx(right.get_position().y0)
    assert left.get_ylim() == right.get_ylim()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unit": "MiB"}, "in :unit:, unknown unit 'MiB'"),
        ({"sort": "time"}, "Choose from: value"),
        ({"columns": "figures"}, "Did you mean 'figure'?"),
        ({"baseline": "slwo"}, "Did you mean 'slow'?"),
        ({"plot": "stacked"}, "needs several :metrics: that add up"),
        ({"plot": "stacked", "metrics": "time, time.read"}, "needs several :metrics: that add up"),
        ({"plot": "heatmap"}, "sweeps nothing"),
        ({"plot": "box, bar"}, "that gives 2 plots"),
        ({"metrics": "gpu_memory"}, "nothing to plot. it ran on the CPU"),
    ],
)
def test_a_mistake_names_its_remedy(job, options, message):
    with pytest.raises(UserError, match=re.escape(message)):
        plot(job, **options)


def test_stored_results_show_in_a_notebook(job):
    results = sphinx_benchparity.load(job / "benchmarks/benchparity.toml")
    assert "9.00× slower" in repr(results)
    assert "<svg" in results._repr_html_()


def test_conf_py_sets_colours_and_fonts_and_edits_figures(job):
    conf = """
        benchparity_colors = {"slow": "#792ee5"}
        benchparity_rcparams = {"font.family": ["DejaVu Serif"]}
        def setup(app):
            app.connect("benchparity-figure", lambda _, fig, names: fig.text(0, 0, f"A {names}"))
    """
    job.page(conf=conf)
    drawing = job.built().select_one("svg.benchparity-wide")
    assert all(text in str(drawing) for text in ("#792ee5", "DejaVu Serif", "A ['job']"))
    job.edit("docs/conf.py", "A {names}", "Edited")
    assert "Edited" in text_of(job.built())


@pytest.mark.parametrize(
    ("conf", "message"),
    [
        ("benchparity_colors = {'slow': 'rde'}", "'rde' for 'slow' is no colour"),
        ("benchparity_rcparams = {'font.sise': 3}", "font.sise"),
        ("benchparity_rcparams = {'font.family': 'Nonesuch'}", "Nonesuch"),
        ("benchparity_colors = ['red']", "must map a variant's name"),
    ],
)
def test_a_mistake_in_conf_py_warns_in_every_build(job, conf, message):
    job.page(conf=conf)
    assert [message in job.build().err for _ in range(2)] == [True, True]


def test_a_font_that_lacks_a_labels_characters_warns_where_it_is_embedded(job):
    job.page(".. benchmark-parity:: job\n   :title: 旧版")
    assert "the plot's font lacks '旧版'" in job.build(builder="latex").err
    job.built()


def test_source_shows_the_functions_that_are_compared(project):
    source = """
        import kernels
        from kernels import fused
        SIZE = 1000
        def unused(): pass
        def data(): return range(SIZE)
        def by_hand(xs): return kernels.add_up(xs)
        def old(trial): return trial.repeat(by_hand, data())
        def new(trial): return trial.repeat(fused, data())
    """
    project.code(source)
    project.write("benchmarks/kernels.py", "def add_up(xs): pass\ndef fused(xs): pass\nx = 1")
    listed = [
        re.findall(r"(?m)^(?:def )?(\w+)", c.text) for c in found(CodeBlock, project, show="source")
    ]
    assert listed == [["old", "by_hand", "add_up"], ["new", "fused"], ["data", "SIZE"]]
