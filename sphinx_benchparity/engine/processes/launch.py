"""How a variant's processes are started."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from ...worker.protocol import Load

COUNTS_GPUS = "PYTORCH_NVML_BASED_CUDA_CHECK"  # Has torch's is_available() leave forking safe.


@dataclass(frozen=True)
class Launch:
    """Variants and cases whose launches are equal share their interpreters."""

    python: str
    environment: dict[str, str] = field(hash=False)
    folder: Path
    load: Load = field(hash=False)
    in_worker: bool
    threads: int | None
    ranks: int | None
    timeout: float
    counts_faults: bool  # Whether the system does.
    tree: str = ""  # The root of its checkout, where its baseline has one too.
    wrapper: tuple[str, ...] = ()  # A command that starts the interpreter in its turn.

    @property
    def ban_on_forking(self) -> str:
        """Say why its interpreters may not fork, whatever they import."""
        if sys.platform != "linux":
            return "only Linux can fork safely"
        if not self.counts_faults:
            return "this system would not show what a fork's page copies cost"
        return "BENCHPARITY_FORK is 0" if self.environment.get("BENCHPARITY_FORK") == "0" else ""
