"""Hide this machine's paths, host name and user name in records, since those are committed."""

import getpass
import os
import re
import socket
from contextlib import suppress
from pathlib import Path

from ..model.masking import USUAL_ROOTS, Mask, masked
from ..model.secrets import without_secrets

_EVERYDAY_NAMES = {"root", "user", "runner", "localhost", "test", "admin", "build"}


def mask_for(folder: Path) -> Mask:
    """Return a function that hides secrets, paths, and this machine's host and user in a text.

    Paths under `folder` become relative.
    """
    roots = USUAL_ROOTS | {*os.listdir(os.sep)}  # noqa: PTH208
    homes = {str(folder): ".", str(Path("~").expanduser()): "~"}
    names = {socket.gethostname(): "<host>", socket.gethostname().partition(".")[0]: "<host>"}
    with suppress(OSError, KeyError):
        names[getpass.getuser()] = "<user>"

    def mask(text: str) -> str:
        text = without_secrets(text).replace(f"{folder}{os.sep}", "")
        for home in (home for home in homes if home != os.sep):
            text = re.sub(rf"(?<![\w.]){re.escape(home)}(?![\w-])", homes[home], text)
        text = masked(text, roots)
        for name, stand_in in names.items():
            if len(name) > 1 and name not in _EVERYDAY_NAMES:
                text = _replaced(text, re.escape(name), stand_in)
        return text

    return mask


def _replaced(text: str, name: str, stand_in: str) -> str:
    """Replace `name` with `stand_in` wherever it is a whole word in `text`.

    In the last part of a masked path, it is also replaced after a hyphen or an underscore, like
    "alice" in "…/pytest-of-alice".
    """
    text = re.sub(rf"(…/[\w.-]*[._-]|…/){name}(?![^\W_])", rf"\1{stand_in}", text)
    return re.sub(rf"(?<![\w<-]){name}(?![\w-])", stand_in, text)
