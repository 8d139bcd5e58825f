"""Default tunings: each controller as quick against a load as a limit on Ms allows, on the learnt valve path."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_discrete_are
from scipy.optimize import minimize

from drumloop.arrays import Floats
from drumloop.control.gains import FILTER_RATIO, Gains
from drumloop.models.dynamics import mean_delay
from drumloop.models.path import ProcessPath

Response = NDArray[np.complex128]

LEAST_TI = 0.2  # periods; a plant with no lag is best under an integral alone, which kp and ti cannot spell
SCATTER = 0.9  # from about 1.2 the drum's MPC still meets its Ms, but goes unstable at the ends of the delay's range


@dataclass(frozen=True)
class SampledPath:
    """From a command to the period means that follow it. Responses are on the grid `omega`, up to Nyquist.

    An integrating one sums what its lag gives, and its gain is a slope per second.
    """

    gain: float
    pole: float
    lag: float
    period: float
    second_pole: float = 0.0
    integrating: bool = False
    least_steps: float = 0.0  # for a loop that is far slower than the path
    filter_pole: float = 0.0  # of a filter on those means, for a design that has to allow for one

    @classmethod
    def of(cls, path: ProcessPath, period: float, extra_delay: float = 0.0) -> "SampledPath":
        pole, second_pole = path.sampled_poles(period)
        return cls(path.gain, pole, path.sampled_lag(period, extra_delay), period, second_pole, path.integrating)

    @property
    def is_first_order(self) -> bool:
        return not (self.second_pole or self.integrating)

    @cached_property
    def steps(self) -> int:
        """Enough for any sensible loop to settle."""
        periods = self.lag + 1 + 0.5 / (1 - self.pole) + 0.5 * mean_delay(self.second_pole)
        periods += 0.5 * mean_delay(self.filter_pole)
        return 1 << math.ceil(math.log2(max((120 if self.integrating else 40) * periods, self.least_steps)))

    @cached_property
    def omega(self) -> Floats:
        omega: Floats = np.linspace(0, np.pi / self.period, self.steps // 2 + 1)
        omega[0] = 1e-4 * omega[1]  # an integrator has no response at 0
        return omega

    @cached_property
    def z_inverse(self) -> Response:
        """A delay of one period."""
        return np.exp(-1j * self.omega * self.period)

    @cached_property
    def undelayed(self) -> Response:
        z_inverse = self.z_inverse
        response = self.gain * (1 - self.pole) * z_inverse / (1 - self.pole * z_inverse)
        response = response * self.lag_response(self.filter_pole)
        if self.integrating:
            return response * self.period / (1 - z_inverse)
        return response * self.lag_response(self.second_pole)

    def lag_response(self, pole: float) -> Response:
        return (1 - pole) / (1 - pole * self.z_inverse)

    @cached_property
    def response(self) -> Response:
        whole, part = divmod(self.lag, 1)
        return self.undelayed * np.exp(-1j * self.omega * self.period * whole) * (1 - part + part * self.z_inverse)

    def step_response(self, steps: int) -> Floats:
        """Index 0 is the moment of the command."""
        undelayed = self.gain * (1 - self.pole ** np.arange(steps + 1))
        if self.integrating:
            undelayed = self.period * np.cumsum(undelayed)
        elif self.second_pole:
            undelayed = np.convolve(undelayed, (1 - self.second_pole) * self.second_pole ** np.arange(steps + 1))
        return np.asarray(np.interp(np.arange(steps + 1) - self.lag, np.arange(len(undelayed)), undelayed))

    def load_iae(self, feedback: Response) -> float:
        """After a step at the input that would move the outlet by 1, or an integrator by 1 a second."""
        error = self.response / self.gain / (1 + feedback * self.response) / (1 - self.z_inverse)
        return float(np.abs(np.fft.irfft(error)).sum() * self.period)


def peak_sensitivity(loop: Response, weakest: float = 1.0) -> float:
    """Ms, of a sampled loop that is stable when closed. With `weakest`, the largest as its gain falls to that share."""
    nearest = np.clip(-loop.real / np.maximum(np.abs(loop) ** 2, 1e-300), weakest, 1.0)
    return float(1 / np.abs(1 + nearest * loop).min())


def largest_gain(loop: Response, ms: float) -> float:
    """The factor at which a growing loop first touches the circle of this Ms. Below it the loop is stable."""
    power = np.abs(loop) ** 2
    discriminant = loop.real**2 - power * (1 - 1 / ms**2)
    touches = (loop.real < 0) & (discriminant > 0)
    return float(np.min((-loop.real[touches] - np.sqrt(discriminant[touches])) / power[touches], initial=1e6))


@lru_cache(maxsize=256)
def design_pid(path: SampledPath, ms: float) -> Gains:
    """For a first-order path. Each shape gets the largest gain that keeps the limit."""

    def gains(logarithms: Floats) -> Gains:
        ti, td = (path.period * np.exp(logarithms)).tolist()
        shape = Gains(1 / path.gain, max(ti, LEAST_TI * path.period), td, max(td / FILTER_RATIO, path.period / 2))
        return shape._replace(
            kp=shape.kp * largest_gain(shape.response(path.period, path.z_inverse) * path.response, ms)
        )

    def cost(logarithms: Floats) -> float:
        return math.log(path.load_iae(gains(logarithms).response(path.period, path.z_inverse)))

    delay, lag = path.lag + 1, path.pole / (1 - path.pole)
    start = np.log([min(lag + delay / 3, 3 * delay), delay / 3])
    options = {"xatol": 0.01, "fatol": 1e-3, "initial_simplex": start + np.array([[0, 0], [0.3, 0], [0, -0.4]])}
    return gains(minimize(cost, start, method="Nelder-Mead", options=options).x)


@lru_cache(maxsize=1024)
def kalman_gains(path: SampledPath, drift: float) -> tuple[float, float]:
    """Steady gains for a load's effect and the load itself: a random walk seen through the valve's lag.

    `drift` is the load's change in a period over the noise on a period's mean, as standard deviations. Allowing for
    the model's own error, in proportion to the dead time, keeps the filter's poles real. On the drum that buys a
    tenth less load IAE at the same Ms.
    """
    pole = path.pole
    scatter = SCATTER * drift * pole * (1 - pole) * (path.lag + 1)
    dynamics = np.array([[pole, 1 - pole], [0.0, 1.0]])
    shock = drift * np.array([[1 - pole], [1.0]])
    covariance = solve_discrete_are(
        dynamics.T, np.array([[1.0], [0.0]]), shock @ shock.T + np.diag([scatter**2, 0]), np.eye(1)
    )
    effect_gain, load_gain = covariance[:, 0] / (covariance[0, 0] + 1)
    return float(effect_gain), float(load_gain)


def balance_gains(periods: float) -> tuple[float, float]:
    """The same two gains for an integrator, whose load is a slope. Both of the filter's lags are `periods` long."""
    keep = math.exp(-1 / periods)
    return 1 - keep**2, (1 - keep) ** 2
