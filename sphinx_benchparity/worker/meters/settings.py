"""Reads the settings that a variant really ran with."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_VARIABLES = (*THREAD_VARIABLES, "CUDA_LAUNCH_BLOCKING")


def current() -> dict[str, str]:
    """Return the settings that affect speed, like thread counts and torch's flags, by name.

    Call this after a trial, since frameworks set flags while they run.
    """
    settings = {name: os.environ.get(name, "unset") for name in _VARIABLES}
    if hasattr(os, "sched_getaffinity"):
        settings["usable cores"] = str(len(os.sched_getaffinity(0)))
    if torch := sys.modules.get("torch"):
        for name, read in _TORCH.items():
            with suppress(AttributeError, RuntimeError):  # Not every torch has every flag.
                settings[name] = str(read(torch))
    return settings


def modes() -> dict[str, str]:
    """Return "on" or "off" for each mode that a `with` block can switch, like torch's autocast.

    Call this as the timed region ends, while any such block around it is still open.
    """
    monitoring = getattr(sys, "monitoring", None)
    tracemalloc = sys.modules.get("tracemalloc") or sys.modules.get("_tracemalloc")
    found = {
        "tracer or profiler": bool(
            sys.gettrace()
            or sys.getprofile()
            or (monitoring and any(map(monitoring.get_tool, range(6))))
        ),
        "tracemalloc": bool(tracemalloc and tracemalloc.is_tracing()),
    }
    if torch := sys.modules.get("torch"):
        for name, read in _TORCH_MODES.items():
            with suppress(AttributeError, TypeError):  # Not every torch has every call.
                found[name] = read(torch)
    return {name: "on" if is_on else "off" for name, is_on in found.items()}


def _allows_tf32(newer: Any, older: Any) -> bool:
    # Once the newer flags are set, reading the older ones can raise.
    precision = getattr(newer, "fp32_precision", "none")
    return bool(older.allow_tf32 if precision == "none" else precision == "tf32")


_TORCH_MODES: dict[str, Callable[[Any], bool]] = {
    "autograd around the timed region": lambda torch: torch.is_grad_enabled(),
    "inference mode around the timed region": lambda torch: torch.is_inference_mode_enabled(),
    "autocast around the timed region": lambda torch: any(
        map(torch.is_autocast_enabled, ("cpu", "cuda", "xpu"))
    ),
    "torch's profiler": lambda torch: torch.autograd._profiler_enabled(),
    "mkldnn.enabled": lambda torch: torch.backends.mkldnn.enabled,
    # torch has no getter for this flag, so test its effect.
    "flushing of denormal numbers": lambda _: sys.float_info.min / 2 == 0,
}
_TORCH: dict[str, Callable[[Any], object]] = {
    "threads": lambda torch: torch.get_num_threads(),
    "inter-op threads": lambda torch: torch.get_num_interop_threads(),
    "default dtype": lambda torch: torch.get_default_dtype(),
    "deterministic algorithms": lambda torch: torch.are_deterministic_algorithms_enabled(),
    "anomaly detection": lambda torch: torch.is_anomaly_enabled(),
    "cudnn.enabled": lambda torch: torch.backends.cudnn.enabled,
    "cudnn.benchmark": lambda torch: torch.backends.cudnn.benchmark,
    "cudnn.deterministic": lambda torch: torch.backends.cudnn.deterministic,
    "TF32 for matmul": lambda torch: _allows_tf32(
        torch.backends.cuda.matmul, torch.backends.cuda.matmul
    ),
    "TF32 for cuDNN": lambda torch: _allows_tf32(
        getattr(torch.backends.cudnn, "conv", None), torch.backends.cudnn
    ),
}
