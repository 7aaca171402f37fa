"""Recognise secrets, and hide them in text.

A secret may appear anywhere, such as a token in a failed command's message. So every secret that is
seen in an environment variable or a parameter is remembered for the life of the process.
"""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import pairwise
from urllib.parse import quote, unquote

HIDDEN = "***"

_SHORTEST, _LONGEST_SEARCHED = 8, 100_000
_NAME = (
    r"(?:token|secrets?|passw(?:or)?d|passphrase|credentials?|authorization|(?<=_)pwd"
    r"|(?:api|access|secret|private|auth)[_-]?key)"
)
# In upper-case names, like environment variables, a few more words mark a secret.
_SECRET_NAME = re.compile(
    rf"(?i:{_NAME})\Z|_(KEY|PAT|PASS)\Z|(^|_)(TOKEN|SECRET|PASSWORD)_(?!.*(FILE|PATH|DIR)\Z)"
)
_BARE = rf"[\w.~+/%=-]{{{_SHORTEST},}}"
# In each of these, the one group is the secret.
_IN_TEXT = re.compile(
    "|".join(
        [
            r"://[^\s/:]*:(?!\d+/)([^\s/'\"]+(?:/[^\s/'\"@]*)?)@",  # A password in a URL.
            r"https?://([\w-]{20,})@",  # A token in place of the user.
            rf"{_NAME}[\"']?\]?\s*[=:]\s*[\"']([^\"'\n]{{{_SHORTEST},}})",
            rf"--[\w-]{{0,40}}{_NAME}(?:[= ]|[\"'], [\"'])(?!-)({_BARE})",
            rf"[?&{{,][\w-]{{0,40}}{_NAME}=({_BARE})",
            rf"{_NAME}=(?=[\w.~+/%=-]*\d)({_BARE})",  # Without a digit, it may be Python code.
            rf"(?:password|\bpwd)=({_BARE})(?![\w(\[])",
            rf"(?:(?-i:Bearer)|Authorization: \w+) ({_BARE})",
        ]
    ),
    re.IGNORECASE,
)
# Values that only look secret: a number under a name like time_to_first_token, or a language
# model's token under a name like eos_token.
_HARMLESS = re.compile(r"-?\d+\.\d+(e-?\d+)?( \S+)?|<\S+>|\[\w+\]")

_known: set[str] = set()
_public: set[str] = set()


def remember(value: object, is_secret: bool = False) -> None:
    """Find the secrets in `value`, and remember them so that they are hidden in any later text.

    `value` is a text, a command's arguments, or a mapping like the environment. With `is_secret`,
    all the text in it counts as secret.
    """
    if isinstance(value, Mapping):
        for name, item in value.items():
            remember(item, is_secret or _is_secret_name(name))
    elif isinstance(value, list | tuple):
        for before, item in pairwise(["", *value]):
            is_option = isinstance(before, str) and before.startswith("-")
            remember(item, is_secret or (is_option and _is_secret_name(before)))
    elif isinstance(value, str):
        found = [m[m.lastindex or 0] for m in _IN_TEXT.finditer(value, 0, _LONGEST_SEARCHED)]
        for secret in [*found, *(map(str.strip, value.splitlines()) if is_secret else ())]:
            is_harmless = HIDDEN in secret or _HARMLESS.fullmatch(secret)
            if len(secret) >= _SHORTEST and not is_harmless:
                _known.update(_spellings(secret))


@lru_cache(maxsize=1024)  # Records repeat the same few names.
def _is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def is_secret(name: str, value: str) -> bool:
    """Return whether a variable is named like a secret, or holds one."""
    is_a_count = value.isdigit() and len(value) < _SHORTEST and not re.search("PASS|SECRET", name)
    return (_is_secret_name(name) and not is_a_count) or without_secrets(value) != value


def declare_public(names: Iterable[str]) -> None:
    """Never hide `names`, even if one equals a known secret.

    For example, a variant may be named postgres, which is also a test database's password.
    """
    _public.update(names)


def to_hide() -> frozenset[str]:
    """Return the secrets remembered so far, except for names that were declared public."""
    return frozenset(_known - _public)


def without_secrets(text: str) -> str:
    return _IN_TEXT.sub(_hide, without_known_secrets(text))


def without_known_secrets(text: str) -> str:
    """Hide the secrets that `remember` has stored, without searching for new ones.

    Unlike `without_secrets`, this is quick enough for megabytes of text.
    """
    for secret in sorted(to_hide(), key=lambda known: (-len(known), known)):
        if secret.isalpha() and secret.islower():  # A plain word may be the start of a longer one.
            text = re.sub(rf"{secret}(?![a-z])", HIDDEN, text) if secret in text else text
        else:
            text = text.replace(secret, HIDDEN)
    return text


def _hide(match: re.Match[str]) -> str:
    start, end = match.span(match.lastindex or 0)
    if _HARMLESS.fullmatch(match.string[start:end]):
        return match[0]
    return match.string[match.start() : start] + HIDDEN + match.string[end : match.end()]


def _spellings(secret: str) -> set[str]:
    """Return the secret as it is, as `repr` escapes it, and with and without URL quoting."""
    in_url = quote(secret, safe="", errors="replace")
    spellings = {secret, repr(secret)[1:-1], in_url, unquote(secret)}
    return {spelling for spelling in spellings if len(spelling) >= _SHORTEST}
