"""Jobs in pandas."""

import numpy as np
import pandas as pd

KEYS = np.random.default_rng(0).integers(0, 1000, 100_000)
FRAME = pd.DataFrame({"key": KEYS, "name": KEYS.astype(str), "value": 1.0})


def groups_by_number(trial):
    FRAME.groupby("key")["value"].sum()


def makes_records(trial):
    FRAME.head(5000).to_dict("records")
