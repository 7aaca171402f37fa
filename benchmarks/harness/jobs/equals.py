"""Jobs whose true ratios are known."""

from harness.spin import spin

_WORDS, _STEP = 21, 3000


def loops(trial):
    spin(trial.params["count"])


def walks_a_set(trial):
    """Its cost depends on where the hash seed puts one word."""
    words = {f"a{trial.params['case']}-{index}" for index in range(_WORDS)}
    spin(_WORDS * _STEP)
    for word in words:
        spin(_STEP)
        if word.endswith("-10"):
            break


def walks_another_set(trial):
    """With other words, so that one hash seed treats the two differently, but none on average."""
    words = {f"b{trial.params['case']}-{index}" for index in range(_WORDS)}
    spin(_WORDS * _STEP)
    while not words.pop().endswith("-10"):
        spin(_STEP)
    spin(_STEP)


def repeated_loops(trial):
    trial.repeat(loops, trial)


def repeated_walks_a_set(trial):
    trial.repeat(walks_a_set, trial)


def repeated_walks_another_set(trial):
    trial.repeat(walks_another_set, trial)
