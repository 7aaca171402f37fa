"""Ask the variants' own libraries which devices they can use."""

from dataclasses import replace

from ...worker.protocol import Devices, FindDevices
from ..host.nvml import Nvml
from ..host.placement import Placement, place
from ..processes.launch import COUNTS_GPUS, Launch
from ..spending import STARTING
from .workers import Workers


def placed(
    workers: Workers, block: int, found: dict[str, Devices], earlier: Placement, nvml: Nvml
) -> Placement:
    """Choose each variant's device. `found` has the answers so far, and gets the new ones.

    Each variant is asked once, in the first case in which it can be loaded.
    """
    schedule, benchmark = workers.schedule, workers.schedule.benchmark
    unknown = (name for name in schedule.in_workers if name not in {*earlier.devices, *found})
    asked = [name for name in unknown if benchmark.device_for(benchmark.variant(name)) != "cpu"]
    answers: dict[tuple[Launch, tuple[str, ...]], Devices] = {}
    for group in filter(None, [asked] if schedule.resident else [[name] for name in asked]):
        workers.load(schedule.active if schedule.resident and not earlier.devices else group, block)
        with schedule.spending.on(STARTING):
            _ask(workers, schedule.shuffled(group), block, found, answers)
        if not schedule.resident:
            workers.launchers.close(only_unforkable=True)
    if any(devices.has_unusable_gpu for devices in found.values()):
        for processes in schedule.processes.values():  # Make torch's is_available() false.
            environment = processes.launch.environment | {COUNTS_GPUS: "0"}
            processes.launch = replace(processes.launch, environment=environment)
    names = [n for n in schedule.processes if n in earlier.devices or n in schedule.active]
    return place(benchmark, names, found, nvml)


def _ask(
    workers: Workers,
    names: list[str],
    block: int,
    found: dict[str, Devices],
    answers: dict[tuple[Launch, tuple[str, ...]], Devices],
) -> None:
    """Ask the variants concurrently. Those with one launch and libraries share an answer."""
    schedule, questions, askers = workers.schedule, {}, {}
    for name in names:
        processes = schedule.processes[name]
        assert processes.loaded
        if libraries := processes.observer.device_libraries(name, processes.loaded.file):
            questions[name] = question = processes.launch, tuple(libraries)
            if question not in answers and question not in askers:
                with schedule.guard(name):
                    processes.start_worker(workers.need(name, block))
                    assert processes.worker
                    processes.worker.ranks.send(FindDevices(libraries))
                    askers[question] = processes
    for question, processes in askers.items():
        with schedule.guard(processes.name):
            answers[question] = processes.ask(None, Devices, "looking for devices")[0]
    workers.end(names)
    found |= {
        name: answers[question] for name, question in questions.items() if question in answers
    }
