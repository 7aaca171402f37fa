"""`benchparity comment`: put a report on a pull request, in one comment that is kept up to date.

The command has a GitHub token with write access, and the report may have been made by untrusted
code from a fork. So the command takes the pull request from GitHub's event data, and does not post
a report that has links, mentions or HTML.
"""

import itertools
import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any
from urllib.error import HTTPError
from urllib.parse import urlencode

import typer

from ..model import secrets
from ..model.errors import UserError
from ..model.files import decode, read_bytes
from .output import say

_MARK = "<!-- benchparity compare -->"
_MOST_BYTES = 16 * 2**20
_MOST_CHARACTERS = 65_000  # GitHub takes 65,536.
_PAGE = 100
_ATTEMPTS, _LONGEST_WAIT = 4, 300


def comment(
    file: Annotated[Path, typer.Argument(help="What 'compare --format markdown' printed.")],
) -> None:
    """In GitHub Actions, post a report on the pull request that a finished workflow ran for."""
    event = Path(_variable("GITHUB_EVENT_PATH"))
    run = json.loads(event.read_bytes()).get("workflow_run")
    if not run:
        raise UserError("this workflow must be started by 'on: workflow_run'.")
    head = f"{run['head_repository']['owner']['login']}:{run['head_branch']}"
    pulls = [pull for pull in _listed("pulls", head=head) if pull["head"]["sha"] == run["head_sha"]]
    if not pulls:
        say("That commit is no longer the newest of an open pull request, so nothing was posted.")
    footer = f"<sub>For commit {run['head_sha'][:8]}, from [this run]({run['html_url']}).</sub>"
    secrets.remember(os.environ)
    body = {"body": f"{_MARK}\n{secrets.without_secrets(_report(file))}\n\n{footer}\n"}
    for number in (pull["number"] for pull in pulls):
        comments = _listed(f"issues/{number}/comments")
        ours = (c for c in comments if c["body"].startswith(_MARK) and c["user"]["type"] == "Bot")
        if earlier := next(ours, None):
            _call_api("PATCH", f"issues/comments/{earlier['id']}", body)
        else:
            _call_api("POST", f"issues/{number}/comments", body)
        say(f"{'Updated' if earlier else 'Wrote'} the comment on pull request {number}.")


def _report(file: Path) -> str:
    """Return the text to post: the report in `file`, or a notice if that is missing or unsafe.

    The notice replaces any earlier comment, so that an outdated verdict does not stay visible.
    """
    from ..render.markdown import is_only_text

    text = decode(read_bytes(file, _MOST_BYTES), file).strip() if file.is_file() else ""
    if not text:
        return "The benchmarks gave no report. The run's log says why."
    if len(text) > _MOST_CHARACTERS:
        verdict = text.partition("\n")[0][: _MOST_CHARACTERS // 2]
        text = f"{verdict}\n\nThe rest is too long for a comment, and is in the run's summary."
    if not is_only_text(text):
        return "The report has links, mentions or HTML, so it is only in the run's summary."
    return text


def _listed(path: str, **filters: str) -> Iterator[Any]:
    for page in itertools.count(1):
        items = _call_api("GET", f"{path}?{urlencode(filters | {'per_page': _PAGE, 'page': page})}")
        yield from items
        if len(items) < _PAGE:
            return


def _call_api(method: str, path: str, content: object = None) -> Any:
    from urllib.request import Request, urlopen

    address = f"{_variable('GITHUB_API_URL')}/repos/{_variable('GITHUB_REPOSITORY')}/{path}"
    data = None if content is None else json.dumps(content).encode()
    request = Request(address, data, {"Content-Type": "application/json"}, method=method)
    request.add_unredirected_header("Authorization", f"Bearer {_variable('GITHUB_TOKEN')}")
    attempts_left = _ATTEMPTS
    while True:
        attempts_left -= 1
        try:
            with urlopen(request, timeout=60) as reply:
                return json.load(reply)
        except HTTPError as error:
            wait, message = _wait_for(error), _message_of(error)
            if wait is None or wait > _LONGEST_WAIT or not attempts_left:
                remedy = "Try again later."
                if wait is None and error.code in (401, 403, 404):
                    remedy = "Give the job the permission 'pull-requests: write'."
                raise UserError(
                    f"{method} {address} failed with {error.code}: {message}. {remedy}"
                ) from None
            say(f"GitHub answered {error.code}: {message}. Trying again in {wait:g} s.")
            time.sleep(wait)
        except OSError as error:
            raise UserError(f"{method} {address} failed: {error}. Try again.") from None


def _wait_for(error: HTTPError) -> float | None:
    """Return the seconds to wait before a retry, or None if a retry would not help."""
    if (after := error.headers.get("Retry-After", "")).isdigit():
        return int(after)
    if error.headers.get("X-RateLimit-Remaining") == "0":
        return max(int(error.headers.get("X-RateLimit-Reset", "0")) - time.time(), 1)
    return 60 if error.code == 429 else 5 if error.code >= 500 else None


def _message_of(error: HTTPError) -> str:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.load(error)["message"]).removesuffix(".")
    return str(error.reason)


def _variable(name: str) -> str:
    if not os.environ.get(name):
        raise UserError(
            f"{name} is not set. Use the workflow that 'benchparity init --github' writes."
        )
    return os.environ[name]
