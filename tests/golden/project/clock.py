import random
import time

now = 0.0
time.perf_counter = lambda: now


def spend(trial, seconds):
    global now
    now += seconds * random.Random(f"{trial.seed} {seconds}").gauss(1, 0.02)
