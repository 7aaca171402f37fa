from jobs import usual


def run(trial):
    return usual(trial, 1.3)
