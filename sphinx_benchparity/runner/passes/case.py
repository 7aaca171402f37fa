"""All the passes of one case."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ...declaration.keys import CaseValues
from ...model.record import Case, OwnMetric
from ..host.nvml import GpuProbe, Nvml
from .pace import Pace
from .peaks_and_leaks import HOST_PEAKS, levels, peaks
from .profile import profiles
from .schedule import CrowdedError
from .timing import TimingPass
from .workers import Workers

MORE_TIMING = "timing more blocks, since it is noisy"
_BLOCKS_PER_PASS = 3  # About what an extra pass costs, for the progress bar.


@dataclass
class CasePasses:
    workers: Workers
    values: CaseValues
    nvml: Nvml
    watch_gpus: Callable[[], GpuProbe]
    between_steps: Callable[[str, str, float], None]  # The stage, the step and the share done.
    after_block: Callable[[Workers], None]

    def run(self, metrics: Mapping[str, OwnMetric]) -> tuple[Case, dict[str, OwnMetric]]:
        """`metrics` are those of earlier cases. They come back with this one's."""
        while True:
            try:
                return self._passes(metrics)
            except CrowdedError as crowded:
                self._make_room(crowded)

    def _make_room(self, crowded: CrowdedError) -> None:
        """Measure one variant at a time, unless this one does not fit even alone."""
        workers, schedule = self.workers, self.workers.schedule
        workers.end(list(schedule.processes))
        workers.launchers.close(only_unforkable=True)
        workers.first_warm_ups.clear()
        if crowded.stop and workers.runs_out_of_memory_alone(crowded.variant):
            schedule.drop(crowded.variant, crowded.stop)
        else:
            schedule.resident = False

    def _passes(self, metrics: Mapping[str, OwnMetric]) -> tuple[Case, dict[str, OwnMetric]]:
        schedule, benchmark = self.workers.schedule, self.workers.schedule.benchmark
        pace, whole = Pace(benchmark), benchmark.blocks + len(benchmark.passes) * _BLOCKS_PER_PASS
        timing = TimingPass(self.workers, self.values, pace, self.watch_gpus(), metrics)
        while timing.wants_block():
            block = pace.blocks_done + 1
            planned = max(block, pace.later_blocks.stop)
            step = f"block {block} of {planned}"
            stage = "timing" if block <= benchmark.blocks else MORE_TIMING
            self.between_steps(stage, step, (min(block, benchmark.blocks) - 1) / whole)
            timing.run_block()
            self.after_block(self.workers)
        case, all_metrics = timing.result()
        for done, name in enumerate(benchmark.passes):
            if schedule.active and (name == "memory" or not benchmark.runs_once):
                share = (benchmark.blocks + done * _BLOCKS_PER_PASS) / whole
                self.between_steps(f"{name} pass", "", share)
                with schedule.spending.on(f"the {name} pass"):
                    self._extra_pass(name, case, pace)
        return case, all_metrics

    def _extra_pass(self, name: str, case: Case, pace: Pace) -> None:
        if name == "profile":
            for variant, profile in profiles(self.workers, pace).items():
                case.runs[variant].profile = profile
            return
        workers = self.workers
        readings = peaks(workers, pace, self.nvml) if name == "memory" else levels(workers, pace)
        setattr(case, name, [reading.sample for reading in readings])
        case.conditions.sampled_memory |= not all(reading.exact for reading in readings)
        for variant in {each.sample.variant for each in readings if each.missed_children}:
            case.runs[variant].without_children += HOST_PEAKS
        for variant in {each.sample.variant for each in readings if each.covers_warm_up}:
            case.runs[variant].peak_covers_warm_up = True
