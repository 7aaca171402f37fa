import time

clock = [0.0]
time.perf_counter = lambda: clock[0]


def spend(seconds):
    clock[0] += seconds
    return 1.0


def kernel(trial):
    trial.count(byte=1000)
    return trial.repeat(spend, trial.params["rows"] * trial.params.get("factor", 1))


def fit(trial):
    with trial.timed():
        trial.phase("steps")
        spend(4 * trial.params.get("factor", 1))
    trial.count(step=2, byte=1000)
    trial.metric("output.relative_error", 7 * trial.params.get("factor", 1))
    return {"loss": [1.0]}
