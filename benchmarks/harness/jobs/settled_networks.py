"""The jobs in torch, with no full collection pending from the import."""

import gc

from harness.jobs.networks import infers, loads_in_a_worker  # noqa: F401

gc.collect()
