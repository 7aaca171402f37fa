"""Estimate what each step of benchmarks/on-gpu.sh takes on an H100. Run it in a spare clone:

tests/cuda_stub/run python tests/cuda_stub/time_visit.py FOLDER STEP...
"""

import os
import struct
import subprocess
import sys
import time
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks/on-gpu.sh"
CONTEXT_SECONDS = 2  # For each process that starts to use the GPU.


def time_step(folder, step):
    ledger = folder / f"{step}.ledger"
    ledger.unlink(missing_ok=True)
    variables = {"STUB_LEDGER": str(ledger), "STUB_HOST_TIME": "1"}
    started = time.monotonic()
    with (folder / f"{step}.log").open("w") as log:
        done = subprocess.run([SCRIPT, folder, step], env=os.environ | variables, stdout=log)
    on_stub = time.monotonic() - started
    workers, skipped_nanoseconds = struct.unpack_from("ll", ledger.read_bytes())
    waiting = skipped_nanoseconds / 1e9
    total = on_stub + workers * CONTEXT_SECONDS + waiting
    print(
        f"{step}: {total:.0f} s, from {on_stub:.0f} s on the stub, {workers} workers and "
        f"{waiting:.0f} s of waiting for the GPU. It exited with {done.returncode}.",
        flush=True,
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir(exist_ok=True)
    for step in sys.argv[2:]:
        time_step(folder, step)
