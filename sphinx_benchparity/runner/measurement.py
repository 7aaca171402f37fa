"""Measure cases of one benchmark, each into a record of its own."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from functools import cache, partial
from pathlib import Path

from .. import __version__
from ..checkouts.tree import Tree
from ..checkouts.untracked import Untracked, how_to_share
from ..declaration.keys import Benchmark, CaseValues, Declaration, Suite, Variant
from ..freshness import git
from ..freshness.packages import describe_interpreter, normalized
from ..freshness.tracker import Tracker
from ..model.record import Case, Conditions, Hardware, OwnMetric, Record, Run, Stack
from ..model.text import case_text, joined, sentence, value_text
from ..store.record_masking import mask_record
from ..worker.protocol import Devices, Job
from ..worker.stops import WrongTestError
from .events import Listener, Progress
from .host import nvml
from .host.placement import LostGpuError, Placement, UnavailableError, place
from .host.room import room_for_launchers
from .passes.case import MORE_TIMING, CasePasses
from .passes.reads import HiddenReads
from .passes.schedule import Schedule
from .passes.workers import Workers
from .privacy import mask_for
from .processes.checkout_sources import Side
from .processes.launch import COUNTS_GPUS, Launch, launch_for
from .processes.launchers import Launchers
from .processes.ranks import StoppedError
from .processes.revision_tree import tree_for
from .processes.software import Software
from .processes.sources import Sources
from .processes.supervisor import Console, Supervisor
from .processes.variant import VariantProcesses
from .spending import STARTING, Spending

_NOTABLE_IMPORT = 0.3  # Seconds.


class _RunsOnceError(Exception):
    """A test of this case needs a new worker for each trial."""


def measure(
    declaration: Declaration,
    benchmark: Benchmark,
    cases: Sequence[CaseValues],
    hardware: Hardware,
    listener: Listener,
    console: Console | None = None,
) -> list[Record]:
    with closing(Measurement(declaration, hardware, listener, console)) as measurement:
        return list(measurement.records(benchmark, cases))


@dataclass
class Measurement:
    """Of one benchmark after another. Those of a suite share its processes, until `close`."""

    _declaration: Declaration
    _hardware: Hardware
    _listener: Listener
    _console: Console | None = None
    _spending: Spending = field(default_factory=Spending)

    def __post_init__(self) -> None:
        self._open = ExitStack()
        self._suite: Suite | None = None  # The one whose processes are alive.

    def records(
        self,
        benchmark: Benchmark,
        cases: Sequence[CaseValues],
        needed: frozenset[str] = frozenset(),
        had_gpu: bool = False,
    ) -> Generator[Record, None, None]:
        """Raises UnavailableError if the device is missing here, or one of the `needed` packages.

        Raises WrongTestError, before any timing, if a variant's test cannot be run as declared.
        With `had_gpu`, raises LostGpuError where `device = "auto"` would choose the CPU.
        """
        self._needed, self._had_gpu = needed, had_gpu
        try:
            with self._spending.measuring():
                self._begin(benchmark)
                for done, values in enumerate(cases):
                    self._progress = done, len(cases)
                    yield self._record(values)
        except BaseException:
            self.close()
            raise
        if not benchmark.suite:
            self.close()

    def close(self) -> None:
        self._suite = None
        self._open.close()

    def _begin(self, benchmark: Benchmark) -> None:
        self._benchmark = benchmark
        if not benchmark.suite or benchmark.suite != self._suite:
            self.close()
            self._start()
        self._suite, self._tracker.benchmark = benchmark.suite, benchmark
        for variant in (each for each in benchmark.variants if each.name not in self._sources):
            self._sources[variant.name] = self._sources_of(variant, self._software_of(variant))
        scratch = self._supervisor.scratch
        self._processes = {
            name: VariantProcesses(name, self._launchers, self._sources[name], scratch)
            for name in (variant.name for variant in benchmark.variants)
        }
        self._placement: Placement | None = None
        self._metrics: dict[str, OwnMetric] = {}

    def _start(self) -> None:
        self._supervisor = self._open.enter_context(Supervisor(self._console))
        self._nvml = self._open.enter_context(nvml.connect())
        self._launchers = Launchers(self._supervisor, room_for_launchers())
        self._open.callback(self._launchers.close)
        self._tracker = Tracker(self._declaration, self._benchmark)
        self._sources: dict[str, Sources] = {}
        self._without_tree: dict[str, StoppedError] = {}  # Why a variant's revision cannot be had.
        scratch, results = self._supervisor.scratch, self._declaration.results
        self._reads = HiddenReads(
            self._tracker, self._sources, scratch, results, self._listener.note
        )
        self._devices: dict[str, Devices] = {}
        self._told_of_imports: set[str] = set()
        self._commit_of = cache(self._read_commit)

    def _read_commit(self, files: frozenset[Path]) -> tuple[str | None, bool]:
        """And whether any of the files differs from it."""
        commit = git.commit(self._declaration.folder)
        return commit, bool(commit) and git.any_uncommitted(self._tracker.root, files)

    def _record(self, values: CaseValues) -> Record:
        benchmark, folder, hardware = self._benchmark, self._declaration.folder, self._hardware
        exclusive = any(gpu.compute_mode == "exclusive" for gpu in hardware.gpus)
        on_gpus = sum(benchmark.device_for(each) != "cpu" for each in benchmark.variants)
        resident = benchmark.resident and not (exclusive and on_gpus > 1)
        if self._tracker.has_seen_an_edit():  # Import the edited code anew for the later cases.
            self._launchers.close()
            self._tracker.start_over()
            self._commit_of.cache_clear()
        self._tracker.begin_case()
        with self._reads.watching() if self._is_stored else nullcontext():
            try:
                case = self._measure_case(values, resident)
            except _RunsOnceError:
                for processes in self._processes.values():
                    processes.close()
                self._benchmark = benchmark.run_once()
                case = self._measure_case(values, resident)
                self._benchmark = benchmark
        self._tracker.check_watched()
        inputs, placement = self._tracker.inputs(), self._placement or Placement()
        files = [folder / name for name in inputs.sources | inputs.watched]
        commit, dirty = self._commit_of(frozenset([*files, self._declaration.path]))
        record = Record(
            key=self._tracker.key(inputs, values),
            written_by=__version__,
            created=datetime.now(timezone.utc),
            commit=commit,
            dirty=dirty,
            device=placement.device,
            gpus_used=placement.gpus[: values.get("ranks", benchmark.ranks or 1)],
            hardware=hardware,
            baseline=benchmark.baseline.name,
            params={key: value_text(value) for key, value in benchmark.params.items()},
            stacks={name: self._stack(name, placement) for name in self._processes},
            metrics=self._metrics,
            inputs=inputs,
            cases=[case],
        )
        mask_record(record, mask_for(folder))
        return record

    @property
    def _is_stored(self) -> bool:
        return not self._console and not self._benchmark.pickled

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
            # Make torch's is_available() false for a GPU that CUDA cannot start.
            launch = replace(launch, environment=launch.environment | {COUNTS_GPUS: "0"})
        return launch, job

    def _is_worth_timing(self, workers: Workers, values: CaseValues) -> bool:
        return True

    def _explain(self, workers: Workers, case: Case) -> None:
        """A comparison of commits runs more passes here, for a case that got worse."""

    def _measure_case(self, values: CaseValues, resident: bool) -> Case:
        self._report(values, "importing", "", 0)
        tell = partial(self._on_stop, values)
        schedule = Schedule(
            self._benchmark, values, self._processes, resident, tell, self._spending
        )
        # The end of one pytest session may remove what the sessions of later blocks still need.
        has_tests = any(variant.is_test for variant in self._benchmark.variants)
        is_last = self._progress[0] + 1 == self._progress[1] and not has_tests
        workers = Workers(schedule, self._launchers, is_last)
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
                if name in schedule.active and name not in self._devices:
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
            if why and not self._benchmark.runs_once and seconds >= _NOTABLE_IMPORT:
                self._told_of_imports.add(name)
                self._listener.note(
                    f"  Each worker of variant {name!r} repeats its imports ({seconds:.1f} s), "
                    f"since {why}."
                )

    def _on_stop(self, case: CaseValues, name: str, stop: StoppedError) -> None:
        if stop.runs_once and not self._benchmark.runs_once:
            raise _RunsOnceError
        self._tell_of_stop(case, name, stop)

    def _tell_of_stop(self, case: CaseValues, name: str, stop: StoppedError) -> None:
        if stop.missing and normalized(stop.missing.partition(".")[0]) in self._needed:
            raise UnavailableError(f"it needs {stop.missing}, which is not installed here")
        if stop.wrong_test and not self._suite:
            target = self._benchmark.variant(name).target
            raise WrongTestError(f"the test of variant {name!r}, {target}, {stop.reason}")
        if not stop.skipped:
            where = f" at {case_text(case)}" if case else ""
            who = "" if self._suite and self._benchmark.has_one_variant else f": variant {name!r}"
            told = f"{self._benchmark.name!r}{where}{who} {self._why(name, stop)}"
            if self._benchmark.pickled:
                told = f"{self._benchmark.variant(name).label!r}{where} {self._why(name, stop)}"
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
        done = (self._progress[0] + share) / self._progress[1]
        where = case_text(case)
        if self._suite and stage != MORE_TIMING:  # A log then has one line for each benchmark.
            where, stage, step = "", "running", joined(where, step or stage)
        self._listener.progress(Progress(self._benchmark.name, where, stage, step, done))


def _explained(stop: StoppedError) -> str:
    if stop.out_of_memory:
        return f'{stop.reason}. If that is expected, give the variant expect = ["oom"].'
    if "busy or unavailable" in stop.reason:
        return f"{stop.reason}. The GPU may take only one process: try resident = false."
    return stop.reason
