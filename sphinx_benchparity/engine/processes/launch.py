"""How a variant's processes are started."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from ...worker.protocol import Load

COUNTS_GPUS = "PYTORCH_NVML_BASED_CUDA_CHECK"  # Makes torch's is_available() safe for forks.


@dataclass(frozen=True)
class Launch:
    """How to start an interpreter. Variants and cases with equal launches share interpreters."""

    python: str
    environment: dict[str, str] = field(hash=False)
    folder: Path
    load: Load = field(hash=False)
    in_worker: bool
    threads: int | None
    ranks: int | None
    timeout: float
    counts_faults: bool  # Whether the system counts page faults.
    tree: str = ""  # The root of the variant's checkout, if the baseline has a checkout too.
    wrapper: tuple[str, ...] = ()  # A command, like a tracer, that starts the interpreter.

    @property
    def ban_on_forking(self) -> str:
        """Return why these interpreters may not fork whatever they import, or "" if they may."""
        if sys.platform != "linux":
            return "only Linux can fork safely"
        if not self.counts_faults:
            return "this system would not show what a fork's page copies cost"
        return "BENCHPARITY_FORK is 0" if self.environment.get("BENCHPARITY_FORK") == "0" else ""
