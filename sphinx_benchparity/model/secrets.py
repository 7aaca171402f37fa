"""Which texts are secrets, and hiding them.

A secret may surface anywhere, as a token does in a failed command's message. So those that we have
seen in a variable or under a key are remembered for the whole process.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from urllib.parse import quote, unquote

HIDDEN = "***"

_SHORTEST, _LONGEST_SEARCHED = 8, 100_000
# A language model's special tokens, like eos_token, are not secrets.
_NAME = (
    r"(?:(?<!bos_)(?<!eos_)(?<!pad_)(?<!unk_)(?<!sep_)(?<!cls_)(?<!mask_)token|secrets?|passw(?:or)?d"
    r"|passphrase|credentials?|authorization|(?:api|access|secret|private|auth)[_-]?key)"
)
_SECRET_NAME = re.compile(rf"{_NAME}\Z", re.IGNORECASE)
_BARE = rf"[\w.~+/%=-]{{{_SHORTEST},}}"
# In each of these, the one group is the secret.
_IN_TEXT = re.compile(
    "|".join(
        [
            r"://[^\s/:]*:([^\s/'\"]+)@",  # A password in a URL.
            r"https?://([\w-]{20,})@",  # A token in place of the user.
            rf"{_NAME}[\"']?\]?\s*[=:]\s*[\"']([^\"'\n]{{{_SHORTEST},}})",
            rf"--[\w-]{{0,40}}{_NAME}(?:[= ]|[\"'], [\"'])(?!-)({_BARE})",
            rf"[?&{{,][\w-]{{0,40}}{_NAME}=({_BARE})",
            rf"{_NAME}=(?=[\w.~+/%=-]*\d)({_BARE})",  # Without a digit, it may be Python code.
            rf"(?-i:Bearer )({_BARE})",
        ]
    ),
    re.IGNORECASE,
)
_MEASURED = re.compile(r"-?\d+\.\d+(e-?\d+)?( \S+)?")  # As under time_to_first_token.

_known: set[str] = set()
_public: set[str] = set()


def remember(value: object, is_secret: bool = False) -> None:
    """Learn the secrets in variables, parameters, a command or a text."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            remember(item, is_secret or bool(_SECRET_NAME.search(name)))
    elif isinstance(value, list | tuple):
        for before, item in pairwise(["", *value]):
            is_option = isinstance(before, str) and before.startswith("-")
            remember(item, is_secret or (is_option and bool(_SECRET_NAME.search(before))))
    elif isinstance(value, str):
        found = [
            match[match.lastindex or 0] for match in _IN_TEXT.finditer(value, 0, _LONGEST_SEARCHED)
        ]
        for secret in [*found, *(map(str.strip, value.splitlines()) if is_secret else ())]:
            if (
                len(secret) >= _SHORTEST
                and HIDDEN not in secret
                and not _MEASURED.fullmatch(secret)
            ):
                _known.update(_spellings(secret))


def declare_public(names: Iterable[str]) -> None:
    """A variant may be named postgres, where a test database has that as its password."""
    _public.update(names)


def without_secrets(text: str) -> str:
    return _IN_TEXT.sub(_hide, without_known_secrets(text))


def without_known_secrets(text: str) -> str:
    """Quick enough for megabytes."""
    for secret in sorted(_known - _public, key=lambda each: (-len(each), each)):
        text = text.replace(secret, HIDDEN)
    return text


def _hide(match: re.Match[str]) -> str:
    start, end = match.span(match.lastindex or 0)
    if _MEASURED.fullmatch(match.string[start:end]):
        return match[0]
    return match.string[match.start() : start] + HIDDEN + match.string[end : match.end()]


def _spellings(secret: str) -> set[str]:
    """As it is, as Python shows it, and as a URL holds it."""
    in_url = quote(secret, safe="", errors="replace")
    spellings = {secret, repr(secret)[1:-1], in_url, unquote(secret)}
    return {each for each in spellings if len(each) >= _SHORTEST}
