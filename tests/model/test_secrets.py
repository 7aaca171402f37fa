"""Secrets, the machine's paths and commands for a CI system reach nothing that we write."""

import json
import random
import re
import string

import pytest

import made_up
from sphinx_benchparity.model import record as model
from sphinx_benchparity.model import secrets
from sphinx_benchparity.model.masking import masked, masked_case
from sphinx_benchparity.runner.privacy import mask_for

pytestmark = pytest.mark.usefixtures("two_blocks")

JOBS = """
import os, subprocess, sys
from clock import spend

os.environ["LOADED_TOKEN"] = "{dotenv}"  # As load_dotenv() does.

def known(trial):
    names = "HUB_TOKEN", "LOADED_TOKEN", "DB_PASSWORD"
    return [*(os.environ.get(name, "none") for name in names), trial.params["api_key"]]

def old(trial):
    api_key = "{source}"
    spend(1)
    trial.note(seen=known(trial), client_secret="{note}", **{{os.environ["HUB_TOKEN"]: 1}})
    trial.count(**{{os.environ["HUB_TOKEN"]: 1}})
    trial.metric(os.environ["METRIC_TOKEN"], 1, unit=os.environ["HUB_TOKEN"])
    trial.observe(os.environ["METRIC_TOKEN"] + "s", 1)
    print(*known(trial), flush=True)
    os.path.exists("nothing") or subprocess.run(["true"])
    try:
        open(os.environ["HUB_TOKEN"])
    except OSError:
        return {{os.environ["HUB_TOKEN"]: "right"}}

def differs(trial):
    return dict.fromkeys(old(trial), "x" * 60 + os.environ["HUB_TOKEN"])

def fails(trial):
    subprocess.run([sys.executable, "-c", "exit(1)", *known(trial)], check=True)

def rambles(trial):
    raise ValueError("x" * 880 + " ".join(known(trial)) * 20_000)

def skips(trial):
    trial.skip(" ".join(known(trial)))
"""

DECLARATION = """
[defaults]
blocks = 2
rounds = 1
passes = []

[benchmarks.job]
title = "Against https://bob:{title}@example.org"
params = {{ api_key = "{param}", nested = {{ credentials = {{ user = "{nested}" }} }} }}
sweep.url = ["postgres://bob:{first}@db/x", "https://example.org/?access_token={second}"]

[benchmarks.job.variants]
old = "jobs:old"
new = {{ call = "jobs:old", label = "With {inherited}", env = {{ DB_PASSWORD = "{declared}" }} }}
differs = "jobs:differs"
fails = {{ call = "jobs:fails", env = {{ DB_PASSWORD = "{declared}" }} }}
rambles = "jobs:rambles"
skips = "jobs:skips"

[benchmarks.program.variants]
old.command = ["true", "--token", "{argument}"]
new.command = ["sh", "-c", "echo $HUB_TOKEN $0 >&2; exit 1", "--password={joined}"]

[benchmarks.table.variants]
old = {{ file = "times.csv", by = ["url"] }}
new = {{ file = "times.csv", by = ["url"] }}
"""

PLACES = "dotenv source note title param nested first second inherited declared argument joined"
VIEWS = ":show: summary, table, plot, provenance, source"


@pytest.fixture(autouse=True)
def _nothing_remembered(monkeypatch):
    monkeypatch.setattr(secrets, "_known", set())
    monkeypatch.setattr(secrets, "_public", set())


@pytest.mark.parametrize("seed", [1, 2])
def test_a_secret_planted_everywhere_is_in_no_file_or_stream(project, monkeypatch, seed):
    draw = random.Random(seed)
    signs = string.ascii_letters + string.digits
    planted = {
        place: "".join(draw.choices(signs, k=draw.randint(12, 60)))
        for place in [*PLACES.split(), "cell", "metric"]
    }
    monkeypatch.setenv("HUB_TOKEN", planted["inherited"])
    monkeypatch.setenv("METRIC_TOKEN", planted["metric"])
    url = f"redis://:{planted['cell']}@host"
    own = {
        project.write("benchmarks/jobs.py", JOBS.format(**planted)),
        project.write("benchmarks/benchparity.toml", DECLARATION.format(**planted)),
        project.write("benchmarks/times.csv", f"url,old,new\n{url},1,2\n{url},1.1,2.1\n"),
    }
    names = "job", "program", "table"
    markers = (f"<!-- benchmark-parity: {n} {VIEWS} -->\n<!-- /benchmark-parity -->" for n in names)
    project.write("README.md", "\n\n".join(markers) + "\n")
    project.page("\n\n".join(f".. benchmark-parity:: {name}\n   {VIEWS}" for name in names))
    project.commit()
    commands = [
        *("cache refresh", "cache status", "sync", "sync --check", "check", "run job"),
        *(f"show --format {form}" for form in ("table", "markdown", "html", "csv", "json")),
        *("check --strict --format markdown", "explain job", "show --case url=wrong"),
        "compare HEAD job --variant fails --format markdown",
    ]
    finished = {command: project.run(*command.split()) for command in commands}
    finished["build"] = project.build()
    written = {name: each.out + each.err for name, each in finished.items()}
    for path in project.folder.rglob("*"):
        if path.is_file() and path not in own and not {".git", "__pycache__"} & set(path.parts):
            written[str(path)] = path.read_bytes().decode(errors="replace")

    assert len(project.records()) == 3
    assert "CalledProcessError" in written[str(project / "README.md")], written["sync"]
    assert "old prints" in written["run job"]
    for name, text in written.items():
        parts = {place: (secret[:8], secret[-8:]) for place, secret in planted.items()}
        assert not [place for place in parts if any(each in text for each in parts[place])], name
        assert len(text) < 1_000_000, name


def test_masked_cases_stay_distinct_and_fresh_on_a_host_without_the_secret(project, monkeypatch):
    monkeypatch.setenv("HUB_TOKEN", "first-hidden-value")
    sweep = 'sweep.key = ["first-hidden-value", "/mnt/a/x.bin", "/mnt/b/x.bin"]'
    project.declare(f"blocks = 1\n{sweep}")
    project.refresh()
    stored = [case["values"]["key"] for case in project.cases()]
    assert [re.sub(r" \(masked \w{8}\)$", "", each) for each in stored] == ["***", *["…/x.bin"] * 2]
    monkeypatch.delenv("HUB_TOKEN")
    secrets._known.clear()
    rows = project.rows(metric="time", variant="new", state="fresh")
    assert len({row["case"]["key"] for row in rows}) == 3
    assert len(project.rows("--case", "key=/mnt/b/x.bin", metric="time", variant="new")) == 1


def test_a_changed_secret_makes_the_result_stale(project):
    project.declare('blocks = 1\nparams.api_key = "first-hidden-value"')
    project.refresh()
    project.edit("benchmarks/benchparity.toml", "first-", "second-")
    assert project.row()["state"] == "stale"


def test_an_old_record_is_masked_as_it_is_shown_and_left_as_it_is(project, monkeypatch):
    monkeypatch.setenv("HUB_TOKEN", "inherited-value")
    project.declare('sweep.url = ["ftp://bob:old-password@host"]')
    reason = "raised OSError: inherited-value at file:///srv/clients/acme/x.db"
    made = made_up.record(
        project,
        made_up.TODAY,
        {"url": "ftp://bob:old-password@host"},
        {"old": [[1.0], [1.0]]},
        runs={"new": model.Run("failed", reason)},
    )
    path = made_up.store(project, made)
    before = path.read_bytes()
    assert project.row()["reason"] == "raised OSError: *** at file://…/x.db"
    assert "old-password" not in project.run("show", "--format", "markdown").out
    assert path.read_bytes() == before


def test_a_mistyped_line_of_the_declaration_is_quoted_without_its_secret(project):
    project.declare("params.api_key = unquoted-hidden")
    assert "Correct this line: params.api_key = ***" in project.run("show").err


def test_a_variant_keeps_its_name_where_that_is_also_a_password(project, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    project.declare(sqlite="work:run", postgres="work:run")
    assert "postgres takes" in project.refresh()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sqlite:////srv/clients/acme/x.db", "sqlite:///…/x.db"),
        ("file:///elsewhere/acme/x.bin", "file://…/x.bin"),
        ("/opt/a/lib:/srv/clients/acme/lib", "…/lib:…/lib"),
        ("['/home/al/a.txt', '/data/b/c.txt']", "['…/a.txt', '…/c.txt']"),
        ("cannot read /mnt/Alice Smith/data/x today", "cannot read …/x today"),
        ("cc -I/home/al/include nas:/export/al/x", "cc -I…/include nas:…/x"),
        (r"C:\Users\Al Bo\x.csv and \\nas\al\y", "…/x.csv and …/y"),
        ("in /home/alice/", "in …/"),
        ("../../home/alice/a/x.csv", "../..…/x.csv"),
        ("/mnt/a/My Models (v2)/set/", "…/set/"),
        ("db://app:a/b@host, password=lettersonly", "db://app:***@host, password=***"),
        ("amqp://bob:p@ss@host/queue", "amqp://bob:***@host/queue"),
        ("{'Authorization': 'Basic Ym9iOnB3'}", "{'Authorization': '***'}"),
    ],
)
def test_paths_and_passwords_are_masked_in_any_surroundings(text, expected):
    assert masked(text) == masked(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("/api/v2/users", "GET /v1/chat/completions", "https://example.org:8080/home/a/b"),
        *("tokens/s and/or GB/s", "data/train/x.csv", "../data/x", "ratio 1/2/3"),
        *("Unexpected token: something", "generate(token=next_token)", "git@example.org:a/b"),
    ],
)
def test_other_text_is_kept(text):
    assert masked(text) == text


def test_only_keys_that_end_like_a_secret_hold_one():
    kept = {"max_tokens": 128, "tokenizer": "bert-base-uncased", "eos_token": "<|endoftext|>"}
    kept |= {"token": "short", "time_to_first_token": "12.3456 ms"}
    secrets.remember(kept | {"hf_token": "long enough"})
    assert masked_case(kept) == kept
    assert masked("long enough") == "***"
    names = "GH_PAT", "SECRET_KEY_BASE", "DB_PASS", "MYSQL_PWD", "OPENAI_KEY", "HF_TOKEN_READ"
    secrets.remember({name: f"of {name}" for name in (*names, "OLDPWD", "TOKEN_FILE", "sort_key")})
    assert {masked(f"of {name}") for name in names} == {"***"}
    assert "***" not in masked("of OLDPWD, of TOKEN_FILE, of sort_key")


def test_a_user_is_masked_inside_a_paths_last_name(tmp_path, monkeypatch):
    monkeypatch.setenv("LOGNAME", "alice")
    mask = mask_for(tmp_path)
    assert (
        mask("/tmp/pytest-of-alice, not alice-in-chains")
        == "…/pytest-of-<user>, not alice-in-chains"
    )
    assert mask(f"{tmp_path}/data/x.csv") == "data/x.csv"


def test_no_line_of_output_is_a_command_for_github_actions(project):
    hostile = "::error::first\n::stop-commands::x\r  ::warning::y ##[error]z"
    project.write(
        "benchmarks/bench.py",
        f"""
        def old(trial):
            print({hostile!r})
            trial.note(key={hostile!r})
        def new(trial):
            raise ValueError({hostile!r})
        """,
    )
    labelled = f'{{ call = "bench:old", label = {json.dumps(hostile)} }}'
    project.declare(f"sweep.k = [{json.dumps(hostile)}]", old=labelled, v=labelled, new="bench:new")
    project.page()
    commands = ["cache refresh", "cache status", "check", "check --format markdown", "run job"]
    commands += [f"show --format {form}" for form in ("table", "markdown", "html", "csv", "json")]
    finished = {command: project.run(*command.split()) for command in commands}
    for name, each in (finished | {"build": project.build(mode="refresh")}).items():
        text = each.out + each.err
        assert "error" in text, name
        assert not re.search(r"(^|[\r\n])\s*::|##\[", text), name


def test_terminal_codes_in_a_users_text_reach_no_output(project):
    source = """
        TEXT = "\\x1b[1;31mno\\x1b[0m \\x1b]8;;file:x\\x1b\\\\card\\x1b]8;;\\x07\\x08"
        def old(trial): trial.note(mode=TEXT), trial.metric("score", 1, TEXT)
        def new(trial): trial.skip(TEXT)
    """
    project.code(source, 'blocks = 1\ntitle = "\\u001b[1;31mTitle"')
    texts = [project.refresh(), project.records()[0].read_text()]
    for form in ("table", "markdown", "html", "json", "csv"):
        texts.append(project.run("show", "--format", form).out)
    project.page()
    texts.append(str(project.built()))
    assert [text for text in texts if "no card" not in " ".join(text.split())] == []
    assert [text for text in texts if re.search(r"\x1b|\x08|u001b|;31m|8;;", text)] == []
