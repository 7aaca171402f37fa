"""How far one output is from the baseline's, as the two metrics of error."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...model.metrics import ABSOLUTE_ERROR, RELATIVE_ERROR
from .differences import Keys, Numbers, in_pieces, parts_of

_LARGEST = 1e300  # A record cannot hold infinity.


@dataclass
class _Tally:
    """The running totals for one key of the output."""

    difference: float = 0  # The norm of the differences. `baseline` is the norm of its values.
    baseline: float = 0
    largest: float | None = None
    items: int = 0  # The number of texts and integers.
    differing: int = 0


def errors_of(baseline: Any, variant: Any) -> dict[str, float]:
    """Return the relative and the absolute error of the worst key, each only if a key has one."""
    tallies: dict[Keys, _Tally] = defaultdict(_Tally)
    for part in parts_of(baseline, variant, every=True):
        if isinstance(part, Numbers):
            for pair in in_pieces(part):
                _add(tallies[part.keys], *pair)
        elif part.kind == "text":
            tallies[part.keys].items += 1
            tallies[part.keys].differing += not part.is_equal
    totals = tallies.values()
    errors = {
        RELATIVE_ERROR: [tally.difference / tally.baseline for tally in totals if tally.baseline]
        + [tally.differing / tally.items for tally in totals if tally.items],
        ABSOLUTE_ERROR: [tally.largest for tally in totals if tally.largest is not None],
    }
    return {name: min(_LARGEST, max(values)) for name, values in errors.items() if values}


def _add(tally: _Tally, x: Any, y: Any) -> None:
    if x.dtype.kind in "biu" and y.dtype.kind in "biu":
        tally.items += x.size
        tally.differing += int((x != y).sum())
        return
    finite = np.isfinite(x) & np.isfinite(y)  # Elsewhere they are equal, or the result is invalid.
    x, y = (x, y) if finite.all() else (x[finite], y[finite])
    wide = x.astype(np.result_type(x, y, float))
    with np.errstate(over="ignore"):
        gaps = np.minimum(abs(wide - y), _LARGEST)
    tally.difference = math.hypot(tally.difference, _norm(gaps))
    tally.baseline = math.hypot(tally.baseline, _norm(abs(wide)))
    tally.largest = max(tally.largest or 0, float(gaps.max(initial=0)))


def _norm(sizes: Any) -> float:
    """Return the Euclidean norm, without overflow and without BLAS, whose threads would spin."""
    largest = float(sizes.max(initial=0))
    return largest * math.sqrt(np.square(sizes / largest).sum()) if largest else 0
