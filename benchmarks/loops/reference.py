"""What a PID does on the true plant, and the best that one can do. Nothing here comes from drumloop."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyadd
from scipy.optimize import minimize
from scipy.signal import lfilter

from plants import Plant


class Pid(NamedTuple):
    kp: float
    ti: float
    td: float
    derivative_filter: float

    def sampled(self, period: float):
        """Numerator and denominator in 1/z: backward Euler for the integral, and Tustin for the derivative."""
        smoothing = max(self.derivative_filter, period / 2)
        difference, lag = np.array([1.0, -1.0]), np.array([smoothing + period / 2, period / 2 - smoothing])
        proportional_integral = np.convolve([1 + period / self.ti, -1], lag)
        derivative = self.td * np.convolve(difference, difference)
        return self.kp * (proportional_integral + derivative), np.convolve(difference, lag)


class TrueLoop:
    """A plant whose valve moves once a period, in answer to the mean of that period's `readings` samples."""

    def __init__(self, plant: Plant, period: float, readings: int = 1) -> None:
        self.plant, self.period = plant, period
        self.to_mean, self.poles = plant.sampled(period, readings)
        self.to_outlet, _ = plant.sampled(period)
        # Dense near zero for the slow poles, and dense enough throughout to follow the delay's phase.
        slow = np.geomspace(1e-3 * period / (plant.response_time + period), np.pi, 1500)
        self.z_inverse = np.exp(-1j * np.union1d(slow, np.linspace(0, np.pi, 8 * len(self.to_mean))))
        self.numerator, self.denominator = self._on_grid(self.to_mean), self._on_grid(self.poles)

    def _on_grid(self, polynomial):
        return np.polyval(polynomial[::-1], self.z_inverse)

    def _sensitivity(self, pid: Pid):
        """Its numerator and its denominator, which is the characteristic polynomial."""
        numerator, denominator = map(self._on_grid, pid.sampled(self.period))
        return denominator * self.denominator, denominator * self.denominator + numerator * self.numerator

    def ms(self, pid: Pid) -> float:
        """Infinite if the loop is unstable, in which case the characteristic polynomial winds around zero."""
        numerator, characteristic = self._sensitivity(pid)
        phase = np.unwrap(np.angle(characteristic))
        return float(np.abs(numerator / characteristic).max()) if abs(phase[-1] - phase[0]) < 1 else math.inf

    def load_iae(self, pid: Pid) -> float:
        """After a unit step that is added to the valve."""
        if math.isinf(self.ms(pid)):
            return math.inf
        numerator, denominator = pid.sampled(self.period)
        characteristic = polyadd(np.convolve(denominator, self.poles), np.convolve(numerator, self.to_mean))
        periods = math.ceil(20 * ((pid.ti + pid.td + self.plant.delay) / self.period + 1))
        error = self.period * lfilter(np.convolve(self.to_outlet, denominator), characteristic, np.ones(periods))
        # The signed error must come to ti / kp, which gives whatever slow tail is left.
        return float(np.abs(error).sum() + abs(pid.ti / pid.kp - error.sum()))

    def best_pid(self, ms: float) -> Pid:
        """The least load IAE within `ms`, with the derivative filtered by td / 10."""
        slope, time_constant, delay = self.plant.half_rule(self.period)
        start = np.array([0.3 / (slope * delay), min(time_constant + delay / 3, 10 * delay), delay / 3])

        def pid(logs) -> Pid:
            kp, ti, td = start * np.exp(logs)
            return Pid(kp, ti, td, td / 10)

        def cost(logs) -> float:
            return math.log(min(self.load_iae(pid(logs)), 1e100))

        def room(logs):
            numerator, characteristic = self._sensitivity(pid(logs))
            return ms - np.abs(numerator / characteristic)

        def descend(best):
            # Short strides keep the search from leaping over the ridge in Ms to an unstable loop.
            for _ in range(30):
                bounds = np.transpose([best - 0.3, best + 0.3])
                found = minimize(cost, best, method="SLSQP", bounds=bounds, constraints={"type": "ineq", "fun": room})
                is_settled = room(best).min() > -1e-3 and found.fun > cost(best) - 1e-3
                best = found.x
                if is_settled:
                    break
            return best

        # One descent can stall on that ridge, so others start from calmer gains beside where it ended.
        first = descend(np.zeros(3))
        ends = [first, *(descend(first + nudge) for nudge in np.array([[-0.2, 0.3, 0.2], [-0.2, 0.3, -0.2]]))]
        within = [one for one in ends if self.ms(pid(one)) <= ms + 0.01]
        if not within:
            raise RuntimeError(f"No PID with an Ms of {ms:.2f} was found for {self.plant}.")
        return pid(min(within, key=cost))
