"""The gains at which a PID of a given shape keeps its limits.

Around an integrator or a long lag, too little gain is as bad as too much: the integral then swings slowly. So the
gains that keep a limit form windows, which need not start at zero.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from drumloop.analysis.box import Range
from drumloop.analysis.margins import crossing_sizes, encircles
from drumloop.arrays import Floats
from drumloop.control.design import Response

LARGEST_FACTOR = 1e12
FOOT_CLEARANCE = 1.02  # above the window's foot, which leaves room to round the gain down
MS_CLEARANCE = 1.0015  # more than the grid misses of a peak. In a narrow window, no change of gain could mend that.


class Bound(NamedTuple):
    """A limit on Ms for some open loops, and for each of them scaled down as far as `weakest`."""

    loops: Response  # [plant, frequency]
    ms: float  # infinite where they need only be stable
    weakest: float = 1.0

    def barred(self) -> tuple[Floats, Floats]:
        """The starts and the ends of the stretches of gain that break it."""
        ms = self.ms / MS_CLEARANCE
        starts, ends = _on_the_axis(self.loops) if math.isinf(ms) else _in_the_circle(self.loops, ms)
        return starts, ends / self.weakest


def gain_windows(bounds: Sequence[Bound], integrating: bool) -> list[Range]:
    """The ranges of factors that keep every bound with a stable loop, the highest first. There may be none."""
    starts, ends = map(np.concatenate, zip(*(one.barred() for one in bounds), strict=True))
    order = np.argsort(starts)
    tops = np.append(starts[order], LARGEST_FACTOR)
    feet = FOOT_CLEARANCE * np.append(0.0, np.maximum.accumulate(ends[order]))
    windows = [(0.0, float(tops[0]))]
    # Two integrators at a low gain always break a limit on Ms, and may not even be stable.
    if integrating and (math.isfinite(bounds[0].ms) or encircles(tops[0] / 2 * bounds[0].loops).any()):
        windows = []
    # Stability changes only within a barred stretch, so one gain speaks for a whole window.
    for at in np.flatnonzero(feet[1:-1] < tops[1:-1]) + 1:
        if not encircles(math.sqrt(feet[at] * tops[at]) * bounds[0].loops).any():
            windows.append((float(feet[at]), float(tops[at])))
    return windows[::-1]


def _in_the_circle(loops: Response, ms: float) -> tuple[Floats, Floats]:
    """Each frequency bars the gains between two roots, and a run of neighbours bars all that they span."""
    real, power = loops.real.ravel(), (loops.real**2 + loops.imag**2).ravel()
    discriminant = real**2 - power * (1 - 1 / ms**2)
    at = np.flatnonzero((real < 0) & (discriminant > 0))
    runs = np.flatnonzero((np.diff(at, prepend=-2) > 1) | (at % loops.shape[-1] == 0))
    middle, reach = -real[at] / power[at], np.sqrt(discriminant[at]) / power[at]
    return np.minimum.reduceat(middle - reach, runs), np.maximum.reduceat(middle + reach, runs)


def _on_the_axis(loops: Response) -> tuple[Floats, Floats]:
    at_nyquist = -loops[:, -1].real
    sizes = np.concatenate([*map(crossing_sizes, loops), at_nyquist[at_nyquist > 0]])
    return 1 / sizes, 1 / sizes
