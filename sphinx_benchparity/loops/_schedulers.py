"""Reads what `configure_optimizers` returns, and steps its learning-rate schedulers when due."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from torch.optim.lr_scheduler import ReduceLROnPlateau

from ..worker.trial import RefusalError


@dataclass
class Schedule:
    """A scheduler's configuration, with Lightning's names and defaults."""

    scheduler: Any
    interval: str = "epoch"
    frequency: int = 1
    reduce_on_plateau: bool = False
    monitor: str | None = None
    strict: bool = True

    def step(self, module: Any, count: int, logged: Mapping[str, Any]) -> None:
        """Step the scheduler if it is due after `count` batches or epochs."""
        if count % self.frequency:
            return
        if not self.reduce_on_plateau:
            module.lr_scheduler_step(self.scheduler, None)
        elif self.monitor and self.monitor in logged:
            module.lr_scheduler_step(self.scheduler, logged[self.monitor])
        elif self.strict:
            raise RefusalError(
                f"has a scheduler that monitors {self.monitor!r}, which the module has not logged. "
                "If validation_step logs it, set params.validation = true."
            )


def unpacked(configured: Any) -> tuple[list[Any], list[Schedule]]:
    """Return the optimizers and the schedules in `configured`, as two lists.

    `configured` is what `configure_optimizers` returned, in any form that Lightning accepts.
    """
    items = list(configured) if isinstance(configured, (list, tuple)) else [configured]
    if len(items) == 2 and isinstance(items[0], (list, tuple)):
        schedulers = items[1] if isinstance(items[1], list) else [items[1]]
        return list(items[0]), [_schedule(each, None) for each in schedulers]
    tables = [item if isinstance(item, Mapping) else {"optimizer": item} for item in items if item]
    scheduled = [table for table in tables if "lr_scheduler" in table]
    schedules = [_schedule(table["lr_scheduler"], table.get("monitor")) for table in scheduled]
    return [table["optimizer"] for table in tables], schedules


def _schedule(given: Any, monitor: str | None) -> Schedule:
    table = dict(given) if isinstance(given, Mapping) else {"scheduler": given, "monitor": monitor}
    table.setdefault("reduce_on_plateau", isinstance(table["scheduler"], ReduceLROnPlateau))
    known = {field.name for field in fields(Schedule)}
    return Schedule(**{name: value for name, value in table.items() if name in known})
