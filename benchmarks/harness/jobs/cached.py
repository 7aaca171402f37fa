"""Short jobs that depend on the CPU's caches, and a rival that hardly uses them."""

import gc
import json
import random
import statistics
import timeit
from functools import partial

import numpy as np
import pandas as pd

from harness.spin import spin

_KEYS = [f"k{index}" for index in range(60_000)]
_TABLE, _SCATTERED = dict.fromkeys(_KEYS, 1), random.Random(1).sample(_KEYS, 20_000)
_RANDOM = np.random.default_rng(0)
_VALUES, _PLACES = _RANDOM.random(500_000), _RANDOM.integers(0, 500_000, 200_000)
_TERMS, _SUM = _RANDOM.random((2, 50_000)), np.zeros(50_000)
_FRAME = pd.DataFrame({"key": _RANDOM.integers(0, 1000, 50_000), "value": 1.0})
_MATRIX = _RANDOM.random((600, 600))
_RECORDS = [{"id": index, "name": str(index), "tags": [index]} for index in range(3000)]


def spins(trial):
    spin(50_000)


def looks_up(trial):
    sum(_TABLE[key] for key in _SCATTERED)


def gathers(trial):
    _VALUES[_PLACES]


def adds(trial):
    for _ in range(20):
        np.add(*_TERMS, out=_SUM)


def groups(trial):
    _FRAME.groupby("key")["value"].sum()


def transposes(trial):
    _MATRIX.T.copy()


def serialises(trial):
    json.dumps(_RECORDS)


def chosen(trial):
    globals()[trial.params["job"]](trial)


def print_loops(names):
    """Each job's seconds in a loop, and their ratio to its rival's."""
    found = []
    for name in names:
        rival, own = (
            statistics.median(timeit.repeat(partial(job, None), gc.enable, number=1, repeat=50))
            for job in (spins, globals()[name])
        )
        found.append([own, own / rival])
    print(json.dumps(found))
