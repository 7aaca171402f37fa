"""No role, sentence, plot or README says more than its row in the JSON output."""

import random
import re
from datetime import timedelta

import pytest

import made_up
from sphinx_benchparity.model import record as model
from sphinx_benchparity.project import Project
from sphinx_benchparity.results.query import Query
from sphinx_benchparity.views import page, prose
from sphinx_benchparity.views.plots.chart import Chart
from sphinx_benchparity.views.view import View
from workspace import text_of

MIB = 2**20
DIRECTIONS = {"higher": "longer|slower", "lower": "less time|faster"}
FIELDS = "speedup", "ratio", "percent", "difference", "change", "typical"


def steady(value, blocks=10):
    return [[value] * 2] * blocks


def store(project, old, new, case=None, *, age=0, memory=None, **options):
    created = made_up.TODAY - timedelta(hours=age)
    made = made_up.record(project, created, case or {}, {"old": old, "new": new}, **options)
    made.cases[0].memory = [
        model.Sample(name, block, 0, {"host_memory": size})
        for name, size in zip(("old", "new"), memory or (), strict=False)
        for block in (0, 1)
    ]
    made_up.store(project, made)
    return made


def role(project, reference):
    return prose.number(f"job new {reference}", Project.open(None, project.folder).report)


def synced(project, text):
    project.write("README.md", text)
    project.run("sync")
    return re.sub("<!--.*?-->", "", (project / "README.md").read_text())


def section(options=""):
    return f"<!-- benchmark-parity: job {options} -->\n<!-- /benchmark-parity -->\n"


def draw_record(project, draw):
    """Under load that comes and goes, so that medians and paired ratios part."""
    blocks, noise = draw.choice([1, 3, 10]), draw.choice([0.01, 0.1, 0.6])
    factor = draw.choice([0.3, 0.8, 0.98, 1, 1.02, 1.3, 4])
    load = [[draw.choice([1, 1, 3]) for _ in range(3)] for _ in range(blocks)]
    old, new = (
        [[scale * each * draw.lognormvariate(0, noise) for each in block] for block in load]
        for scale in (1, factor)
    )
    outputs = draw.choice(["match", "match", "ignored", "unchecked", "mismatch"])
    work = draw.choice(["", "", "", "a thread"])
    run = model.Run("measured", outputs=outputs, background_work=work)
    memory = 10 * MIB, draw.choice([10, 10, 50]) * MIB
    store(project, old, new, runs={"new": run}, memory=memory)


@pytest.mark.parametrize("seed", range(60))
def test_made_up_records_are_never_overstated(project, seed):
    project.declare('passes = ["memory"]\nbudget = { host_memory = "1 MiB" }')
    draw_record(project, random.Random(seed))
    baseline, _, row, memory = project.rows("--metrics=time,host_memory")
    is_over = memory["verdict"] == "over"
    is_unchecked = row["outputs"] in ("ignored", "unchecked")
    markers = (f"{name}: <!-- parity: job new time {name} --><!-- /parity -->" for name in FIELDS)
    claim = "claim: <!-- parity-claim: job new time 0% -->no worse<!-- /parity-claim -->"
    readme = synced(project, "\n\n".join([*markers, claim, section(":show: summary")]))
    said = dict(re.findall(r"(?m)^(\w+): (.*)", readme))
    summary = readme.partition("claim: ")[2].partition("\n")[2]
    table = synced(project, section(":show: table"))
    report = Project.open(None, project.folder).report(Query(("job",)))
    blocks = page.compose(report, View(("plot",), ("bar",)))
    (chart,) = (each for each in blocks if isinstance(each, Chart))

    if row["outputs"] == "mismatch":
        assert all(said[name] == "? ❌ [outputs differ]" for name in FIELDS)
        assert "not supported" in said["claim"]
        assert not re.search("×|faster|less time", summary + table + chart.description)
        return
    has_interval = row["ratio_low"] is not None
    for text in (said["change"], summary, chart.description):
        about_time = re.sub("(?m)^> .*", "", text)
        told = [change for change, words in DIRECTIONS.items() if re.search(words, about_time)]
        assert told == [row["change"]] or "no interval" in text or not told
        assert bool(told) != ("no clear difference" in text)
    for name in FIELDS[:5]:
        assert ("no interval" in said[name]) == (not has_interval)
        is_unclear = has_interval and row["change"] == "unclear"
        may_add_it = name == "difference" and not is_unclear  # It has an interval of its own too.
        assert ("no clear difference" in said[name]) == is_unclear or may_add_it
    for text in said.values():
        assert ("outputs not checked" in text) == is_unchecked
        assert ("over its budget for peak host memory" in text) == is_over
    for text in (summary, table, chart.value_label):
        assert bool(re.search("(?i)outputs.* not (checked|compared)", text)) == is_unchecked
    for text in (summary, table):
        assert ("Over budget" in text) == is_over
    for text in (*(said[name] for name in FIELDS), summary, table, chart.description):
        assert ("in doubt" in text.lower()) == bool(row["doubts"])
    if row["change"] == "higher":
        assert "not a speed-up" in said["speedup"]
    if "not supported" not in said["claim"]:
        assert row["ratio_high"] <= 1
        assert not row["doubts"]
    assert row["typical"] / baseline["typical"] == pytest.approx(row["ratio"])
    old, new = (series.points[0][1] for series in chart.panels[0].series)
    assert new.value / old.value == pytest.approx(row["ratio"])
    assert not old.bounded or min(old.low, new.low) >= 0
    figures = [float(each) for each in re.findall(r"(?m)^\| (?:old|new) \| ([\d.]+)", table)]
    assert figures[1] / figures[0] == pytest.approx(row["ratio"], rel=0.02)


@pytest.mark.parametrize(
    ("reference", "text"),
    [
        ("change n=1", "27% longer"),
        ("change n=2", "3.20× faster"),
        ("change max", "3.20× faster"),
        ("change range", "27% longer to 3.20× faster"),
        ("change min n=2 n=3", "10% less time"),
        ("change mean n=2 n=3", "1.89× faster"),
    ],
)
def test_the_field_change_has_the_summarys_words(project, reference, text):
    project.declare("sweep.n = [1, 2, 3]")
    for n, time in enumerate([1.27, 1 / 3.2, 0.9], 1):
        store(project, steady(1), steady(time), {"n": n})
    phrase = role(project, f"time {reference}")
    assert (phrase.text.replace(".0%", "%"), phrase.flaw, phrase.problems) == (text, "", [])


def test_a_best_speed_up_of_at_most_one_fails_a_strict_build(project):
    project.declare("sweep.n = [1, 2]")
    store(project, steady(1), [[1.1], [0.95]] * 5, {"n": 1})
    store(project, steady(1), steady(2), {"n": 2})
    assert role(project, "time speedup n=1").problems == []
    project.page("It is up to :parity:`job new time speedup max` faster.")
    finished = project.build()
    assert finished.status == 1
    assert re.search(r"is 0.98×, which is no speed-up.*\[benchparity.claim\]", finished.err)


def test_a_budget_that_the_page_does_not_show_is_said_and_warned_of(project):
    project.declare('passes = ["memory"]\nbudget = { host_memory = "1 MiB" }')
    store(project, steady(6), steady(1), memory=(MIB, 48 * MIB))
    project.page(".. benchmark-parity:: job\n   :show: summary, table")
    assert "over the budget of 1 MiB" in project.build().err
    assert (
        "Over budget new has 48.0× higher peak host memory than old, or 47.0 MiB more"
        in text_of(project.html())
    )


def test_a_claims_notes_are_written_once_however_often_it_is_synced(project):
    project.declare('passes = ["memory"]\nbudget = { host_memory = "1 MiB" }')
    run = model.Run("measured", outputs="ignored")
    store(project, steady(6), steady(1), memory=(MIB, 48 * MIB), runs={"new": run})
    synced(project, "It is <!-- parity-claim: job new time 2x -->fast<!-- /parity-claim -->.")
    once = (project / "README.md").read_text()
    assert "fast (outputs not checked, over its budget for peak host memory)<" in once
    assert synced(project, once) == re.sub("<!--.*?-->", "", once)


@pytest.mark.parametrize(("version", "doubts"), [("1", ["earlier-mismatch"]), ("2", [])])
def test_measuring_again_does_not_hide_that_outputs_differed(project, version, doubts):
    project.declare()
    wrong = model.Run("measured", outputs="mismatch", outputs_reason="1 against 2")
    store(project, steady(2), steady(1), age=1, runs={"new": wrong})
    store(project, steady(2), steady(1), version=version)
    assert project.row()["doubts"] == doubts
    assert project.run("check", "--strict").status == len(doubts)


@pytest.mark.usefixtures("two_blocks")
def test_a_newer_crash_is_a_doubt_until_a_refresh_succeeds(project, monkeypatch):
    project.code(
        "import os\ndef old(trial): pass\ndef new(trial): assert 'BROKEN' not in os.environ.copy()"
    )
    project.edit("benchmarks/benchparity.toml", "[defaults]", '[defaults]\naccept = ["too-short"]')
    project.refresh()
    monkeypatch.setenv("BROKEN", "1")
    project.refresh("--force", status=1)
    assert role(project, "time change").flaw == "in doubt: later failure"
    assert project.run("check", "--strict").status == 1
    monkeypatch.delenv("BROKEN")
    assert project.measured()["doubts"] == []


@pytest.mark.parametrize(("unit", "typical"), [("%", 98), ("ms", 100)])
def test_an_own_metric_that_is_no_time_is_summarised_by_its_mean(project, unit, typical):
    project.declare()
    own = model.OwnMetric(unit, "higher")
    store(project, [[100] * 5] * 10, [[100, 100, 90, 100, 100]] * 10, metric="score", own=own)
    row = project.row("score")
    assert (row["typical"], row["median"]) == (pytest.approx(typical), 100)
    assert row["difference"] == pytest.approx(typical - 100)


@pytest.mark.usefixtures("two_blocks")
def test_dropping_the_slowest_requests_is_unequal_work(project):
    project.code(
        """
        from clock import spend
        def old(trial, limit=9):
            spend(1)
            for latency in [0.01] * 95 + [0.5] * 5:
                if latency < limit:
                    trial.observe("latency", latency)
        def new(trial):
            old(trial, limit=0.1)
        """
    )
    row = project.measured("latency.mean")
    assert row["doubts"] == ["unequal-work"]
    assert "observations differs: 380 for new, 400 for old" in " ".join(row["caveats"])
    assert project.run("check", "--strict").status == 1


def test_sizes_under_the_resolution_are_too_small_to_measure(project):
    project.declare('passes = ["memory"]')
    store(project, steady(1), steady(1), memory=(0, 200_000))
    shown = project.run("show", "--metrics", "host_memory").out
    assert "between new and old is too small to measure (under 0.25 MiB)" in shown
    assert "the same peak" not in shown
    assert role(project, "host_memory typical").text.endswith("(too small to measure)")


def test_the_ready_loops_footprints_are_not_compared(project):
    loops = "sphinx_benchparity.loops"
    project.declare('passes = ["memory"]', old=f"{loops}:pytorch", new=f"{loops}:lightning")
    made = made_up.record(project, made_up.TODAY, {}, {"old": steady(1), "new": steady(1)})
    made.cases[0].memory = [
        model.Sample(name, block, 0, {"host_memory": MIB, "host_footprint": 400 * MIB})
        for name in ("old", "new")
        for block in (0, 1)
    ]
    made_up.store(project, made)
    assert "imports all of Lightning" in project.row("host_footprint", "old")["reason"]
    row = project.row("host_footprint")
    assert (row["typical"], row["ratio"]) == (400 * MIB, None)
    assert project.row("host_memory")["ratio"] == 1
