"""Send refreshes to a Slurm cluster that shares this file system."""

import math
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ..declaration.keys import Declaration, Partition
from ..engine.events import Listener, Progress
from ..model.errors import UserError
from ..model.files import shown

_POLL_INTERVAL = 2
_LINES_OF_LOG = 30
_OUR_OPTIONS = (
    *("PARTITION", "TIMELIMIT", "EXCLUSIVE", "GPUS_PER_NODE", "MEM_PER_NODE"),
    *("JOB_NAME", "OUTPUT", "ERROR"),
)
# With `python -m`, a file beside the declaration could shadow a module that we import.
_COMMAND = "import sys; del sys.path[0]; from sphinx_benchparity.cli import main; main()"


class Task(NamedTuple):
    benchmark: str
    machine: str


class EndedTask(NamedTuple):
    task: Task
    problem: str  # Empty if the job succeeded.


def run(
    declaration: Declaration, tasks: Sequence[Task], options: Sequence[str], listener: Listener
) -> Iterator[EndedTask]:
    """Submit a Slurm job for each task, on a node of its own. Yield each task as its job ends.

    The jobs run concurrently. Closing the generator early cancels the unfinished jobs.
    """
    logs = declaration.results / ".slurm"
    logs.mkdir(parents=True, exist_ok=True)
    (logs / ".gitignore").write_text("*\n")  # Logs name hosts and paths.
    jobs: dict[Task, Any] = {}
    complaints: set[str] = set()
    try:
        for task in tasks:
            try:
                job = jobs[task] = _submit(declaration, task, options, logs)
                listener.note(f"Sent {task.benchmark!r} to {task.machine} as job {job.job_id}.")
            except _RefusedError as error:
                yield EndedTask(task, f"Slurm refused the job for {task.machine}: {error}")
        while jobs:
            time.sleep(_POLL_INTERVAL)
            try:
                states = _queue()
            except subprocess.CalledProcessError as error:
                if (complaint := " ".join(error.stderr.split())) not in complaints:
                    complaints.add(complaint)
                    listener.note(f"squeue failed. Retrying until you press Ctrl-C: {complaint}")
                continue
            for task in [task for task, job in jobs.items() if job.job_id not in states]:
                yield _ended(task, jobs.pop(task), listener)
            running = sum(states[job.job_id] == "RUNNING" for job in jobs.values())
            stage = f"{running} running, {len(jobs) - running} waiting"
            listener.progress(Progress("Slurm", "", stage, "", 1 - len(jobs) / len(tasks)))
    finally:
        if jobs:
            subprocess.run(["scancel", *(job.job_id for job in jobs.values())], check=False)
            listener.note(f"Cancelled Slurm jobs {', '.join(job.job_id for job in jobs.values())}.")


def check_available() -> None:
    try:
        import submitit  # noqa: F401
    except ImportError:
        raise UserError("--slurm needs: pip install submitit") from None
    if not all(map(shutil.which, ("sbatch", "srun", "squeue", "scancel"))):
        raise UserError("--slurm needs Slurm's commands on PATH. Run it on a login node.")


class _RefusedError(Exception):
    """sbatch did not accept a job. The message holds what it printed."""


def _submit(declaration: Declaration, task: Task, options: Sequence[str], logs: Path) -> Any:
    import submitit

    partition = declaration.slurm[task.machine]
    python = partition.python or sys.executable
    executor = submitit.SlurmExecutor(logs / "%j", max_num_timeout=0, python=shlex.quote(python))
    executor.update_parameters(job_name=f"benchparity-{task.benchmark}", **_parameters(partition))
    where = f"--config={declaration.path}", f"--machine={task.machine}"
    command = [python, "-c", _COMMAND, "cache", "refresh", *where, *options, "--", task.benchmark]
    try:
        with _without_overrides(partition):
            function = submitit.helpers.CommandFunction(command, cwd=declaration.folder)
            return executor.submit(function)
    except submitit.core.utils.FailedJobError as error:
        raise _RefusedError(" ".join(str(error).split())) from None


def _parameters(partition: Partition) -> dict[str, Any]:
    gpus = {"gpus_per_node": partition.gpus} if partition.gpus else {}
    # An exclusive job gets all the node's cores, but not its memory.
    memory = {} if any(key.startswith("mem") for key in partition.options) else {"mem": "0"}
    return gpus | {
        "partition": partition.partition,
        "time": math.ceil(partition.time / 60),
        "exclusive": True,
        "setup": list(partition.setup),
        "srun_args": ["--cpu-bind=none"],  # Slurm may bind a lone task to one core.
        "stderr_to_stdout": True,
        "additional_parameters": memory | partition.options,
    }


@contextmanager
def _without_overrides(partition: Partition) -> Iterator[None]:
    """Unset variables like SBATCH_PARTITION for the duration of the `with` block.

    sbatch would let them override the options in the job's script.
    """
    declared = (key.upper().replace("-", "_") for key in partition.options)
    names = [f"SBATCH_{option}" for option in (*_OUR_OPTIONS, *declared)]
    hidden = {name: os.environ.pop(name) for name in names if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _queue() -> dict[str, str]:
    """Ask squeue for the state of each of the user's unfinished jobs, by job id.

    We don't ask through submitit, since it uses sacct, which some clusters lack.
    """
    command = ["squeue", "--me", "--all", "--noheader", "--format=%i %T"]
    # A user's own filters would hide live jobs.
    unfiltered = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
    listed = subprocess.run(command, env=unfiltered, capture_output=True, text=True, check=True)
    return dict(line.split(maxsplit=1) for line in listed.stdout.splitlines())


def _ended(task: Task, job: Any, listener: Listener) -> EndedTask:
    log = Path(job.paths.stdout)
    deadline = time.monotonic() + 15  # A network file system shows new files late.
    while not job.paths.result_pickle.exists() and time.monotonic() < deadline:
        time.sleep(0.5)
    if job.paths.result_pickle.exists() and job.exception() is None:
        shutil.rmtree(log.parent, ignore_errors=True)
        return EndedTask(task, "")
    problem = f"job {job.job_id} on {task.machine} failed or was ended. Its log is {shown(log)}"
    printed = (job.stdout() or "").partition("\nsubmitit ERROR")[0].splitlines()
    listener.failure(f"{task.benchmark!r}: {problem}", "\n".join(printed[-_LINES_OF_LOG:]))
    return EndedTask(task, problem)
