"""Drawing a whole log at once."""

import numpy as np

from drumloop.arrays import Floats
from drumloop.logs.log import Log
from drumloop.pages.words import Words

STRIPS = 700


def clock(log: Log, say: Words) -> tuple[Floats, str]:
    """Each row's time in a unit that suits the log's length, and the axis's label."""
    elapsed = log.time - log.time[0]
    unit, seconds = ("hours", 3600) if elapsed[-1] > 7200 else ("minutes", 60) if elapsed[-1] > 600 else ("seconds", 1)
    label = say(f"clock.{unit}")
    return elapsed / seconds, say(
        "clock.since", unit=label, start=f"{log.start:%Y-%m-%d %H:%M}"
    ) if log.start else label


def strips(time: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
    """For `fill_between`: upright strips, each from the least to the greatest value in its slice of time."""
    starts = np.arange(0, len(time), max(len(time) // STRIPS, 1))
    return time[starts], np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
