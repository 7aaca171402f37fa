"""Measure cases of one benchmark, each into a record of its own."""

from collections.abc import Generator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from functools import partial

from .. import __version__
from ..checkouts.tree import Tree
from ..checkouts.untracked import Untracked, how_to_share
from ..declaration.keys import Benchmark, CaseValues, Declaration, Variant
from ..freshness import git
from ..freshness.packages import describe_interpreter, normalized
from ..freshness.tracker import Tracker
from ..model.record import GPU_METHOD, Case, Conditions, Hardware, OwnMetric, Record, Run, Stack
from ..model.text import case_text, sentence, value_text
from ..store.masking import mask_record
from ..worker.errors import WrongTestError
from ..worker.protocol import Devices, Job
from .events import Listener, Progress
from .host import nvml
from .host.placement import LostGpuError, Placement, UnavailableError, place
from .host.room import room_for_launchers
from .passes.case import CasePasses
from .passes.reads import HiddenReads
from .passes.schedule import Schedule
from .passes.workers import Workers
from .privacy import mask_for
from .processes.launch import COUNTS_GPUS, Launch, launch_for
from .processes.launchers import Launchers
from .processes.ranks import StoppedError
from .processes.revisions import tree_for
from .processes.sides import Side
from .processes.software import Software
from .processes.sources import Sources
from .processes.supervisor import Console, Supervisor
from .processes.variant import VariantProcesses
from .spending import STARTING, Spending

_NOTABLE_IMPORT = 0.3  # Seconds.


def measure(
    declaration: Declaration,
    benchmark: Benchmark,
    cases: Sequence[CaseValues],
    hardware: Hardware,
    listener: Listener,
    needed: frozenset[str] = frozenset(),
    console: Console | None = None,
    spending: Spending | None = None,
    had_gpu: bool = False,
) -> Generator[Record, None, None]:
    """Raises UnavailableError if the device is missing here, or one of the `needed` packages.

    Raises WrongTestError, before any timing, if a variant's test cannot be run as declared.
    With `had_gpu`, raises LostGpuError where `device = "auto"` would choose the CPU.
    """
    spending = spending or Spending()
    with spending.measuring(), Supervisor(console) as supervisor, nvml.connect() as library:
        measurement = Measurement(
            declaration, benchmark, supervisor, library, listener, needed, spending, had_gpu
        )
        for done, values in enumerate(cases):
            measurement.progress = done, len(cases)
            yield measurement.record(values, hardware)


@dataclass
class Measurement:
    _declaration: Declaration
    _benchmark: Benchmark
    _supervisor: Supervisor
    _nvml: nvml.Nvml
    _listener: Listener
    _needed: frozenset[str] = frozenset()
    _spending: Spending = field(default_factory=Spending)
    _had_gpu: bool = False

    def __post_init__(self) -> None:
        declaration, benchmark = self._declaration, self._benchmark
        self._tracker = Tracker(declaration, benchmark)
        # By variant: why its revision cannot be had.
        self._without_tree: dict[str, StoppedError] = {}
        self._sources = {
            variant.name: self._sources_of(variant, self._software_of(variant))
            for variant in benchmark.variants
        }
        self._launchers = Launchers(self._supervisor, room_for_launchers())
        self._processes = {
            name: VariantProcesses(name, self._launchers, sources, self._supervisor.scratch)
            for name, sources in self._sources.items()
        }
        self._reads = HiddenReads(
            self._tracker,
            self._sources,
            self._supervisor.scratch,
            declaration.results,
            self._listener.note,
        )
        self._devices: dict[str, Devices] = {}
        self._placement: Placement | None = None
        self._metrics: dict[str, OwnMetric] = {}
        self._told_of_imports: set[str] = set()
        self.progress = 0, 1  # The cases that are done, and how many are to be measured.

    def record(self, values: CaseValues, hardware: Hardware) -> Record:
        benchmark, folder = self._benchmark, self._declaration.folder
        commit = git.commit(folder)
        exclusive = any(gpu.compute_mode == "exclusive" for gpu in hardware.gpus)
        on_gpus = sum(benchmark.device_for(each) != "cpu" for each in benchmark.variants)
        resident = benchmark.resident and not (exclusive and on_gpus > 1)
        if self._tracker.has_seen_an_edit():  # Or that edit would void every later case too.
            self._launchers.close()
            self._tracker.start_over()
        self._tracker.begin_case()
        with self._reads.watching() if self._is_stored else nullcontext():
            case = self._measure_case(values, resident)
        self._tracker.check_watched()
        inputs, placement = self._tracker.inputs(), self._placement or Placement()
        if placement.device != "cpu":
            inputs.gpu_method = GPU_METHOD
        files = [folder / name for name in inputs.sources | inputs.watched]
        files.append(self._declaration.path)
        record = Record(
            key=self._tracker.key(inputs, values),
            written_by=__version__,
            created=datetime.now(timezone.utc),
            commit=commit,
            dirty=bool(commit) and git.any_uncommitted(self._tracker.root, files),
            device=placement.device,
            gpus_used=placement.gpus[: values.get("ranks", benchmark.ranks or 1)],
            hardware=hardware,
            baseline=benchmark.baseline.name,
            params={key: value_text(value) for key, value in benchmark.params.items()},
            stacks={name: self._stack(name, placement) for name in self._sources},
            metrics=self._metrics,
            inputs=inputs,
            cases=[case],
        )
        mask_record(record, mask_for(folder))
        return record

    @property
    def _is_stored(self) -> bool:
        return not self._supervisor.console

    def _software_of(self, variant: Variant) -> Software:
        _, path = describe_interpreter(variant, self._declaration.folder) or ("", [])
        return Software(self._tracker.root, path)

    def _sources_of(self, variant: Variant, software: Software) -> Sources:
        folder = self._declaration.folder
        try:
            if tree := self._tree_of(variant):
                return Side(self._tracker, folder, software, tree, bool(variant.revision))
        except StoppedError as stop:
            self._without_tree[variant.name] = stop
        return Sources(self._tracker, folder, software)

    def _tree_of(self, variant: Variant) -> Tree | None:
        if not variant.revision:
            return None
        return tree_for(self._declaration, variant, self._supervisor.scratch, self._listener.note)

    def _launch(self, variant: Variant, values: CaseValues) -> tuple[Launch, Job]:
        tree = self._sources[variant.name].tree
        launch, job = launch_for(self._benchmark, variant, values, self._declaration.folder, tree)
        if any(each.has_unusable_gpu for each in self._devices.values()):
            # Or is_available() would promise that GPU to the variant's own code.
            launch = replace(launch, environment=launch.environment | {COUNTS_GPUS: "0"})
        return launch, job

    def _is_worth_timing(self, workers: Workers, values: CaseValues) -> bool:
        return True

    def _explain(self, workers: Workers, case: Case) -> None:
        """A comparison of commits runs more passes here, for a case that got worse."""

    def _measure_case(self, values: CaseValues, resident: bool) -> Case:
        self._report(values, "importing", "", 0)
        tell = partial(self._tell_of_stop, values)
        schedule = Schedule(
            self._benchmark, values, self._processes, resident, tell, self._spending
        )
        workers = Workers(schedule, self._launchers, self.progress[0] + 1 == self.progress[1])
        self._begin_case(schedule)
        placement = self._placement = self._placed(workers)
        if any(each.has_unusable_gpu for each in self._devices.values()):
            self._begin_case(schedule)
        asked = (self._benchmark.device_for(self._benchmark.variant(n)) for n in schedule.active)
        if self._had_gpu and placement.device == "cpu" and "auto" in asked:
            raise LostGpuError
        schedule.devices |= placement.devices
        ranks = values.get("ranks", self._benchmark.ranks or 1)
        if placement.gpus and ranks > len(placement.gpus):
            reason = f"needs {ranks} GPUs, and this machine has {len(placement.gpus)}"
            runs = {name: Run("skipped", reason) for name in self._processes}
            return Case(values, runs, Conditions(resident=resident))
        if placement.device != "cpu":  # Stop our processes before counting the GPU's other users.
            self._launchers.close(only_unforkable=True)
        gpus = partial(nvml.GpuProbe, self._nvml, placement.handles[:ranks], placement.uuids)

        def between_steps(stage: str, step: str, share: float) -> None:
            if share:
                self._tell_of_repeated_imports(schedule)
            self._report(values, stage, step, share)

        case = Case(values, {name: Run("measured") for name in self._processes}, Conditions())
        if self._is_worth_timing(workers, values):
            passes = CasePasses(
                workers, values, self._nvml, gpus, between_steps, self._reads.follow
            )
            case, self._metrics = passes.run(self._metrics)
            self._explain(workers, case)
        self._launchers.close(only_unforkable=True)
        ticks = (each.loaded.clock_resolution for each in self._processes.values() if each.loaded)
        case.conditions.clock_resolution = max(ticks, default=0)
        for name, run in case.runs.items():
            if stop := schedule.stopped.get(name):
                run.status = "skipped" if stop.skipped else "failed"
                run.out_of_memory = stop.skipped and stop.out_of_memory
                run.reason = "it ran out of memory" if run.out_of_memory else self._why(name, stop)
            if (device := placement.devices.get(name, placement.device)) != placement.device:
                run.device = device
        return case

    def _begin_case(self, schedule: Schedule) -> None:
        for variant in self._benchmark.variants:
            launch, job = self._launch(variant, schedule.case)
            self._processes[variant.name].begin_case(launch, job)
            for command in (job.command, job.prepare):
                self._sources[variant.name].note_command(command)
        for name in self._without_tree.keys() - schedule.stopped.keys():
            schedule.stop(name, self._without_tree[name])

    def _placed(self, workers: Workers) -> Placement:
        """Each variant is asked once, in the first case in which it can be loaded."""
        schedule = workers.schedule
        benchmark, known = self._benchmark, self._placement.devices if self._placement else {}
        asked = [
            name
            for name in schedule.in_workers
            if name not in known and benchmark.device_for(benchmark.variant(name)) != "cpu"
        ]
        if schedule.resident and asked:
            workers.load(asked if known else schedule.active, 0)
        for name in asked:
            workers.load([name], 0)
            with schedule.guard(name), self._spending.on(STARTING):
                if name in schedule.active:
                    self._find_devices(workers, name)
            if not schedule.resident:
                self._launchers.close(only_unforkable=True)
        names = [name for name in self._processes if name in known or name in schedule.active]
        return place(benchmark, names, self._devices, self._nvml)

    def _find_devices(self, workers: Workers, name: str) -> None:
        processes = self._processes[name]
        assert processes.loaded
        if libraries := self._sources[name].software.device_libraries(processes.loaded.file):
            processes.start_worker(workers.need(name, 0))
            self._devices[name] = processes.find_devices(libraries)
            processes.close()

    def _tell_of_repeated_imports(self, schedule: Schedule) -> None:
        for name in (each for each in schedule.active if each not in self._told_of_imports):
            processes = self._processes[name]
            why = processes.obstacle if self._benchmark.warmups else "there is no warm-up"
            seconds = processes.loaded.import_time if processes.loaded else 0
            if why and seconds >= _NOTABLE_IMPORT:
                self._told_of_imports.add(name)
                self._listener.note(
                    f"  Each worker of variant {name!r} repeats its imports ({seconds:.1f} s), "
                    f"since {why}."
                )

    def _tell_of_stop(self, case: CaseValues, name: str, stop: StoppedError) -> None:
        if stop.missing and normalized(stop.missing.partition(".")[0]) in self._needed:
            raise UnavailableError(f"it needs {stop.missing}, which is not installed here")
        if stop.wrong_test:
            target = self._benchmark.variant(name).target
            raise WrongTestError(f"the test of variant {name!r}, {target}, {stop.reason}")
        if not stop.skipped:
            where = f" at {case_text(case)}" if case else ""
            told = f"{self._benchmark.name!r}{where}: variant {name!r} {self._why(name, stop)}"
            self._listener.failure(told, stop.detail)

    def _why(self, name: str, stop: StoppedError) -> str:
        side, told = self._sources[name], _explained(stop)
        if isinstance(side, Side) and self._benchmark.variant(name).revision:
            lacked = Untracked(side.tree.root).looked_for(side.tree, side.not_found, side.listed)
            told += f". {sentence(how_to_share(self._declaration, lacked))}" if lacked else ""
        return told

    def _stack(self, name: str, placement: Placement) -> Stack:
        variant = self._benchmark.variant(name)
        sources = self._sources[name]
        stack = sources.software.stack(self._processes[name].loaded, self._benchmark.packages or ())
        stack.revision = sources.tree.commit if sources.tree else ""
        stack.env = variant.env
        if not variant.in_worker and "{python}" not in variant.target:
            return Stack(env=stack.env)  # The command does not run on the launcher's Python.
        if placement.devices.get(name, "cpu") != "cpu" and name in self._devices:
            stack.libraries = self._devices[name].libraries
        return stack

    def _report(self, case: CaseValues, stage: str, step: str, share: float) -> None:
        self._tracker.check_watched()
        done = (self.progress[0] + share) / self.progress[1]
        self._listener.progress(Progress(self._benchmark.name, case_text(case), stage, step, done))


def _explained(stop: StoppedError) -> str:
    if stop.out_of_memory:
        return f'{stop.reason}. If that is expected, give the variant expect = ["oom"].'
    if "busy or unavailable" in stop.reason:
        return f"{stop.reason}. The GPU may take only one process: try resident = false."
    return stop.reason
