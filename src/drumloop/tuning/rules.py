"""The textbook tuning rules, as baselines and as places to start from."""

import math

from scipy.optimize import brentq

from drumloop.control.gains import Gains
from drumloop.models.path import ProcessPath

SHARPEST_DERIVATIVE = 10.0  # td over its filter


def least_filter(td: float, period: float) -> float:
    """A sampled derivative is never sharper than a filter of half a period."""
    return max(td / SHARPEST_DERIVATIVE, period / 2) if td else 0.0


def by_rules(path: ProcessPath, probe_lag: float, period: float, pi_only: bool = False) -> dict[str, Gains]:
    """The probe's lag is shared between the delay and the time constant, and sampling adds a period of delay."""
    gain, delay = path.gain, path.delay + probe_lag / 2 + period
    lag = max(path.time_constant + probe_lag / 2, period / 2)
    frequency = brentq(lambda phase: phase + math.atan(phase * lag / delay) - math.pi, 0.0, math.pi) / delay
    ultimate, cycle = math.hypot(1, frequency * lag) / gain, 2 * math.pi / frequency
    if pi_only:
        amigo = Gains(
            (0.15 + (0.35 - delay * lag / (delay + lag) ** 2) * lag / delay) / gain,
            0.35 * delay + 13 * delay * lag**2 / (lag**2 + 12 * delay * lag + 7 * delay**2),
        )
        ziegler_nichols = Gains(0.45 * ultimate, cycle / 1.2)
    else:
        amigo = Gains(
            (0.2 + 0.45 * lag / delay) / gain,
            delay * (0.4 * delay + 0.8 * lag) / (delay + 0.1 * lag),
            0.5 * delay * lag / (0.3 * delay + lag),
        )
        ziegler_nichols = Gains(0.6 * ultimate, cycle / 2, cycle / 8)
    rules = {
        "SIMC": Gains(lag / (2 * gain * delay), min(lag, 8 * delay)),
        "lambda": Gains(lag / (gain * (max(lag, 3 * delay) + delay)), lag),
        "AMIGO": amigo,
        "Ziegler-Nichols": ziegler_nichols,
    }
    return {name: gains._replace(derivative_filter=least_filter(gains.td, period)) for name, gains in rules.items()}
