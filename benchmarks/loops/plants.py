"""A true plant, sampled exactly from its closed-form step response. Nothing here comes from drumloop."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter


@dataclass(frozen=True)
class Plant:
    gain: float  # an integrator's is its slope per second
    lags: tuple[float, ...]  # all different, the slowest first
    delay: float
    integrating: bool = False

    @property
    def response_time(self) -> float:
        return self.delay + sum(self.lags)

    @property
    def model(self) -> str:
        """The nearest of the structures that `identify` offers."""
        if self.integrating:
            return "integrating"
        return "first-order" if len(self.lags) == 1 else "second-order"

    def as_integrator(self) -> "Plant":
        """What the plant looks like over a time far shorter than its slowest lag."""
        return Plant(self.gain / self.lags[0], self.lags[1:], self.delay, integrating=True)

    def step_response(self, time):
        time = np.maximum(time - self.delay, 0.0)
        response = time if self.integrating else np.zeros_like(time)
        for lag in self.lags:
            residue = math.prod(lag / (lag - other) for other in self.lags if other != lag)
            rise = -residue * np.expm1(-time / lag)
            response = response + (-lag * rise if self.integrating else rise)
        return self.gain * response

    def sampled(self, period: float, readings: int = 1):
        """Numerator and denominator in 1/z, from a held valve to the mean of each period's `readings` samples."""
        poles = [math.exp(-period / lag) for lag in self.lags] + [1.0] * self.integrating
        denominator = np.poly(poles)
        terms = math.ceil(self.delay / period) + len(poles) + 2
        times = period * (np.arange(terms)[:, None] - np.arange(readings) / readings)
        pulse = np.diff(self.step_response(times).mean(axis=1), prepend=0.0)
        return np.convolve(pulse, denominator)[:terms], denominator

    def respond(self, valve, sample_time: float):
        return lfilter(*self.sampled(sample_time), valve)

    def half_rule(self, period: float) -> tuple[float, float, float]:
        """The initial slope, time constant and delay of a first-order stand-in, from which to start a tuning."""
        if self.integrating:
            return self.gain, math.inf, self.response_time + period
        time_constant = self.lags[0] + sum(self.lags[1:2]) / 2
        return self.gain / time_constant, time_constant, self.response_time - time_constant + period
