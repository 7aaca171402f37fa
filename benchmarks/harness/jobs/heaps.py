"""A NumPy expression whose time depends on what glibc's heap has been through."""

import numpy

_cases_seen = []


def in_a_kept_worker(trial):
    x = numpy.random.default_rng(trial.seed).random(int(trial.params["megabytes"] * 125_000))
    return trial.repeat(lambda: (x * x + x) * (x - 1))


def in_a_new_worker(trial):
    _cases_seen.append(trial.params)  # A worker whose globals have changed is not kept.
    return in_a_kept_worker(trial)
