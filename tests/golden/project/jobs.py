import itertools
import os
import time

from clock import spend

calls = itertools.count(1)


def usual(trial, seconds=1, steps=4, loss=0.5):
    spend(trial, seconds)
    trial.count(step=steps)
    return {"loss": loss}


def sized(trial):
    params = trial.params
    return usual(trial, 0.01 * params["size"] * params.get("cost", 1) + params.get("fixed", 0))


def by_machine(trial):
    return usual(trial, float(os.environ["COST"]))


def shared(trial):
    return usual(trial, trial.params.get("cost", 1) * (0.2 + 0.8 / trial.world_size))


def small(trial, size=4):
    held = b"x" * (size * 2**20)
    trial.metric("speed", 100 - size, unit="img/s", better="higher")
    return usual(trial, len(held) / 2**24)


def wait():
    time.sleep(0.02)


def large(trial):
    wait()
    return small(trial, 12)


def fewer_steps(trial):
    trial.note(precision="half")
    return usual(trial, 0.5, steps=2)


def spiky(trial):
    return usual(trial, 1 if next(calls) % 5 else 3)


def opaque(trial):
    return usual(trial, 0.9, loss=object())


def brief(trial):
    return usual(trial, 2e-6)


def broken(trial):
    raise ValueError("no such layer")


def skipped(trial):
    trial.skip("it has no kernel for this")


def wrong(trial):
    return usual(trial, 0.1, loss=0.75)
