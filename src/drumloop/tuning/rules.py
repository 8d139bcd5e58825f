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
    """Sampling adds a period of delay. Lags that a rule has no place for are shared out by the half rule."""
    lags = sorted((path.time_constant, path.second_time_constant), reverse=True)
    # An integrator is an endless lag, with its slope in place of the gain over that lag.
    lags = [math.inf, lags[0]] if path.integrating else [lag for lag in lags if lag] or [0.0]
    simple = _reduced(path, [*lags, probe_lag], 1, period)
    whole = _reduced(path, [*lags, probe_lag], 2, period) if len(lags) > 1 and lags[1] else simple
    rules = {
        "SIMC": _simc(simple if pi_only else whole),
        "lambda": _lambda(simple),
        "AMIGO": _amigo(whole if path.integrating else simple, pi_only),
        "Ziegler-Nichols": _ziegler_nichols(whole, pi_only),
    }
    return {name: gains._replace(derivative_filter=least_filter(gains.td, period)) for name, gains in rules.items()}


def _reduced(path: ProcessPath, lags: list[float], order: int, period: float) -> ProcessPath:
    """Half of the first lag that is left out goes to the last one that stays. All the rest becomes delay."""
    kept, half = lags[:order], lags[order] / 2
    kept[-1] = max(kept[-1] + half, period / 2)
    delay = path.delay + half + sum(lags[order + 1 :]) + period
    first, second, *_ = [*kept[path.integrating :], 0.0, 0.0]
    return ProcessPath(path.gain, first, delay, second, path.integrating)


def _simc(path: ProcessPath) -> Gains:
    """The closed loop is as quick as the delay. A second lag is cancelled by a derivative in series."""
    if path.integrating:
        kp, ti, td = 1 / (2 * path.gain * path.delay), 8 * path.delay, path.time_constant
    else:
        kp = path.time_constant / (2 * path.gain * path.delay)
        ti, td = min(path.time_constant, 8 * path.delay), path.second_time_constant
    interaction = 1 + td / ti
    return Gains(kp * interaction, ti * interaction, td / interaction)


def _lambda(path: ProcessPath) -> Gains:
    closed_loop = max(path.time_constant, 3 * path.delay)
    if path.integrating:
        ti = 2 * closed_loop + path.delay
        return Gains(ti / (path.gain * (closed_loop + path.delay) ** 2), ti)
    return Gains(path.time_constant / (path.gain * (closed_loop + path.delay)), path.time_constant)


def _amigo(path: ProcessPath, pi_only: bool) -> Gains:
    gain, lag, delay = path.gain, path.time_constant, path.delay
    if path.integrating:
        apparent = delay + lag  # where the ramp's asymptote starts
        if pi_only:
            return Gains(0.35 / (gain * apparent), 13.4 * apparent)
        return Gains(0.45 / (gain * apparent), 8 * apparent, 0.5 * apparent)
    if pi_only:
        return Gains(
            (0.15 + (0.35 - delay * lag / (delay + lag) ** 2) * lag / delay) / gain,
            0.35 * delay + 13 * delay * lag**2 / (lag**2 + 12 * delay * lag + 7 * delay**2),
        )
    return Gains(
        (0.2 + 0.45 * lag / delay) / gain,
        delay * (0.4 * delay + 0.8 * lag) / (delay + 0.1 * lag),
        0.5 * delay * lag / (0.3 * delay + lag),
    )


def _ziegler_nichols(path: ProcessPath, pi_only: bool) -> Gains:
    """From the gain and the cycle at which the loop just oscillates."""
    lags = path.time_constant, path.second_time_constant
    to_go = math.pi / 2 if path.integrating else math.pi

    def short_of_half_a_turn(of_delay: float) -> float:
        return to_go - of_delay - sum(math.atan(of_delay * lag / path.delay) for lag in lags)

    frequency = brentq(short_of_half_a_turn, 0.0, math.pi) / path.delay
    ultimate = math.prod(math.hypot(1, frequency * lag) for lag in lags) / path.gain
    if path.integrating:
        ultimate *= frequency
    cycle = 2 * math.pi / frequency
    return Gains(0.45 * ultimate, cycle / 1.2) if pi_only else Gains(0.6 * ultimate, cycle / 2, cycle / 8)
