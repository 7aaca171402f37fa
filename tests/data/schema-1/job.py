import time

clock = [0.0]
time.perf_counter = lambda: clock[0]


def run(trial):
    with trial.timed():
        clock[0] += trial.params["size"] * trial.params.get("factor", 1)
    trial.count(epoch=2)
    trial.metric("speed", 10, unit="img/s", better="higher")
    trial.note(precision="full")
    return {"loss": [1.0]}
