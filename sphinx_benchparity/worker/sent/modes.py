"""Copies torch's modes, like autocast, from the process that calls `measure` to a worker."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from ..meters.settings import THREAD_VARIABLES


class _Mode(NamedTuple):
    read: Callable[[Any], object]  # Both take the module `torch`.
    switch: Callable[[Any, Any], object]


def _by_calls(getter: str, setter: str) -> _Mode:
    return _Mode(
        lambda torch: attrgetter(getter)(torch)(),
        lambda torch, value: attrgetter(setter)(torch)(value),
    )


def _by_attribute(path: str) -> _Mode:
    owner, _, name = path.rpartition(".")
    return _Mode(attrgetter(path), lambda torch, new: setattr(attrgetter(owner)(torch), name, new))


_ENTERED: list[object] = []  # Some contexts end when they are collected.


def _enter(context: Any) -> None:
    context.__enter__()
    _ENTERED.append(context)


def _autocast(device: str, torch: Any) -> tuple[str, bool, bool]:
    dtype = torch.get_autocast_dtype(device)
    return str(dtype), torch.is_autocast_enabled(device), torch.is_autocast_cache_enabled()


def _switch_autocast(device: str, torch: Any, mode: tuple[str, bool, bool]) -> None:
    if mode[1]:
        _enter(torch.autocast(device, _dtype(torch, mode[0]), *mode[1:]))


def _dtype(torch: Any, name: str) -> Any:
    return getattr(torch, name.removeprefix("torch."))


def _compilers_options(name: str, _: Any) -> str:
    """Return Python code that restores the non-default options of a torch.compile config module."""
    return str(sys.modules[name].codegen_config()) if name in sys.modules else ""


def _set_compilers_options(name: str, torch: Any, statements: str) -> None:
    if statements:
        exec(f"import {name}\n{statements}", {"torch": torch})


_FLAGS = (
    *(f"cudnn.{name}" for name in ("enabled", "benchmark", "deterministic", "allow_tf32")),
    *(f"cuda.matmul.allow_{name}_reduced_precision_reduction" for name in ("fp16", "bf16")),
    *(f"mkldnn.{name}" for name in ("enabled", "deterministic")),
    *("cuda.matmul.allow_fp16_accumulation", "opt_einsum.enabled", "quantized.engine"),
    "fp32_precision",
    *(f"{name}.fp32_precision" for name in ("cuda.matmul", "cudnn", "cudnn.conv", "cudnn.rnn")),
    *(f"mkldnn.{name}.fp32_precision" for name in ("matmul", "conv", "rnn")),
)
_TORCH = {  # In the order of switching, since an earlier one may change a later one.
    "threads": _by_calls("get_num_threads", "set_num_threads"),
    "inter-op threads": _by_calls("get_num_interop_threads", "set_num_interop_threads"),
    "inference": _Mode(
        lambda torch: torch.is_inference_mode_enabled(),
        lambda torch, is_on: _enter(torch.inference_mode(is_on)),
    ),
    "autograd": _by_calls("is_grad_enabled", "set_grad_enabled"),
    "anomalies": _by_calls("is_anomaly_enabled", "set_anomaly_enabled"),
    "dtype": _Mode(
        lambda torch: str(torch.get_default_dtype()),
        lambda torch, name: torch.set_default_dtype(_dtype(torch, name)),
    ),
    "device": _Mode(
        lambda torch: str(torch.get_default_device()),
        lambda torch, name: torch.set_default_device(name),
    ),
    "deterministic": _by_calls("get_deterministic_debug_mode", "set_deterministic_debug_mode"),
    "matmul": _by_calls("get_float32_matmul_precision", "set_float32_matmul_precision"),
    "fast path": _by_calls(
        "backends.mha.get_fastpath_enabled", "backends.mha.set_fastpath_enabled"
    ),
    **{
        f"{name} attention": _by_calls(
            f"backends.cuda.{name}_sdp_enabled", f"backends.cuda.enable_{name}_sdp"
        )
        for name in ("flash", "mem_efficient", "math", "cudnn")
    },
    **{
        f"autocast on {device}": _Mode(
            partial(_autocast, device), partial(_switch_autocast, device)
        )
        for device in ("cpu", "cuda", "xpu", "mps")
    },
    **{name: _by_attribute(f"backends.{name}") for name in _FLAGS},
    **{
        name: _Mode(partial(_compilers_options, name), partial(_set_compilers_options, name))
        for name in ("torch._dynamo.config", "torch._inductor.config")
    },
}


class Modes(NamedTuple):
    values: dict[str, object]  # Plain data, so that reading them does not import torch.
    thread_variables: list[str | None]

    def switch(self) -> None:
        """Set torch's modes in this worker to their values in the process that called `measure`.

        The number of threads is left alone if the benchmark's `threads` or `ranks` has changed
        variables like OMP_NUM_THREADS.
        """
        if not (torch := sys.modules.get("torch")):
            return
        keeps_threads = self.thread_variables != _thread_variables()
        for name, value in self.values.items():
            if _read(name, torch) != value and not (name == "threads" and keeps_threads):
                _TORCH[name].switch(torch, value)


def current() -> Modes:
    torch = sys.modules.get("torch")
    values = {name: _read(name, torch) for name in _TORCH} if torch else {}
    return Modes({k: v for k, v in values.items() if v is not None}, _thread_variables())


def unsendable() -> list[str]:
    """Name the active torch modes that cannot be copied to a worker, like a TorchDispatchMode."""
    active = []
    with suppress(KeyError, AttributeError):
        active += sys.modules["torch.overrides"]._get_current_function_mode_stack()
        active += sys.modules["torch.utils._python_dispatch"]._get_current_dispatch_mode_stack()
    names = (type(mode).__name__ for mode in active)
    return [f"torch mode {name}" for name in names if name != "DeviceContext"]


def _read(name: str, torch: Any) -> object:
    with suppress(AttributeError, RuntimeError, TypeError):  # Not every torch has every mode.
        return _TORCH[name].read(torch)
    return None


def _thread_variables() -> list[str | None]:
    return list(map(os.environ.get, THREAD_VARIABLES))
