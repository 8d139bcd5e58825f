"""From a solution's parameters, which count periods, to paths in seconds."""

import math

import numpy as np

from drumloop.arrays import Floats
from drumloop.identification.path_problem import Solution
from drumloop.models.dynamics import lag_delay
from drumloop.models.path import ProcessPath, sampling_lead

# A second lag below both of these shares of the first lag and of the delay does to a loop what more delay would.
SLIGHT_BESIDE_LAG, SLIGHT_BESIDE_DELAY = 0.35, 0.2


def in_seconds(solution: Solution) -> Floats:
    """A row per input: the gain, the slow lag, the delay and the quick lag."""
    problem, period, values = solution.problem, solution.problem.rows.period, []
    for (gain, slow, delay, quick), two_stage in zip(solution.paths.tolist(), problem.two_stage, strict=True):
        slow, quick = _time_constant(slow) * period, _time_constant(quick) * period * two_stage
        if problem.integrating:
            gain, delay = gain / period, delay * period
        else:
            delay = lag_delay(delay, slow, period)
        values.append((gain, slow, delay - sampling_lead(quick, period) - problem.rows.averaging_delay, quick))
    return np.where(problem.present[:, None], values, 0.0)


def _time_constant(lag: float) -> float:
    return 1 / math.log1p(1 / lag)


def paths_from(solution: Solution, integrating: bool, valve_lags: int | None) -> tuple[ProcessPath, ...]:
    """With each slight second lag merged away, unless `valve_lags` says how many the valve's path is to have."""
    paths, period = [], solution.problem.rows.period
    for index, values in enumerate(in_seconds(solution)):
        _, slow, delay, quick = values
        is_slight = quick < max(SLIGHT_BESIDE_DELAY * delay, period / 2)
        is_kept = not is_slight or (quick > SLIGHT_BESIDE_LAG * slow and quick > period and not integrating)
        if index == 0 and valve_lags:
            is_kept = valve_lags == 2
        like = ProcessPath(0.0, float(is_kept), 0.0, float(is_kept and not integrating), integrating)
        gain, time_constant, delay, second, _ = as_model(values, solution.problem.integrating, like).tolist()
        paths.append(ProcessPath(gain, time_constant, max(delay, 0.0) if index == 0 else delay, second, integrating))
    return tuple(paths)


def values_of(path: ProcessPath) -> Floats:
    return np.array([path.gain, path.time_constant, path.delay, path.second_time_constant, path.response_time])


def as_model(values: Floats, integrating: bool, like: ProcessPath) -> Floats:
    """The `values_of` the nearest path of the kind of `like`, from a row of `in_seconds` or from columns of them."""
    gain, slow, delay, quick = values
    none = np.zeros_like(gain)
    if like.integrating:
        gain = gain if integrating else gain / np.where(slow == 0, 1.0, slow)
        lag = quick if like.time_constant else none
        return np.array([gain, lag, delay + quick - lag, none, delay + quick])
    if like.second_time_constant:
        return np.array([gain, slow, delay, quick, delay + slow + quick])
    # One lag and a delay can keep both the mean and the spread of the time that a pulse takes to come through.
    lag = np.hypot(slow, quick)
    return np.array([gain, lag, delay + slow + quick - lag, none, delay + slow + quick])
