"""The environment variables that a result depends on."""

import os
import re

from ..model import secrets
from . import digests

# What we, a shell or a scheduler set anew for each run.
_SET_FOR_EACH_RUN = re.compile(
    r"(BENCHPARITY|SLURMD?|PBS|LSB|LSF|SGE|OMPI|PMIX?|TORCHELASTIC|KUBERNETES|RUNNER|PYTEST)_\w+"
    r"|(LOCAL_|NODE_|GROUP_)?(RANK|WORLD_SIZE)|MASTER_(ADDR|PORT)|\w+_VISIBLE_DEVICES"
    r"|GITHUB_(RUN_\w+|SHA|JOB|OUTPUT|STEP_SUMMARY)|CI_(JOB|PIPELINE)_\w+|JOB_ID|HOSTNAME"
    r"|PYTHON(HASHSEED|UNBUFFERED|IOENCODING)|(OLD)?PWD|SHLVL|TMPDIR|_"
)


def is_followed(name: str) -> bool:
    is_secret = secrets.is_secret(name, os.environ.get(name, ""))
    return not is_secret and not _SET_FOR_EACH_RUN.fullmatch(name)


def digest(name: str) -> str:
    """Return a digest of the variable's value here, or nothing if it is not set."""
    return digests.of_data([name, os.environ[name]]) if name in os.environ else ""
