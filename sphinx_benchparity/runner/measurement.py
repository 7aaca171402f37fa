"""Measure cases of one benchmark, each into a record of its own."""

import re
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import partial

from ..declaration.keys import Benchmark, CaseValues, Declaration, Variant
from ..freshness import git
from ..freshness.packages import describe_interpreter, normalized
from ..freshness.tracker import Tracker
from ..model.record import Case, Conditions, Hardware, OwnMetric, Record, Run, Stack
from ..model.text import case_text, value_text
from ..worker.protocol import Devices, Loaded
from .events import Listener, Progress
from .host import nvml
from .host.placement import Placement, UnavailableError, place
from .passes.memory import levels, peaks
from .passes.pace import Pace
from .passes.profile import profiles
from .passes.schedule import Schedule
from .passes.timing import TimingPass
from .privacy import scrub
from .processes import revisions
from .processes.launch import launch_for
from .processes.software import Software
from .processes.sources import Sources
from .processes.supervisor import Console, Supervisor
from .processes.variant import StoppedError, VariantProcesses

_BLOCKS_PER_PASS = 3  # About what an extra pass costs, for the progress bar.
_OUT_OF_MEMORY = re.compile(r"OutOfMemoryError|(CUDA|MPS).*out of memory|busy or unavailable")


def measure(
    declaration: Declaration,
    benchmark: Benchmark,
    cases: Sequence[CaseValues],
    hardware: Hardware,
    listener: Listener,
    needed: frozenset[str] = frozenset(),
    console: Console | None = None,
) -> Generator[Record, None, None]:
    """Raises UnavailableError if the device is missing here, or one of the `needed` packages."""
    with Supervisor(console) as supervisor, nvml.connect() as library:
        measurement = _Measurement(declaration, benchmark, supervisor, library, listener, needed)
        for done, values in enumerate(cases):
            measurement.progress = done, len(cases)
            yield measurement.record(values, hardware)


@dataclass
class _Measurement:
    _declaration: Declaration
    _benchmark: Benchmark
    _supervisor: Supervisor
    _nvml: nvml.Nvml
    _listener: Listener
    _needed: frozenset[str]

    def __post_init__(self) -> None:
        declaration, benchmark = self._declaration, self._benchmark
        self._scrub = partial(scrub, folder=declaration.folder)
        self._tracker = Tracker(declaration, benchmark)
        self._sources = {variant.name: self._sources_of(variant) for variant in benchmark.variants}
        self._processes: dict[str, VariantProcesses] = {}
        self._loaded: dict[str, Loaded] = {}
        self._devices: dict[str, Devices] = {}
        self._placement: Placement | None = None
        self._metrics: dict[str, OwnMetric] = {}
        self.progress = 0, 1  # The cases that are done, and how many are to be measured.

    def record(self, values: CaseValues, hardware: Hardware) -> Record:
        benchmark, folder = self._benchmark, self._declaration.folder
        commit = git.commit(folder)
        exclusive = any(gpu.compute_mode == "exclusive" for gpu in hardware.gpus)
        resident = benchmark.resident and not (exclusive and benchmark.device != "cpu")
        self._tracker.begin_case()
        case = self._measure_case(values, resident)
        inputs = self._tracker.inputs()
        files = [folder / name for name in inputs.sources | inputs.watched]
        files.append(self._declaration.path)
        placement = self._placement or Placement()
        return Record(
            key=self._tracker.key(inputs, values),
            created=datetime.now(timezone.utc),
            commit=commit,
            dirty=bool(commit) and git.any_uncommitted(self._tracker.root, files),
            device=placement.device,
            gpus_used=placement.gpus[: values.get("ranks", benchmark.ranks or 1)],
            hardware=hardware,
            baseline=benchmark.baseline.name,
            params={key: self._scrub(value_text(value)) for key, value in benchmark.params.items()},
            stacks={name: self._stack(name, placement) for name in self._sources},
            metrics=self._metrics,
            inputs=inputs,
            cases=[case],
        )

    def _sources_of(self, variant: Variant) -> Sources:
        folder, scratch = self._declaration.folder, self._supervisor.scratch
        export = revisions.export(folder, variant.revision, scratch) if variant.revision else None
        _, path = describe_interpreter(variant, folder) or ("", [])
        return Sources(self._tracker, folder, export, Software(self._tracker.root, path))

    def _measure_case(self, values: CaseValues, resident: bool) -> Case:
        self._report(values, "importing", "", 0)
        schedule = self._schedule(values, resident)
        placement = self._placement = self._placement or self._place(schedule)
        schedule.device = placement.device
        ranks = values.get("ranks", self._benchmark.ranks or 1)
        if placement.gpus and ranks > len(placement.gpus):
            reason = f"needs {ranks} GPUs, and this machine has {len(placement.gpus)}"
            runs = {name: Run("skipped", reason) for name in self._processes}
            return Case(values, runs, Conditions(resident=resident))
        handles = [handle for handle in placement.handles[:ranks] if handle is not None]
        case = self._run_passes(values, schedule, nvml.GpuProbe(self._nvml, handles))
        schedule.side_by_side(schedule.active, VariantProcesses.end_case)
        self._loaded |= {name: each.loaded for name, each in self._processes.items() if each.loaded}
        ticks = (loaded.clock_resolution for loaded in self._loaded.values())
        case.conditions.clock_resolution = max(ticks, default=0)
        for name, run in case.runs.items():
            if stop := schedule.stopped.get(name):
                run.status = "skipped" if stop.skipped else "failed"
                run.reason = self._scrub(_explained(stop, resident))
            run.outputs_reason = self._scrub(run.outputs_reason)
            run.wavering = self._scrub(run.wavering)
            run.notes = {key: self._scrub(note) for key, note in run.notes.items()}
        return case

    def _run_passes(self, values: CaseValues, schedule: Schedule, gpus: nvml.GpuProbe) -> Case:
        benchmark, pace = self._benchmark, Pace(self._benchmark)
        timing = TimingPass(schedule, pace, gpus, self._metrics)
        while timing.wants_block():
            block = pace.blocks_done + 1
            step = f"block {block} of {max(block, benchmark.blocks)}"
            self._report(values, "timing", step, min(block, benchmark.blocks) - 1)
            timing.run_block()
            self._tracker.check_watched()
        samples, runs, conditions, self._metrics = timing.result()
        case = Case(values, runs, conditions, samples)
        for done, name in enumerate(benchmark.passes):
            if not schedule.active:
                break
            self._report(values, f"{name} pass", "", benchmark.blocks + done * _BLOCKS_PER_PASS)
            if name == "profile":
                for variant, profile in profiles(schedule, pace).items():
                    runs[variant].profile = profile
            else:
                readings = (peaks if name == "memory" else levels)(schedule, pace)
                setattr(case, name, [reading.sample for reading in readings])
                conditions.sampled_memory |= not all(reading.exact for reading in readings)
                conditions.heap_filled = True
                for variant in {each.sample.variant for each in readings if each.missed_children}:
                    runs[variant].without_children.append("host_memory")
            self._tracker.check_watched()
        return case

    def _schedule(self, values: CaseValues, resident: bool) -> Schedule:
        """Launchers carry over from case to case, unless ranks or threads change."""
        benchmark, folder = self._benchmark, self._declaration.folder
        for variant in benchmark.variants:
            sources, earlier = self._sources[variant.name], self._processes.get(variant.name)
            launch = launch_for(benchmark, variant, values, folder, sources.export)
            sources.note_command(launch.load.command)
            if not earlier or earlier.launch != launch:
                self._processes[variant.name] = VariantProcesses(launch, self._supervisor, sources)
                if earlier:
                    earlier.close()
        tell = partial(self._tell_of_stop, values, resident)
        schedule = Schedule(benchmark, values, self._processes, resident, tell)
        for variant in benchmark.variants:
            if variant.revision and not self._sources[variant.name].export:
                reason = (
                    f"names the revision {variant.revision!r}, which git cannot find. Fetch it."
                )
                schedule.stop(variant.name, StoppedError(reason))
        schedule.side_by_side(schedule.active, VariantProcesses.begin_case)
        if resident:
            schedule.side_by_side(schedule.active, VariantProcesses.load)
        return schedule

    def _place(self, schedule: Schedule) -> Placement:
        wanted = self._benchmark.device
        for name in schedule.calls if wanted != "cpu" else ():
            processes = self._processes[name]
            with schedule.guard(name):
                processes.load()
                processes.wait()
                assert processes.loaded
                if wanted != "auto" or self._sources[name].software.uses_torch(
                    processes.loaded.file
                ):
                    self._devices[name] = processes.find_devices()
                elif not schedule.resident:
                    processes.close()
        has_commands = schedule.calls != schedule.active
        return place(wanted, list(self._devices.values()), self._nvml, has_commands)

    def _tell_of_stop(
        self, case: CaseValues, resident: bool, name: str, stop: StoppedError
    ) -> None:
        if stop.missing and normalized(stop.missing.partition(".")[0]) in self._needed:
            raise UnavailableError(f"it needs {stop.missing}, which is not installed here")
        if not stop.skipped:
            where = f" at {case_text(case)}" if case else ""
            told = f"{self._benchmark.name!r}{where}: variant {name!r} {_explained(stop, resident)}"
            self._listener.failure(told, stop.detail)

    def _stack(self, name: str, placement: Placement) -> Stack:
        variant = self._benchmark.variant(name)
        sources = self._sources[name]
        stack = sources.software.stack(self._loaded.get(name), self._benchmark.packages or ())
        stack.revision = sources.export.commit if sources.export else ""
        stack.env = {key: self._scrub(value) for key, value in variant.env.items()}
        if variant.command and not any("{python}" in argument for argument in variant.command):
            return Stack(env=stack.env)  # The command does not run on the launcher's Python.
        if placement.device == "cuda" and name in self._devices:
            stack.libraries = self._devices[name].libraries
        return stack

    def _report(self, case: CaseValues, stage: str, step: str, blocks_done: int) -> None:
        benchmark = self._benchmark
        of_case = blocks_done / (benchmark.blocks + len(benchmark.passes) * _BLOCKS_PER_PASS)
        done = (self.progress[0] + of_case) / self.progress[1]
        self._listener.progress(Progress(benchmark.name, case_text(case), stage, step, done))


def _explained(stop: StoppedError, resident: bool) -> str:
    if resident and _OUT_OF_MEMORY.search(stop.reason):
        return f"{stop.reason}. All variants' workers share the GPU: try resident = false."
    return stop.reason
