"""Records are committed, so free text in them must not give away paths, hosts or users."""

import getpass
import re
import socket
from contextlib import suppress
from pathlib import Path

_FOLDERS = re.compile(r"""(?<![\w.:/\\…-])(?:[A-Za-z]:[\\/]|/)(?:[^\s'"\\/:,]+[\\/]+)+""")
_EVERYDAY_NAMES = {"root", "user", "runner", "localhost", "test", "admin", "build"}


def scrub(text: str, folder: Path) -> str:
    text = text.replace(f"{folder}/", "").replace(f"{folder}\\", "")
    for home in {str(folder), str(Path("~").expanduser())} - {"/"}:
        text = re.sub(rf"{re.escape(home)}(?![\w-])", "~", text)
    text = _FOLDERS.sub("…/", text.replace("~/", "/~/"))
    names = {socket.gethostname(): "<host>", socket.gethostname().partition(".")[0]: "<host>"}
    with suppress(OSError, KeyError):
        names[getpass.getuser()] = "<user>"
    for name, stand_in in names.items():
        if len(name) > 1 and name not in _EVERYDAY_NAMES:
            text = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", stand_in, text)
    return text.encode(errors="replace").decode()  # A lone surrogate is not JSON.
