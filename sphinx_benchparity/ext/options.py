"""The directive's options, read and checked."""

import re
from collections.abc import Collection, Sequence

from ..model.errors import UserError, unknown
from ..results.query import Query, filters, words
from .requests import Request

OPTIONS = ("metrics", "show", "plot", "case", "machine", "variants", "caption", "name", "class")
PARTS = ("summary", "table", "plot", "provenance", "profile", "history", "source")
DEFAULT_PARTS = PARTS[:4]


def check(request: Request) -> None:
    from ..views.plots import PLOTS

    if not request.target:
        raise UserError("name a benchmark, as in '.. benchmark-parity:: mnist'.")
    if request.text:
        raise UserError(
            "the directive takes no content. Put options right under it, with no empty line."
        )
    for name, value in request.options:
        if name not in OPTIONS:
            raise UserError(unknown("option", name, OPTIONS))
        if not value.strip():
            raise UserError(f"the option :{name}: needs a value.")
    _check_choices("part", listed(request, "show"), PARTS)
    _check_choices("plot", listed(request, "plot"), PLOTS)


def query(request: Request) -> Query:
    return Query(
        names=words(request.target),
        metrics=listed(request, "metrics"),
        case=filters(dict(request.options).get("case", "")),
        machines=_machines_in_option(request),
        variants=listed(request, "variants"),
    )


def machines(request: Request) -> tuple[str, ...]:
    """Those that a directive's option or a role's filters name."""
    pairs = (word.partition("=") for word in words(request.target))
    return (*_machines_in_option(request), *(v.strip('"') for k, _, v in pairs if k == "machine"))


def parts(request: Request) -> tuple[str, ...]:
    if shown := listed(request, "show"):
        return shown
    plain_scorecard = Query(words(request.target)).is_scorecard and not listed(request, "plot")
    return tuple(part for part in DEFAULT_PARTS if part != "plot" or not plain_scorecard)


def plots(request: Request) -> tuple[str, ...]:
    return listed(request, "plot") or ("box",)


def shows_a_figure(request: Request) -> bool:
    return not {"plot", "history"}.isdisjoint(parts(request))


def listed(request: Request, option: str) -> tuple[str, ...]:
    return tuple(word.strip('"') for word in words(dict(request.options).get(option, "")))


def _machines_in_option(request: Request) -> tuple[str, ...]:
    """A no-break space is part of a name, even without quotes."""
    text = re.sub(
        r"(?<=[^\s,])\N{NO-BREAK SPACE}(?=[^\s,])", "\0", dict(request.options).get("machine", "")
    )
    return tuple(word.strip('"').replace("\0", " ") for word in words(text))


def _check_choices(kind: str, given: Sequence[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise UserError(unknown(kind, name, known))
