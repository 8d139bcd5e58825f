"""The least spread that any controller could reach at a given dead time.

A move made now reaches the outlet a dead time later. So what cannot be predicted that far ahead cannot be corrected:

    feedback floor    = the spread of  error(t + horizon) - its best prediction from the error up to t
    feedforward floor = the same, when the prediction also uses the disturbances up to t

The first is Harris's minimum-variance bound. Each prediction is scored on rows that it was not fitted to.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from drumloop.analysis.regression import evenly, held_out_errors, history, moving_mean
from drumloop.arrays import Floats

FEWEST_ROWS, MOST_ROWS = 100, 15_000
PARTS = 10
LEAST_GAIN = 0.05  # of the variance that is left, for a disturbance to be worth its wiring


class Floors(NamedTuple):
    """Standard deviations, all on the same rows."""

    present: float
    feedback: float
    feedforward: float
    signals: tuple[str, ...]  # those that lower the feedforward floor, the most useful first


def find_floors(
    error: Floats, disturbances: Mapping[str, Floats], delay: float, memory: int, average: int = 1
) -> Floors | None:
    """None if the log is too short. The floors are those of the error's means over `average` samples.

    `delay` and the error's `memory` are in samples too. Rows where the error is NaN are left out.
    """
    horizon = max(round(delay), average // 2) + 1  # even with no dead time, a move shows only in the next sample
    ahead = moving_mean(error, average)[horizon:]
    rows = np.flatnonzero(np.isfinite(ahead + error[: len(ahead)]))
    if len(rows) < max(FEWEST_ROWS, PARTS * horizon):
        return None
    rows = evenly(rows, MOST_ROWS)
    target, reach = ahead[rows] - ahead[rows].mean(), 4 * max(horizon, memory)

    def past(values: Floats) -> Floats:
        columns = np.ma.masked_invalid(history(values, rows, reach))
        return np.asarray((columns - columns.mean(axis=0)).filled(0.0))  # what is not known counts as usual

    columns = past(error)
    errors = held_out_errors(columns, target, PARTS)
    present = float(target.std())
    feedback = min(float(np.sqrt(errors.sum() / len(rows))), present)
    unused, chosen = {name: past(values) for name, values in disturbances.items()}, []
    while unused:
        tried = {name: held_out_errors(np.hstack([columns, one]), target, PARTS) for name, one in unused.items()}
        best = min(tried, key=lambda name: tried[name].sum())
        if tried[best].sum() >= (1 - LEAST_GAIN) * errors.sum() or np.mean(tried[best] < errors) < 0.7:
            break
        columns, errors = np.hstack([columns, unused.pop(best)]), tried[best]
        chosen.append(best)
    return Floors(present, feedback, min(float(np.sqrt(errors.sum() / len(rows))), feedback), tuple(chosen))
