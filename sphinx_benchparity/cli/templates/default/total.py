"""Two ways to do one job. What they return must match."""

import random


def with_a_loop(trial):
    numbers = [random.random() for _ in range(trial.params["size"])]
    with trial.timed():
        total = 0.0
        for number in numbers:
            total += number
    return {"total": total}


def with_sum(trial):
    numbers = [random.random() for _ in range(trial.params["size"])]
    with trial.timed():
        total = sum(numbers)
    return {"total": total}
