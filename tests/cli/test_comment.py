"""The comment on a pull request, posted to a stand-in for GitHub on the loopback interface."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sphinx_benchparity.render import markdown
from sphinx_benchparity.views.document import Column, Fold, Paragraph, Table, code, strong
from workspace import Workspace

HEAD = "a" * 40


class GitHub(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.server.refusals:
            status, headers = self.server.refusals.pop(0)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b'{"message": "Slow down."}')
            return
        path, query = urlsplit(self.path)[2], parse_qs(urlsplit(self.path).query)
        if path == "/repos/us/lib/pulls":
            items = self.server.pulls if query["head"] == ["fork:a&b"] else []
        else:
            items = self.server.comments if path == "/repos/us/lib/issues/7/comments" else []
        start = (int(query["page"][0]) - 1) * 100
        self.reply(items[start : start + 100])

    def do_POST(self):
        new = {"id": len(self.server.comments), "user": {"type": "Bot"}} | self.content()
        self.server.comments.append(new)
        self.reply(new)

    def do_PATCH(self):
        self.server.comments[int(self.path.rpartition("/")[2])] |= self.content()
        self.reply({})

    def content(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def reply(self, content):
        self.send_response(200 if self.headers["Authorization"] == "Bearer secret" else 403)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def github(project, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), GitHub)
    server.pulls, server.comments = [{"number": 7, "head": {"sha": HEAD}}], []
    server.refusals = []
    run = {"head_sha": HEAD, "head_branch": "a&b", "html_url": "https://example.org/run"}
    event = {"workflow_run": run | {"head_repository": {"owner": {"login": "fork"}}}}
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(project.write("event.json", json.dumps(event))))
    monkeypatch.setenv("GITHUB_API_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("GITHUB_REPOSITORY", "us/lib")
    monkeypatch.setenv("GITHUB_TOKEN", "secret")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def post(project, report):
    project.write("report.md", report)
    finished = project.run("comment", "report.md")
    assert finished.status == 0, finished.err


def test_one_comment_is_kept_up_to_date(project, github):
    quoted = {"body": "<!-- benchparity compare -->", "user": {"type": "User"}}
    github.comments += [quoted | {"id": number} for number in range(150)]
    post(project, "Passed.")
    post(project, "Failed.")
    assert len(github.comments) == 151
    assert "\nFailed.\n" in github.comments[-1]["body"]
    post(project, "")
    assert "gave no report" in github.comments[-1]["body"]
    post(project, "Passed.\n" + "x" * 70_000)
    assert "Passed.\n\nThe rest is too long" in github.comments[-1]["body"]


def test_a_run_for_an_older_commit_posts_nothing(project, github):
    github.pulls[0]["head"]["sha"] = "b" * 40
    post(project, "Passed.")
    assert github.comments == []


@pytest.mark.parametrize(
    "report", ["@name", "&#64;name", r"\#12", "[a](b)", "![a](b)", "<img src=a>", "https://a.b"]
)
def test_a_report_that_we_did_not_write_is_not_posted(project, github, report):
    post(project, f"Passed. {report}")
    assert "Passed" not in github.comments[0]["body"]


def test_a_token_that_cannot_write_is_told(project, github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "other")
    assert "pull-requests: write" in project.run("comment", "report.md").err


PIECES = ["@name", "#12", "GH-3", "http://a.b", "www.a.b", ":smile:", *"`\\<>&*_|[]()!#;~$ a1"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map(lambda parts: f"a{''.join(parts)}z"))
def test_users_text_stays_text(text):
    table = Table([Column(text)], [[[text, " ", code(text)]]])
    report = markdown.comment([Paragraph([strong(text)]), Fold(text, [table])])
    assert markdown.is_only_text(report)
    page = BeautifulSoup(MarkdownIt().enable("table").render(report), "html.parser")
    assert page.get_text().replace("\u200b", "").count(" ".join(text.split())) >= 4
    for each in page("code"):
        each.decompose()
    assert not re.search(r"@name|#12|\bGH-3|://|\bwww\.|:smile:", page.get_text())


def test_init_writes_workflows_in_which_no_fork_gets_a_token_that_can_write(project):
    import yaml

    assert project.run("init", "--github").status == 0
    comment, compare = (
        yaml.safe_load(path.read_text()) for path in sorted(project.folder.glob(".github/*/*.yml"))
    )
    assert compare["permissions"] == {"contents": "read"}
    assert comment[True]["workflow_run"]["workflows"] == [compare["name"]]  # YAML reads `on` so.
    assert "checkout" not in json.dumps(comment["jobs"])


def test_a_rate_limit_is_waited_for_and_githubs_message_is_shown(project, github, monkeypatch):
    waits = []
    monkeypatch.setattr("sphinx_benchparity.cli.comment.time.sleep", waits.append)
    github.refusals += [(403, {"Retry-After": "7"}), (502, {})]
    post(project, "Passed.")
    assert (waits, len(github.comments)) == ([7, 5], 1)
    github.refusals += [(429, {"Retry-After": "9999"})]
    assert "429: Slow down. Try again later." in project.run("comment", "report.md").err


def test_workflows_stand_at_the_repositorys_root(project):
    project.commit()
    inner = Workspace(project / "python")
    assert "Wrote ../.github/workflows/benchparity-compare.yml" in inner.run("init", "--github").err
    text = (project / ".github/workflows/benchparity-compare.yml").read_text()
    assert 'working-directory: "python"' in text
