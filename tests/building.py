"""Real Sphinx builds, each in a process of its own.

Importing Sphinx, matplotlib and scipy takes most of a small build's time. So the processes are
forks of a server that has imported those, and nothing of ours.
"""

import gc
import multiprocessing
import os
import sys
import tempfile
from functools import partialmethod
from pathlib import Path

from jinja2 import Environment, FileSystemBytecodeCache
from sphinx.application import builtin_extensions
from sphinx.cmd import build

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        *builtin_extensions,
        "matplotlib.backends.backend_svg",
        "matplotlib.figure",
        "myst_parser.parsers.sphinx_",
        "scipy.special",
        "sphinx.cmd.build",
    ]
)


def sphinx_build(arguments, folder, environment):
    """The exit status, the standard output and the standard error."""
    with tempfile.TemporaryDirectory() as scratch:
        logs = Path(scratch, "out"), Path(scratch, "err")
        process = _FORKS.Process(target=_build, args=(arguments, folder, environment, logs))
        process.start()
        process.join()
        return process.exitcode, *(log.read_text(encoding="utf-8") for log in logs)


def _build(arguments, folder, environment, logs):
    for descriptor, log in enumerate(logs, start=1):
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    gc.freeze()  # Or each collection would copy the server's memory.
    # Compiling the theme's templates would take a third of the build.
    cache = FileSystemBytecodeCache()
    Environment.__init__ = partialmethod(Environment.__init__, bytecode_cache=cache)
    sys.exit(build.main(arguments))
