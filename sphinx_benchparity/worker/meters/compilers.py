"""Tracks what torch.compile, JAX, numba and Triton have compiled in this process."""

from __future__ import annotations

import gc
import re
import sys
from typing import Any

MODULES = ("torch._dynamo", "torch._inductor", "triton", "jax", "numba")
_TRITON_CACHES = ("device_caches", "cache")  # Attributes of kernels and autotuners, by version.

_listened_to: set[str] = set()
_events = 0


def compilations() -> int:
    """Return a number that grows whenever torch, JAX or numba compiles, or loads from its cache."""
    for name, listen in (
        ("jax.monitoring", _listen_to_jax),
        ("numba.core.event", _listen_to_numba),
    ):
        if name in sys.modules and name not in _listened_to:
            _listened_to.add(name)
            listen(sys.modules[name])
    return _events + int(_torch_counters("stats").get("unique_graphs", 0))


def has_given_up() -> bool:
    """Return whether torch.compile has hit its recompile limit, and runs some calls eagerly."""
    reasons = _torch_counters("unimplemented")
    return any(re.search(r"(recompile|cache.size).limit", reason) for reason in reasons)


def reset() -> None:
    """Clear the caches of torch.compile and Triton in this process.

    The next case is then compiled for its own shapes, as it would be in a new worker.
    """
    if "torch._dynamo" in sys.modules:
        sys.modules["torch._dynamo"].reset()
        _torch_counters("unimplemented").clear()
    if kernels := sys.modules.get("triton.runtime.jit"):
        for value in gc.get_objects():
            for name in _TRITON_CACHES if issubclass(type(value), kernels.KernelInterface) else ():
                vars(value).get(name, {}).clear()


def _torch_counters(name: str) -> Any:
    return getattr(sys.modules.get("torch._dynamo.utils"), "counters", {}).get(name, {})


def _count(*_: object) -> None:
    global _events
    _events += 1


def _listen_to_jax(monitoring: Any) -> None:
    monitoring.register_event_duration_secs_listener(
        lambda event, *_, **__: _count() if "backend_compile" in event else None
    )


def _listen_to_numba(events: Any) -> None:
    listener = type("Counting", (events.Listener,), {"on_start": _count, "on_end": _count})
    events.register("numba:compiler_lock", listener())
