"""Tables as people save them give the clean result, or a message. Never a silent misread."""

import random
import re
import sys
import tracemalloc

import pytest

from sphinx_benchparity.declaration.keys import Variant
from sphinx_benchparity.importers.reading import read
from sphinx_benchparity.model.errors import UserError

CLEAN = "variant,time\nold,9\nnew,1.5\nnew,2.25\n"


def times(folder, content, **keys):
    (path := folder / "t.csv").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    (timings,) = read(path, Variant(name="new", label="", **keys)).timings
    return list(timings.values)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", "\n,\n", ",\n")),
        *(CLEAN.replace(",", mark) for mark in ("\t", ", ", "|")),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Throughput test on an 80 GB card, MS Windows\n" + CLEAN,
        "new / s,size (MB)\n1.5,1\n2.25,1",
        "Timings of May, final\n\n" + CLEAN,
        CLEAN + CLEAN.splitlines()[0],
        " Variant , TIME \nNew,1.5\nnew ,2.25",
        'variant,time\nnew,"1,5"\nnew,"2,25"',
        "variant,Time (ms)\nnew,1500\nnew,2250",
        "variant,time_ms\nnew,1500\nnew,2250",
        "variant,time\n,ms\nnew,1500\nnew,2250",
        "variant,time,unit\nnew,1500,ms\nnew,2.25,s",
        "variant,time,units\nnew,1500,ms\nnew,2250,ms",
        "variant,time,time_unit\nnew,1500,ms\nnew,2250,ms",
        "variant,time\n,ms\nnew,1500\nvariant,time\n,ms\nnew,2250",
        "variant,time\nnew,1.5 s\nnew,2250ms",
        "variant,time [µs]\nnew,1500000\nnew,2.25e6".encode("cp1252"),
        ",old,new\n0,9,1.5\n1,9,2.25\n2,9,",
        "old (s);new (ms)\n9;1.500,0\n9;2.250,0",
    ],
)
def test_it_reads_like_the_clean_file(tmp_path, content):
    assert times(tmp_path, content) == pytest.approx([1.5, 2.25])


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("variant;time\nnew;1,500", ":2: '1,500' may have a decimal mark"),
        ("variant,time\nnew,1,5", ":2: has more cells"),
        ("variant,time\nnew,1\nnew,oops", ":3: 'oops' is not a number"),
        ("variant,time\nnew,1\nnew,", ":3: '' is not a number"),
        ("variant,time\nnew,-1", ":2: '-1' is negative"),
        ("variant,time\nnew,1 ms\nnew,2", ":3: some times have a unit"),
        ("variant,time\nnew,1\n,2", ":3: has a time but no variant"),
        ("variant,time,scale\nnew,1,ms", "the column 'scale' mentions ms"),
        ("variant,metric,time\nnew,throughput,1", "mentions throughput"),
        ("Latency in millis\nnew\n1", "mentions ms"),
        ("Training time (h)\nnew\n1", "mentions h"),
        ("Requests each second\nnew\n1", "mentions Requests each second"),
        ("variant,status,time\nnew,ok,1\nnew,failed,1", ":3: is marked 'failed'"),
        ("Latency, ms\nvariant,time\nnew,1", "line 1 mentions ms"),
        ("Time [µs],,\nvariant,time\nnew,1", "line 1 mentions μs"),
        ("Mean milliseconds of five runs\nold,new\n1,1", "line 1 mentions ms"),
        ("variant,time\nnew,1\nAll in ms,", "line 3 mentions ms"),
        ("variant,time\n# ns per call\nnew,1", "line 2 mentions ns"),
        ("old (ms),new\n1,1", "the column 'old (ms)' mentions ms"),
        ("Bandwidth in GB/s\nold,new\n1,1", "line 1 mentions"),
        ("Tokens per second\nold,new\n1,1", "mentions Tokens per second"),
        ("old,new\nGb/s,Gb/s\n1,1", ":2: gives Gb/s"),
        ("variant,time,unit\nnew,1,laps/s", ":2: gives laps/s, which is not a time"),
        ("provider,size,ms\nold,1,2\nnew,1,2\nnew,2,4", ":1: has 'new' in the column 'provider'"),
        ("Times in ms\nvariant,time\nnew,1", "line 1 mentions ms"),
        ("# Results\n# Units: ms\nvariant,time\nnew,1", "line 2 mentions ms"),
        ("new,new_unit\n1,ms", ":2: has no unit, and the column 'new_unit' mentions ms"),
        ("new,new_unit\n1,s\n2,ms", ":3: has no unit, and the column 'new_unit' mentions ms"),
        ("Times\rin ms\rvariant,time\rnew,1", "line 2 mentions ms"),
        ("variant,time (ms)\nold,1500\nvariant,time (s)\nnew,1.5", ":3: is a header that differs"),
        ("variant,time\nold,1\ntime,variant\n2,new", ":3: is a header that differs"),
        ("variant,time\n,ms\nold,1500\n,s\nnew,1.5", ":4: changes the unit to s"),
        ("new\n1.5\nms\n2250", ":3: changes the unit to ms"),
        ("run,new\n1,1\nMean,1", ":3: is a 'Mean' row"),
        ("run,new\n1,5\n2,5\nÉcart-type,1", ":4: is labelled 'Écart-type' in the column 'run'"),
        ("run,new\n平均,5\n1,5\n2,5", ":2: is labelled '平均'"),
        ("run,new\n1,5\n2,5\nMittel,5\nSpanne,1\nStreuung,1", ":4: is labelled 'Mittel'"),
        ("run,new\n1,5\n2,5\n3,5\n95% CI,1", ":5: is labelled '95% CI'"),
        ("run,new\n1,5\n2,5\n,5", ":4: is labelled ''"),
        ("run,new\nLauf 1,5\nLauf 2,5\nLauf 3,5\np99,6", ":5: is labelled 'p99'"),
        ("run,new\n1,5\n2,5\n3,5\n,5\n,1", ":6: is labelled ''"),
        ("run,new\nSD,1\nrun1,5\nrun2,5\nrun3,5\nCI95,1", ":2: is labelled 'SD'"),
        ("variant,time,note\nnew,5,\nnew,5,\nnew,1,Abw.", ":4: is labelled 'Abw.'"),
        (",new\n,5\n,5\nmedia,5", ":4: is labelled 'media'"),
        ("day,new\n2024-05-01,5\n2024-05-02,5\nsnitt,5", ":4: is labelled 'snitt'"),
        ("variant,time,round\nnew,5,1\nnew,5,2\nnew,1,SD", ":4: is labelled 'SD'"),
        ("host,new\nash,5\nelm,5\nStd. Dev.,1", ":4: is a 'Std. Dev.' row"),
        ("variant,time (min),time (p99)\nnew,1,2", 'columns = { value = "time (p99)" }'),
        ("new [min],new [max]\n1,2", 'as in name = "new [max]"'),
        ("new,new\n1,2", ":1: has several columns"),
        ("block,round,new\n1,1,1\n1,1,2", ":3: repeats the block and round of line 2"),
    ],
)
def test_what_is_ambiguous_names_its_line_and_cause(tmp_path, content, told):
    with pytest.raises(UserError) as raised:
        times(tmp_path, content)
    assert told in str(raised.value)


def labelled(title, labels):
    rows = [f"{label},{n}" for n, label in enumerate(labels.split(","), 1)]
    return "\n".join([f"{title},new", *rows])


@pytest.mark.parametrize(
    "labels",
    [
        "brisk-owl,calm-fox,run7,warm-elk",
        "30 Jan,31 Jan,1 Feb",
        "2024-05-01T10:00Z,2024-05-01T11:00Z",
        "gpu1,gpu2,cpu1",
        "login,node1,node2",
        "node1,laptop,node2",
        "1234567,7654321,a3f09c1",
        "p1,p2,p3",
        ",".join(f"p{n}" for n in range(60)),
        "25,50,75,100",
        "0.95,0.9,0.97",
        "1,,3",
        "1.25,1.5,1.75,DNF",
    ],
    ids=lambda labels: labels[:20],
)
def test_samples_may_have_labels_of_any_kind(tmp_path, labels):
    assert len(times(tmp_path, labelled("label", labels))) == len(labels.split(","))


def test_where_settles_that_an_unlike_row_is_a_sample(tmp_path):
    content = labelled("host", "node1,node2,login")
    assert times(tmp_path, content, where={"host": ["node1", "node2", "login"]}) == [1, 2, 3]


@pytest.mark.parametrize(
    ("title", "labels", "middle"),
    [
        ("Maß", "p25,p50,p75", 2),
        ("level", "0.5,0.9,0.99", 1),
        ("percentile", "10,20,30", 1),
        ("stat", "Minimum,Median,Std. Dev.", 2),
        ("", "count,mean,std,min,25%,50%,75%,max", 2),
    ],
)
def test_a_table_of_statistics_is_refused_with_a_remedy_that_works(project, title, labels, middle):
    project.write("benchmarks/t.csv", labelled(title, labels))
    project.declare(new='{ file = "t.csv" }')
    told = " ".join(project.run("show").err.split())
    project.declare(new=f'{{ file = "t.csv", {re.search("where = {.*}", told)[0]} }}')
    assert project.row()["median"] == middle


def test_min_is_minutes_only_where_it_is_no_statistic(tmp_path):
    assert times(tmp_path, "variant,time (min),memory (max)\nnew,2,3") == [120]
    for least, most in ("time (min)", "time (max)"), ("min", "max"):
        content = f"variant,{least},{most}\nnew,2,3"
        assert times(tmp_path, content, columns={"value": least}, unit="s") == [2]
        with pytest.raises(UserError, match="has no unit"):
            times(tmp_path, content, columns={"value": least})


@pytest.mark.parametrize("slip", ["new.", "**new**", "nwe", "new\0"])
def test_a_slip_in_a_name_loses_no_row_in_silence(tmp_path, slip):
    if "\0" in slip and sys.version_info < (3, 11):
        pytest.skip("The csv module refuses the whole file.")
    (path := tmp_path / "t.csv").write_text(f"{CLEAN}{slip},3")
    (timings,) = read(path, Variant(name="new", label="")).timings
    assert [each.sentence[:12] for each in timings.caveats] == ["Line 5 names"]


def test_the_declaration_can_settle_the_decimal_mark(tmp_path):
    assert times(tmp_path, "variant;time\nnew;1,500", decimal=",") == [1.5]
    assert times(tmp_path, "variant;time\nnew;1,500", decimal=".") == [1500]


@pytest.mark.parametrize(
    "header", ["Fused (Gb/s)", "wall/s", "million tokens/s", "ops/ms", "GFLOPs"]
)
def test_an_unclear_rate_is_neither_a_time_nor_guessed(tmp_path, header):
    with pytest.raises(UserError, match=r"Give the variant a"):
        times(tmp_path, f"N,{header}\n1,400\n2,420", entry=header)


def test_the_declaration_settles_a_unit_that_a_title_hints_at(tmp_path):
    assert times(tmp_path, "Latency, ms\n" + CLEAN, unit="ms") == pytest.approx([0.0015, 0.00225])


@pytest.mark.parametrize(
    ("content", "pooled"),
    [
        ("size,old,new\n1000,2,1\n2000,4,2\n4000,8,4", True),
        ("threads,new\n1,1.9\n2,1.5\n3,1.3\n4,1.2", True),
        ("model,new\nresnet,1.5\nbert,1.1\ngpt,1.9", True),
        ("new\n1\n2\n4\n8\n16", True),
        ("variant,batch,time\nnew,32,1.0\nnew,32,1.01\nnew,64,1.2\nnew,64,1.21", True),
        ("variant,tag,time\nnew,a,1.0\nnew,a,1.2\nnew,b,1.01\nnew,b,1.21", False),
        ("run,new\n1,1.9\n2,1.2\n3,1.1\n4,1.0", False),
        ("old,new\n1.25,1.9\n1.15,1.2\n1.05,1.1", False),
        ("started_at,new\n2020-01-01 1:00,1.7\n2020-01-01 2:00,1\n2020-01-01 3:00,1", False),
        ("variant,size,time\nold,1000,9\nnew,100,1", True),
        ("variant,size,version,time\nold,100,1,9\nnew,100,2,1", False),
        ("block,new\n1,1\n2,4\n3,16", False),
    ],
)
def test_rows_that_look_like_different_jobs_are_a_doubt(tmp_path, content, pooled):
    (path := tmp_path / "t.csv").write_text(content)
    (timings,) = read(path, Variant(name="new"), ["old"]).timings
    assert [each.kind for each in timings.caveats if each.is_doubt] == ["pooled-rows"] * pooled


@pytest.mark.parametrize("header", ["old,new", "variant,time"])
def test_a_large_table_is_read_in_at_most_20_times_its_size(project, header):
    draw = random.Random(0).random
    names = ["old", "new"] * 50_000
    firsts = names if header == "variant,time" else [f"{1 + draw():.5f}" for _ in names]
    lines = [header, *(f"{first},{1 + draw():.5f}" for first in firsts)]
    path = project.write("benchmarks/times.csv", "\n".join(lines))
    project.declare(old='{ file = "times.csv" }', new='{ file = "times.csv" }')
    import scipy.special  # noqa: F401 - its import is not the table's cost

    tracemalloc.start()
    try:
        assert project.row()["n"] >= 50_000
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20 * path.stat().st_size


def test_another_tools_column_with_no_unit_is_in_doubt_until_it_gets_one(project):
    project.write("benchmarks/stats.csv", "Name,Median Response Time\n/x,250\n")
    columns = '{ variant = "Name", value = "Median Response Time" }'
    keys = f'file = "stats.csv", name = "/x", columns = {columns}'
    project.declare(new=f"{{ {keys} }}")
    assert project.row()["doubts"] == ["assumed-unit"]
    project.declare(new=f'{{ {keys}, unit = "ms" }}')
    assert (project.row()["doubts"], project.row()["typical"]) == ([], 0.25)


@pytest.mark.parametrize(
    ("rows", "is_confirmed"),
    [
        pytest.param("1,1,0.5\n1,1.01,0.51\n1,1.02,0.52", True, id="within"),
        pytest.param("1,1,5", False, id="one sample"),
        pytest.param("1,1,0.5\n1,1.01,0.51\n1,1.02,0.52\n2,1,OOM", False, id="a case is OOM"),
    ],
)
def test_check_says_in_its_heading_when_a_budget_is_unconfirmed(project, rows, is_confirmed):
    project.write("benchmarks/t.csv", f"N,old (s),new (s)\n{rows}")
    source = '{ file = "t.csv", by = ["N"] }'
    project.declare('budget = { time = "5%" }', old=source, new=source)
    heading, _, rest = project.run("check").out.partition("\n")
    assert heading.endswith("passed" if is_confirmed else "1 budget could not be confirmed")
    assert ("OOM" in rest.partition("With --strict")[0]) == ("OOM" in rows)
    assert project.run("check", "--strict").status == (not is_confirmed)
