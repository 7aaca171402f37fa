"""Two pairs of short functions, as a kernel's author would compare them over many sizes."""

import functools
import json
from collections.abc import Callable
from typing import Any

import torch

Function = Callable[[torch.Tensor], torch.Tensor]


def norm_by_hand(x: torch.Tensor) -> torch.Tensor:
    return (x - x.mean(1, True)) * (x.var(1, correction=0, keepdim=True) + 1e-5).rsqrt()


def norm_fused(x: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.layer_norm(x, x.shape[1:])


def softmax_by_hand(x: torch.Tensor) -> torch.Tensor:
    weights = (x - x.amax(dim=1, keepdim=True)).exp()
    return weights / weights.sum(dim=1, keepdim=True)


def softmax_fused(x: torch.Tensor) -> torch.Tensor:
    return x.softmax(dim=1)


@functools.cache
def _compiled(pair: str) -> Function:
    return torch.compile(globals()[f"{pair}_by_hand"], dynamic=False)


def function(pair: str, way: str) -> Function:
    return _compiled(pair) if way == "compiled" else globals()[f"{pair}_{way}"]


def variant(trial: Any) -> Any:
    x = torch.randn(trial.params["rows"], trial.params["columns"])
    return trial.repeat(function(trial.params["pair"], trial.params["way"]), x)


def print_torchs_ratios(pair: str, rival: str, rows: int, sizes: list[int]) -> None:
    """Print the rival's time over that of the function by hand, by `torch.utils.benchmark`."""
    from torch.utils.benchmark import Timer

    ratios = []
    for columns in sizes:
        x, seconds = torch.randn(rows, columns), []
        for each in (function(pair, "by_hand"), function(pair, rival)):
            each(x)
            seconds.append(Timer("f(x)", globals={"f": each, "x": x}).blocked_autorange().median)
        ratios.append(seconds[1] / seconds[0])
    print(json.dumps(ratios))
