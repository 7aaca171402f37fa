"""The environment variables that a result depends on."""

import os
import re

from ..model import secrets
from . import digests

# The variables that we, a shell or a scheduler set anew for each run.
_SET_FOR_EACH_RUN = re.compile(
    r"(BENCHPARITY|SLURMD?|PBS|LSB|LSF|SGE|OMPI|PMIX?|TORCHELASTIC|KUBERNETES|RUNNER|PYTEST)_\w+"
    r"|(LOCAL|NODE|GROUP)_RANK|(LOCAL_)?WORLD_SIZE|MASTER_(ADDR|PORT)|\w+_VISIBLE_DEVICES"
    r"|GITHUB_(RUN_\w+|SHA|JOB|OUTPUT|STEP_SUMMARY)|CI_(JOB|PIPELINE)_\w+|JOB_ID|HOSTNAME"
    r"|PYTHON(HASHSEED|UNBUFFERED|IOENCODING)|(OLD)?PWD|SHLVL|TMPDIR|_"
)


def is_set_for_each_run(name: str) -> bool:
    return bool(_SET_FOR_EACH_RUN.fullmatch(name))


def digest(name: str) -> str:
    """Return a digest of the variable's value, or "" if it is unset or holds a secret."""
    from_launcher = name == "RANK" and "WORLD_SIZE" in os.environ
    if (value := os.environ.get(name)) is None or from_launcher or secrets.is_secret(name, value):
        return ""
    return digests.of_data([name, value])
