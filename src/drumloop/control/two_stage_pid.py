"""The default PID for a path with a second lag or an integrator.

There too little gain breaks the limit on Ms as well as too much, so all the gains are searched within that limit.
The best of them can be hundreds of times the plant's inverse gain, so the valve's noise has a limit too.
"""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.optimize import minimize

from drumloop.arrays import Floats
from drumloop.control.design import Response, SampledPath
from drumloop.control.gains import Gains
from drumloop.models.dynamics import mean_delay

SHARP_FILTER_RATIO = 10.0  # td over the filter; a slower one would put back the lag that the derivative offsets
STRIDE, MOST_STRIDES = 0.4, 20  # in the gains' logarithms; a longer stride could leap to an unstable loop
SLOWEST_LOOP = 2000  # periods; a longer span is too long to simulate, however noisy the probe


@lru_cache(maxsize=256)
def design_two_stage_pid(path: SampledPath, ms: float, most_noise_gain: float = math.inf) -> Gains:
    path, start = _calm_start(path, most_noise_gain)
    watched = np.unique(np.geomspace(1, len(path.omega) - 1, 500).astype(int))

    def gains(logarithms: Floats) -> Gains:
        kp, ti, td, softening = np.multiply([*start[:3], 1.0], np.exp(logarithms)).tolist()
        return Gains(kp, ti, td, softening * max(td / SHARP_FILTER_RATIO, path.period / 2))

    def cost(logarithms: Floats) -> float:
        return math.log(path.load_iae(gains(logarithms).response(path.period, path.z_inverse)))

    def room(logarithms: Floats) -> Floats:
        feedback = gains(logarithms).response(path.period, path.z_inverse)
        clearance = np.abs(1 + feedback[watched] * path.response[watched]) - 1 / ms
        return np.append(clearance, 1 - noise_gain(path, feedback) / most_noise_gain)

    softening = start.derivative_filter / max(start.td / SHARP_FILTER_RATIO, path.period / 2)
    best, limits = np.log([1, 1, 1, softening]), {"type": "ineq", "fun": room}
    for _ in range(MOST_STRIDES):
        bounds = np.column_stack([best - STRIDE, best + STRIDE])
        bounds[3, 0] = max(bounds[3, 0], 0.0)
        found = minimize(cost, best, method="SLSQP", bounds=bounds, constraints=limits, options={"ftol": 1e-4})
        is_settled = room(best).min() > -1e-3 and found.fun > cost(best) - 2e-3
        best = found.x
        if is_settled:
            break
    return gains(best)


def noise_gain(path: SampledPath, feedback: Response) -> float:
    """The valve's standard deviation over that of white noise on the period means."""
    return float(np.sqrt(np.mean(np.abs(feedback / (1 + feedback * path.response)) ** 2)))


def _calm_start(path: SampledPath, most_noise_gain: float) -> tuple[SampledPath, Gains]:
    """Gains that are quiet enough, and the path on a grid that is long enough for them."""
    faster = mean_delay(path.pole if path.integrating else path.second_pole)
    quickest = span = 3 * (path.lag + 1.5 + faster / SHARP_FILTER_RATIO)
    while True:
        gains = _simc(path, faster, span, smoothing=(span - quickest) / 10)
        path = replace(path, least_steps=30 * span)
        is_quiet = noise_gain(path, gains.response(path.period, path.z_inverse)) < most_noise_gain
        if is_quiet or span > SLOWEST_LOOP:
            return path, gains
        span *= 1.5


def _simc(path: SampledPath, faster: float, span: float, smoothing: float) -> Gains:
    """The SIMC rule. `span` is the closed loop's time constant plus the dead time. All times are in periods."""
    slower = math.inf if path.integrating else mean_delay(path.pole) + 0.5
    slope = path.gain * (path.period if path.integrating else 1 / slower)
    integral, derivative = min(slower, 4 * span), faster + (path.lag + 1) / 3
    # From the series form to the parallel one.
    ti, td = integral + derivative, integral * derivative / (integral + derivative)
    smoothing = max(td / SHARP_FILTER_RATIO, smoothing, 0.5)
    return Gains(ti / (integral * slope * span), path.period * ti, path.period * td, path.period * smoothing)
