"""Count the coroutines that were made and never awaited, whose work is never done."""

from __future__ import annotations

import warnings
from typing import Any


class Unawaited:
    def __init__(self) -> None:
        self.count = 0
        # Python calls this as it frees such a coroutine, whatever the filters for warnings say.
        self._warn = vars(warnings)["_warn_unawaited_coroutine"]
        vars(warnings)["_warn_unawaited_coroutine"] = self._note

    def _note(self, coroutine: Any) -> None:
        self.count += 1
        self._warn(coroutine)
