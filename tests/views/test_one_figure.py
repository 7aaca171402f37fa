"""Sentences, tables, plots, JSON and CSV give the same figure, and a reader can check a change."""

import csv
import io
import random
import re

import numpy as np
import pytest
import steady

import made_up
from sphinx_benchparity.analysis.comparison import compare
from sphinx_benchparity.analysis.series import Observation
from sphinx_benchparity.model.metrics import BUILT_IN
from sphinx_benchparity.model.record import OwnMetric
from sphinx_benchparity.model.units import SECONDS
from sphinx_benchparity.project import Project, showing
from sphinx_benchparity.project.options import Options
from sphinx_benchparity.render import export, images
from sphinx_benchparity.store import records
from sphinx_benchparity.views import prose
from sphinx_benchparity.views.document import Paragraph, Table, plain
from sphinx_benchparity.views.plots.chart import Chart
from workspace import costing

NAMES = "old", "new", "other"


def noisy(draw):
    """Three variants' values by block, under load that comes and goes, and with stalls."""
    level, noise = draw.choice([4e-8, 2e-5, 0.0035, 82]), draw.choice([0, 0.01, 0.1, 0.6])
    blocks = draw.choice([1, 3, 10])
    load = [[draw.choice([1, 1, 3])] * 3 for _ in range(blocks)]
    factors = [1, *draw.choices([0.001, 0.3, 0.8, 0.98, 1, 1.02, 1.3, 9], k=2)]

    def trial(busy):
        return level * busy * draw.lognormvariate(0, noise) * draw.choice([1] * 30 + [20])

    return {
        name: [[factor * trial(busy) for busy in block] for block in load]
        for name, factor in zip(NAMES, factors, strict=True)
    }


def rounds_to(text, value, unit=""):
    """Whether a text starts with the value, rounded to the digits that the text has."""
    number, own_unit = re.match(r"([-+]?[\d.]+(?:e-\d+)?) ?([mµn]?s\b)?", text).groups()
    mantissa, _, exponent = number.partition("e")
    step = 10.0 ** (int(exponent or 0) - len(mantissa.partition(".")[2]))
    return abs(float(number) - value / SECONDS[own_unit or unit]) <= step * 0.5001


@pytest.mark.parametrize("seed", range(60))
def test_every_output_has_the_same_figure_and_change(project, seed):
    draw = random.Random(seed)
    project.declare(**dict.fromkeys(NAMES, costing(1)))
    made_up.store(project, made_up.record(project, made_up.TODAY, {}, noisy(draw)))
    figures = {row["variant"]: row["typical"] for row in project.rows(metric="time")}
    baseline, kind = draw.choice(NAMES), draw.choice(["box", "bar"])
    options = {"baseline": baseline, "columns": "figure, change, difference", "plot": kind}
    opened, asked = Project.open(None, project.folder), Options("job", tuple(options.items()))
    blocks, _ = showing.section(opened, asked)
    summary, table, chart = (
        next(block for block in blocks if isinstance(block, wanted))
        for wanted in (Paragraph, Table, Chart)
    )
    unit = "".join(re.findall(r"\((\w+)\)", table.columns[1].title))
    cells = {plain(line[0]): [plain(cell) for cell in line[1:]] for line in table.rows}
    rows = [export.row_fields(row) for row in opened.report(asked.query()).rows]
    with images.drawn(chart) as figure:
        (axes,) = figure.axes
    marks = [line.get_xdata()[0] for line in axes.lines if line.get_gid()]
    marks = marks or [bar.get_width() for bar in axes.patches]
    axis_unit = re.search(r"\((\w+)\)", chart.value_label)[1]
    labels = [text.get_text().split("\n", 1) for text in axes.texts]
    assert axes.get_xlim()[0] == 0

    for row, mark, (label, change) in zip(rows, marks, labels, strict=True):
        name, value = row["variant"], row["typical"]
        assert value == figures[name]
        assert mark * SECONDS[axis_unit] == pytest.approx(value)
        quoted = prose.number(f"job {name} time typical", opened.report).text
        assert all(rounds_to(text, value, unit) for text in (cells[name][0], label, quoted))
        if name == baseline:
            continue
        assert row["ratio"] == pytest.approx(value / figures[baseline])
        assert row["difference"] == pytest.approx(value - figures[baseline], abs=value * 1e-8)
        assert rounds_to(cells[name][2], row["difference"], unit)
        words = cells[name][1].partition(" (")[0]
        phrase = prose.number(f"job {name} time phrase against={baseline}", opened.report).text
        assert change.replace("\n", " ") == words
        assert words in phrase
        assert f"{name} {phrase.partition(' (')[0]}" in plain(summary.text)
        if factor := re.match(r"([\d.]+)× (faster|slower)", words):
            assert float(factor[1]) > 1
            assert (row["ratio"] > 1) == (factor[2] == "slower")


def test_a_difference_with_no_ratio_is_a_subtraction_too(project):
    project.declare()
    blocks = {"old": [[-3], [-2], [-40]], "new": [[-1], [1], [2]]}
    own = OwnMetric("ms", "lower")
    made = made_up.record(project, made_up.TODAY, {}, blocks, metric="lag", own=own)
    made_up.store(project, made)
    old, new = project.rows(metric="lag")
    assert new["difference"] == new["typical"] - old["typical"]
    assert -1 <= new["typical"] <= 2


@pytest.mark.parametrize(("factor", "extra"), [(1.25, 0), (1, 0.25), (0.5, 0), (1, 0)])
@pytest.mark.parametrize("blocks", [5, 10])
def test_a_differences_interval_holds_the_truth_19_times_in_20(factor, extra, blocks):
    """The truth is the difference of the two medians, of which the baseline's is 1."""
    generator, held = np.random.default_rng(5), []
    for _ in range(600):
        load = generator.lognormal(0, 0.15, (blocks, 1)) * generator.lognormal(0, 0.2, (blocks, 5))
        sides = [
            cost
            * generator.lognormal(0, 0.02, (blocks, 1))
            * generator.lognormal(0, 0.05, load.shape)
            for cost in (load, load * factor + extra)
        ]
        old, new = ([Observation(x, *at) for at, x in np.ndenumerate(side)] for side in sides)
        found = compare(old, new, BUILT_IN["time"]).typical.difference
        held.append(found.low <= factor + extra - 1 <= found.high)
    assert np.mean(held) >= 0.93


def test_a_pages_csv_has_what_only_a_role_quotes(project):
    project.declare()
    project.declare(name="other", add=True)
    made = steady.record(project, {"old": 1, "new": 1.25})
    for sample in made.cases[0].timing:
        sample.counts = {"epoch": 2}
    for name in ("job", "other"):
        records.write(project / "benchmarks/results", name, "box", made)
    role = ":parity:`other old time/epoch phrase against=new`"
    project.page(f"It {role}.\n\n.. benchmark-parity:: job\n   :show: table")
    page = project.built()
    figures, samples = (
        list(csv.DictReader(io.StringIO((project / "out/html" / link["href"]).read_text())))
        for link in page.select(".benchparity-fold a.download")
    )
    (quoted,) = (row for row in figures if (row["variant"], row["baseline"]) == ("old", "new"))
    assert (quoted["metric"], float(quoted["ratio"])) == ("time/epoch", pytest.approx(0.8))
    assert {(row["benchmark"], row["metric"]) for row in samples} == {
        *(("job", "time"), ("other", "time/epoch"))
    }
    assert "Raise blocks" not in str([page, figures])
