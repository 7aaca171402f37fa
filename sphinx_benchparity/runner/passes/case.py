"""All the passes of one case."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from ...declaration.keys import CaseValues
from ...model.record import Case, OwnMetric
from ..host.nvml import GpuProbe, Nvml
from ..processes.variant import VariantProcesses
from .memory import HOST_PEAKS, levels, peaks
from .pace import Pace
from .profile import profiles
from .schedule import CrowdedError, Schedule
from .timing import CopiedError, TimingPass

_BLOCKS_PER_PASS = 3  # About what an extra pass costs, for the progress bar.


@dataclass
class CasePasses:
    schedule: Schedule
    values: CaseValues
    nvml: Nvml
    watch_gpus: Callable[[], GpuProbe]
    between_steps: Callable[[str, str, float], None]  # The stage, the step and the share done.

    def run(self, metrics: Mapping[str, OwnMetric]) -> tuple[Case, dict[str, OwnMetric]]:
        """`metrics` are those of earlier cases. They come back with this one's."""
        while True:
            try:
                return self._passes(metrics)
            except CrowdedError as crowded:
                self._make_room(crowded)
            except CopiedError:
                self.schedule.starts.note_copies()

    def _make_room(self, crowded: CrowdedError) -> None:
        schedule, name, stop = self.schedule, crowded.variant, crowded.stop
        schedule.side_by_side(schedule.active, VariantProcesses.wait)
        schedule.side_by_side(schedule.active, VariantProcesses.free_gpu)
        if schedule.releases_cache:
            schedule.releases_cache = False
            if not schedule.runs_out_of_memory_alone(name):
                reason = f"{stop.reason}. It fits on the GPU alone: set resident = false."
                stop = replace(stop, reason=reason, out_of_memory=False)
            schedule.drop(name, stop)
        elif schedule.runs_out_of_memory_alone(name):
            schedule.drop(name, stop)
        else:
            schedule.releases_cache = True

    def _passes(self, metrics: Mapping[str, OwnMetric]) -> tuple[Case, dict[str, OwnMetric]]:
        schedule, benchmark = self.schedule, self.schedule.benchmark
        pace, whole = Pace(benchmark), benchmark.blocks + len(benchmark.passes) * _BLOCKS_PER_PASS
        timing = TimingPass(schedule, pace, self.watch_gpus(), metrics)
        while timing.wants_block():
            block = pace.blocks_done + 1
            step = f"block {block} of {max(block, benchmark.blocks)}"
            self.between_steps("timing", step, (min(block, benchmark.blocks) - 1) / whole)
            timing.run_block()
        samples, runs, conditions, all_metrics, observed = timing.result()
        case = Case(self.values, runs, conditions, samples, observed=observed)
        for done, name in enumerate(benchmark.passes):
            if schedule.active:
                share = (benchmark.blocks + done * _BLOCKS_PER_PASS) / whole
                self.between_steps(f"{name} pass", "", share)
                with schedule.spending.on(f"the {name} pass"):
                    self._extra_pass(name, case, pace)
        return case, all_metrics

    def _extra_pass(self, name: str, case: Case, pace: Pace) -> None:
        if name == "profile":
            for variant, profile in profiles(self.schedule, pace).items():
                case.runs[variant].profile = profile
            return
        schedule = self.schedule
        readings = peaks(schedule, pace, self.nvml) if name == "memory" else levels(schedule, pace)
        setattr(case, name, [reading.sample for reading in readings])
        case.conditions.sampled_memory |= not all(reading.exact for reading in readings)
        case.conditions.heap_filled = True
        for variant in {each.sample.variant for each in readings if each.missed_children}:
            case.runs[variant].without_children += HOST_PEAKS
        for variant in {each.sample.variant for each in readings if each.covers_warm_up}:
            case.runs[variant].peak_covers_warm_up = True
