"""Kernels whose times other tools, or a card's data sheet, can vouch for."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

SIDE = 8192
COPIED_BYTES = 2**31


def kernel(name: str, device: str) -> Callable[[], Any]:
    if name == "product":
        square = torch.randn(SIDE, SIDE, dtype=torch.bfloat16, device=device)
        return partial(torch.mm, square, square, out=torch.empty_like(square))
    sizes = {"short": 2**22, "medium": 2**27, "copy": COPIED_BYTES, "long": 3 * 2**31}
    source = torch.ones(sizes[name] // 4, device=device)
    return partial(torch.neg, source, out=torch.empty_like(source))


def variant(trial: Any) -> None:
    trial.repeat(kernel(trial.params["kernel"], trial.device))


def print_peers(cache: str, names: list[str]) -> None:
    """The card's name, and the seconds of each kernel by the peer that has this method."""
    from torch.utils.benchmark import Timer
    from triton.testing import do_bench

    seconds = {}
    for name in names:
        call = kernel(name, "cuda")
        if cache == "warm":
            seconds[name] = Timer("call()", globals={"call": call}).blocked_autorange().median
        else:
            seconds[name] = do_bench(call, return_mode="median") / 1000
    print(json.dumps([torch.cuda.get_device_name(), seconds]))
