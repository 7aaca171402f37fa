"""Jobs on data that an import loaded, as it would a model."""

import itertools
import time

import numpy as np

TABLE = np.ones((100, 250_000), "float32")
MATRIX = np.ones((500, 500))
ROWS = itertools.cycle(range(0, 100, 10))

time.sleep(0.3)  # Stands for a large library, whose import is slow.


def reads(trial):
    TABLE[next(ROWS) :][:10].sum()


def updates(trial):
    TABLE[next(ROWS) :][:10] *= 1.0001


def multiplies(trial):
    MATRIX @ MATRIX


def makes_temporaries(trial):
    (TABLE[:4] * 2 + 1).sum()


def sets_up_with_a_temporary(trial):
    data = np.ones(2_000_000).astype("float32")
    with trial.timed():
        np.sort(data)
