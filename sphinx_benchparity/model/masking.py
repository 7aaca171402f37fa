"""Make a user's text fit to be stored or shown: no secrets, no paths, and not too long."""

import hashlib
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from .secrets import to_hide, without_known_secrets, without_secrets

Mask = Callable[[str], str]

# The top-level folders that mark a text as a path, so /api/v2/users is left as it is. The list is
# fixed so that every host masks a declaration in the same way.
USUAL_ROOTS = frozenset(
    "__w Applications Library Users Volumes builds content data dev etc export gpfs home kaggle "  # noqa: SIM905
    "lustre media mnt net nfs nix opt private proc root run scratch srv storage tmp usr var work "
    "workspace workspaces".split()
)

_LONGEST, _KEPT_END = 1000, 100
_LONGEST_SEARCHED = 20_000
_WORD = r"""[^\s'"\\/:,;()<>|]+"""
_FOLDERS = re.compile(
    rf"""(?x)
    (?: (?<!\w)[A-Za-z]:(?!//)[\\/]+ | \\\\+[\w.-]+\\+ | (?<![\w/])~/   # Windows, and home.
      | (?<=file://)/ | (?<=:///)/                                      # URLs that hold a path.
      | (?: (?<![\w.…/~}})-]) | (?<=://) | (?<=-[IL]) | (?<=\.\.)(?=/home/|/Users/) )
        /(?P<root>{_WORD})/+ )
    (?: (?:[\w&-]+\ ){{0,3}} (?:{_WORD}|\(\w+\)) [\\/]+ (?=[^\s'"]) )*  # A name may have spaces.
    """
)
_HOME = re.compile(
    r"(?<![\w.])(/home/|/Users/|[A-Za-z]:\\+Users\\+)[\w.-]+(?![\w.-]|[\\/][^\s'\"]| \w+[\\/])"
)
_DIGEST_SUFFIX = re.compile(r" \(masked ([0-9a-f]{8})\)\Z")
# A terminal's colours and movements, its links and titles, and its character sets.
_ESCAPES = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[()][0B]"
)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# GitHub Actions obeys a line like "::error::text", and "##[error]" anywhere.
_LOG_COMMAND = re.compile(r"(?:^|\r)[^\S\r\n]*:(?=:[\w-]+.*::)|##(?=\[)", re.MULTILINE)


def masked(text: str, roots: frozenset[str] = USUAL_ROOTS) -> str:
    """Hide the secrets in `text`, cut each path down to its last name, and limit the length.

    `roots` are the top-level folders that a path may start with.
    """
    return _masked(text, roots, to_hide())


@lru_cache(maxsize=1024)  # Records repeat the same few names and settings.
def _masked(text: str, roots: frozenset[str], _secrets: frozenset[str]) -> str:
    def hide(folders: re.Match[str]) -> str:
        return folders[0] if folders["root"] and folders["root"] not in roots else "…/"

    text = _FOLDERS.sub(hide, _HOME.sub("~", shortened(text, _LONGEST_SEARCHED)))
    return shortened(text.encode(errors="replace").decode())  # A lone surrogate is not JSON.


def shortened(text: str, most: int = _LONGEST) -> str:
    """Remove secrets and terminal codes from `text`, and cut it to `most` characters.

    Secrets are hidden before the cut, since half of a secret would not be recognised.
    """
    text = _cut(without_known_secrets(text), most + _LONGEST_SEARCHED, _LONGEST_SEARCHED // 2)
    return _cut(without_secrets(_printable(text)), most, _KEPT_END)


def _printable(text: str) -> str:
    return _CONTROLS.sub(" ", _ESCAPES.sub("", text))


def _cut(text: str, most: int, end: int) -> str:
    return text if len(text) <= most else f"{text[: most - end - 3]} … {text[-end:]}"


def for_a_log(text: str) -> str:
    """Remove secrets, terminal codes and CI commands. Paths stay, since the author needs them."""
    return without_log_commands(without_secrets(_printable(without_known_secrets(text))))


def without_log_commands(text: str) -> str:
    return _LOG_COMMAND.sub(r"\g<0> ", text)


def masked_case(values: Any, mask: Mask = masked) -> Any:
    """Hide secrets and paths in a case's parameter values.

    Each text that changes gets a digest of the original appended, so that cases stay distinct.
    """

    def masked_with_digest(text: str) -> str:
        if _DIGEST_SUFFIX.search(text) or (hidden := mask(text)) == text:
            return text
        return f"{hidden} (masked {digest_of(text)})"

    return with_each_text(values, masked_with_digest)


def digest_of(text: str) -> str:
    """Return a short digest of a parameter's text, which is the same before and after masking.

    For a text that `masked_case` has changed, it is the digest that was appended then.
    """
    if found := _DIGEST_SUFFIX.search(text):
        return found[1]
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def with_each_text(value: Any, change: Mask) -> Any:
    if isinstance(value, dict):
        return {key: with_each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [with_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
