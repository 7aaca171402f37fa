"""Two softmaxes, as a kernel's author would compare them."""

from typing import Any

import torch

COLUMNS = [128 * step for step in range(1, 13)]


def naive(x: torch.Tensor) -> torch.Tensor:
    weights = (x - x.amax(dim=1, keepdim=True)).exp()
    return weights / weights.sum(dim=1, keepdim=True)


def fused(x: torch.Tensor) -> torch.Tensor:
    return x.softmax(dim=1)


def variant(trial: Any) -> Any:
    x = torch.randn(trial.params["rows"], trial.params["columns"])
    return trial.repeat(globals()[trial.params["function"]], x)


def with_torchs_timer(rows: int) -> None:
    from torch.utils.benchmark import Timer

    for columns in COLUMNS:
        x = torch.randn(rows, columns)
        for function in (naive, fused):
            Timer("function(x)", globals={"function": function, "x": x}).blocked_autorange()
