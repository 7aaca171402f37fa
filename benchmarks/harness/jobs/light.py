"""Jobs that need only the standard library, and so import quickly."""

import contextlib
import copy
import functools
import logging
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.spin import COUNT, spin

RULES = [f"rule{index}" for index in range(21)]
TREE = {f"key{index}": [{"value": [index]}] * 3 for index in range(1500)}
kept_open = open  # As libraries keep it.


def spins(trial):
    spin(COUNT)


def makes_cycles(trial):
    for _ in range(60_000):
        cycle = []
        cycle.append(cycle)


def makes_large_buffers(trial):
    for size in range(1, 21):
        bytearray(size * 2**20)


def returns_many_lists(trial):
    return [[index] for index in range(20_000)]


def returns_them_later(trial):
    spin(COUNT // 4)
    return returns_many_lists(trial)


def searches_a_list(trial):
    _search([RULES] * 8)


def searches_a_set(trial):
    _search([set(RULES[index:]) | set(RULES[:index]) | {str(index)} for index in range(8)])


def _search(collections):
    for rules in collections:
        for rule in rules:
            spin(1000)
            if rule == "rule10":
                break


def copies(trial):
    copy.deepcopy(TREE)


@functools.cache
def _pool():
    return ThreadPoolExecutor(2)


def uses_a_pool(trial):
    list(_pool().map(spin, [COUNT // 20] * 20))


@functools.cache
def _start_polling():
    def poll():
        while True:
            spin(COUNT // 10)
            time.sleep(0.001)

    for _ in range(2):
        threading.Thread(target=poll, daemon=True).start()


def sleeps_beside_its_threads(trial):
    _start_polling()
    time.sleep(0.02)


def uses_both_cores(trial):
    import hashlib

    list(_pool().map(hashlib.sha256, [bytes(2**23)] * 2))


def starts_programs(trial):
    for _ in range(10):
        subprocess.run(["true"], check=True)


def writes_files(trial):
    path = Path(f"{os.getpid()}.tmp")
    for _ in range(50):
        path.write_bytes(bytes(20_000))
        path.read_bytes()
        path.unlink()


def opens_files(trial):
    for _ in range(2000):
        kept_open(__file__, "rb").close()


def prints(trial):
    for index in range(3000):
        print("step", index)
    sys.stdout.flush()


def logs(trial):
    for index in range(500):
        logging.warning("step %d", index)


def imports_in_each_call(trial):
    for _ in range(20_000):
        import os.path  # noqa: F401


def looks_for_a_missing_module(trial):
    for _ in range(200):
        with contextlib.suppress(ImportError):
            import an_optional_library  # noqa: F401


def imports_a_library(trial):
    import asyncio  # noqa: F401


class _Table:
    built = False

    def look_up(self, count):
        if not self.built:
            spin(COUNT)
            self.built = True
        spin(count)


def repeats_a_short_call(trial):
    trial.repeat(_Table().look_up, COUNT // 20)


def repeats_a_long_call(trial):
    trial.repeat(_Table().look_up, COUNT // 2)
