"""A path from one input to the outlet: first order, second order or integrating, with dead time."""

import math
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from drumloop.arrays import Floats
from drumloop.models.dynamics import add_response, pole, sample_lag, sampled

Model = Literal["first-order", "second-order", "integrating"]
MODELS: tuple[Model, ...] = get_args(Model)
LEAST_SPLIT = 1e-4  # equal lags have no partial fractions, so they are moved this share apart


@dataclass(frozen=True)
class ProcessPath:
    """`gain exp(-delay s) / ((time_constant s + 1) (second_time_constant s + 1))`.

    An integrating one is `gain exp(-delay s) / (s (time_constant s + 1))`, so its gain is a slope per second.
    """

    gain: float
    time_constant: float
    delay: float
    second_time_constant: float = 0.0
    integrating: bool = False

    @property
    def model(self) -> Model:
        if self.integrating:
            return "integrating"
        return "second-order" if self.second_time_constant else "first-order"

    @property
    def response_time(self) -> float:
        """The delay plus the lags."""
        return self.delay + self.time_constant + self.second_time_constant

    @property
    def slower(self) -> float:
        """The time constant of the slower of its two stages. An integrator is the slowest lag of all."""
        return math.inf if self.integrating else max(self.time_constant, self.second_time_constant)

    @property
    def faster(self) -> float:
        """The time constant of its other stage; 0 where it has only one."""
        return self.time_constant if self.integrating else min(self.time_constant, self.second_time_constant)

    def sampled_lag(self, step: float, extra_delay: float = 0.0) -> float:
        """The steps by which a sampled model reads the input late, before it passes the two stages."""
        delay = max(self.delay + extra_delay, 0.0) + sampling_lead(self.faster, step)
        return delay / step if self.integrating else float(sample_lag(delay, self.slower, step))

    def sampled_poles(self, step: float) -> tuple[float, float]:
        """Of the slower lag and of the second. An integrator is no lag: it sums what its one lag gives."""
        lags = (self.time_constant, 0.0) if self.integrating else (self.slower, self.faster)
        return float(pole(lags[0], step)), float(pole(lags[1], step))

    def to_dict(self) -> dict[str, Any]:
        """Under the keys of a plant file."""
        keys = ("model", "gain", "time_constant", "second_time_constant", "delay")
        return {key: getattr(self, key) for key in keys}

    def response(self, inputs: ArrayLike, step: float, before: float = 0.0) -> Floats:
        """The exact output at each sample, from rest at the input `before`. An integrator starts at 0."""
        drive = np.asarray(inputs, dtype=float)
        total = np.zeros(len(drive))
        if self.integrating:
            drive, before = drive - before, 0.0
            times = step * np.arange(len(drive))
            total += self.gain * step * np.interp(times - self.delay, times, np.cumsum(drive) - drive)
        for gain, time_constant in self.partial_fractions():
            add_response(float(gain * before), gain * drive, *sampled(time_constant, self.delay, step), total)
        return total

    def partial_fractions(self) -> list[tuple[float, float]]:
        """The gains and time constants of first-order lags that add up to this path, less any integrator."""
        if self.integrating:
            return [(-self.gain * self.time_constant, self.time_constant)]
        fast, slow = sorted((self.time_constant, self.second_time_constant))
        if not fast:
            return [(self.gain, slow)]
        split = max(slow - fast, LEAST_SPLIT * slow)
        fast, slow = (fast + slow - split) / 2, (fast + slow + split) / 2
        return [(self.gain * slow / split, slow), (-self.gain * fast / split, fast)]


def sampling_lead(time_constant: float, step: float) -> float:
    """The seconds by which a sampled lag is quicker than the true one, where it follows a slower lag or an integrator.

    `x += (1 - pole) (drive - x)` takes the newest drive to have stood for the whole step. With this much more dead
    time, two such stages in a row have the true path's mean delay.
    """
    keep = float(pole(time_constant, step))
    return time_constant - step * keep / (1 - keep)
