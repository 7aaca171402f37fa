"""Under Wine, `subprocess.run(["git", ...])` runs the host's git, so that none need be installed.

Wine can start a Linux program, but cannot wait for it or give it pipes. So a script does that.
"""

import os
import re
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

_run = subprocess.run
tempfile.tempdir = "Z:\\tmp"  # Drive Z: is the host's root.


def _for_linux(text):
    return re.sub(r"(?i)z:([\\/].*)", lambda path: path[1].replace("\\", "/"), str(text))


def run(command, *, cwd=".", env=None, check=False, **options):
    if command[0] != "git":
        return _run(command, cwd=cwd, env=env, check=check, **options)
    for file in Path(cwd).glob(".git/objects/info/alternates"):
        file.write_bytes(file.read_bytes().removeprefix(b"Z:"))
    folder = Path(tempfile.mkdtemp())
    variables = (f"{k}={v}" for k, v in (env or os.environ).items() if k.startswith("GIT_"))
    words = shlex.join(map(_for_linux, ["env", *variables, *command]))
    here, there = (shlex.quote(_for_linux(Path(each).resolve())) for each in (cwd, folder))
    script = f"cd {here}; {words} > {there}/out 2> {there}/err; echo $? > {there}/a; cd {there}"
    (folder / "script").write_bytes(f"{script}; mv a status".encode())
    _run(["start.exe", "/unix", "/bin/sh", _for_linux(folder / "script")], check=False)
    while not (folder / "status").exists():
        time.sleep(0.01)
    printed = [(folder / name).read_bytes() for name in ("out", "err")]
    printed[0] = re.sub(rb"(?m)^/", b"Z:/", printed[0])
    if encoding := options.get("encoding"):
        printed = [each.decode(encoding) for each in printed]
    done = subprocess.CompletedProcess(command, int((folder / "status").read_text()), *printed)
    if check:
        done.check_returncode()
    return done


subprocess.run = run
