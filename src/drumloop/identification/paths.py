"""A FOPDT path per input, fitted to the free run by least squares."""

import math
from dataclasses import dataclass, replace

import numpy as np

from drumloop.arrays import Flags, Floats
from drumloop.identification.path_problem import PathProblem, with_lag_shared
from drumloop.identification.rows import Rows
from drumloop.models.dynamics import lag_delay
from drumloop.models.path import ProcessPath
from drumloop.models.predictor import BrandModel, Transit

SIGNIFICANT = 3.0  # standard errors from zero, below which a disturbance's gain counts as none
QUICK_LAG = 15.0  # periods
HOPS = (-1.0, 1.0)  # periods


@dataclass(frozen=True, eq=False)
class PathFit:
    model: BrandModel
    errors: tuple[ProcessPath, ...]  # the standard error of each path's values
    fitted: Floats  # the free run
    noise_filter: Floats
    rows: Rows  # with each unknown past as it was estimated
    parameters: Floats

    @property
    def residual(self) -> Floats:
        return self.rows.outlet - self.fitted


def fit_paths(
    rows: Rows,
    longest_delay: float,
    whitened: bool = True,
    unknown_past: Flags | None = None,
    start: PathFit | None = None,
    at_rest: bool = False,
) -> PathFit:
    """`whitened` is what a closed-loop log needs. Without it, the valve of the lead-in rows that `unknown_past`
    flags is estimated too. A `start` at the same period takes the place of the search. With `at_rest`, the
    gains are those for small, slow changes rather than those that predict best."""
    longest = max(math.ceil(longest_delay / rows.period), 2)
    problem = PathProblem(rows, longest, unknown_past)
    parameters = np.zeros(3 * problem.count + 3) if start is None else start.parameters
    parameters = np.clip(parameters, *problem.bounds)
    parameters[-3] += np.average(rows.outlet - problem.run(parameters), weights=rows.weight)
    coarse = 1e-3 if whitened else 1e-6
    if start is None:
        # Each search is against what the other paths, the noise filter and the unknown past were in the last one.
        searches = 1 if problem.past is None else 2
        if whitened or problem.count > 1:
            searches = 3
        for _ in range(searches):
            if whitened:
                problem.update_noise(parameters)
            parameters = problem.refine(problem.search(parameters, longest), coarse)
        if problem.past is not None:
            # The search cannot see an unknown past fade, and on a slow test signal takes that for a long delay.
            trial = parameters.copy()
            trial[1:3] = math.log(math.exp(trial[1]) + trial[2] / 2), 0.0
            parameters = min(parameters, problem.refine(trial, coarse), key=problem.cost)
    transit_lag = problem.follow_throughput(parameters)
    if whitened:
        parameters, misfit = problem.settle(parameters)
        # Under feedforward the valve mirrors the disturbances, and their delays can all go astray together.
        if start is None and problem.count > 1:
            for hop in HOPS:
                trial, its_misfit = problem.settle(problem.hopped(parameters, hop))
                if its_misfit < misfit * (1 - 2e-3):
                    parameters, misfit = trial, its_misfit
        problem.update_noise(parameters)
    elif start or rows.throughput:
        parameters = problem.refine(parameters, coarse)
    # Where the lag is only a few rows long, each whole row of delay has an optimum of its own.
    if not whitened and parameters[1] < math.log(QUICK_LAG):
        for hop in HOPS:
            trial = parameters.copy()
            trial[2] = max(math.floor(parameters[2]) + hop + 0.5, 0.0)
            parameters = min(parameters, problem.refine(trial, coarse), key=problem.cost)
    errors = sharpest = problem.standard_errors(parameters, whitened)
    if at_rest:
        plain = problem.rows
        parameters, second_lag = problem.with_second_lag(parameters)
        sharpest = problem.standard_errors(parameters, whitened)
        problem.rows, parameters = plain, with_lag_shared(parameters, second_lag)
        # The added terms are themselves estimates, so the intervals stay as wide as they were without them.
        errors = np.maximum(errors, sharpest)
    searched = parameters.copy()
    gains = parameters[3:-3:3]
    gains[np.abs(gains) < SIGNIFICANT * sharpest[3:-3:3]] = 0.0
    parameters[-2:] *= parameters[-2:] > SIGNIFICANT * sharpest[-2:]
    parameters[-3] += np.average(rows.outlet - problem.run(parameters), weights=rows.weight)
    paths, path_errors = [], []
    for index in range(0, 3 * problem.count, 3):
        gain, log_time_constant, lag = parameters[index : index + 3].tolist()
        time_constant = rows.period * math.exp(log_time_constant)
        paths.append(
            ProcessPath(gain, time_constant, lag_delay(lag, time_constant, rows.period) - rows.averaging_delay)
        )
        path_errors.append(ProcessPath(*(errors[index : index + 3] * (1, time_constant, rows.period)).tolist()))
    transit = Transit(*(rows.period * np.append(parameters[-2:], transit_lag)).tolist())
    model = BrandModel(float(parameters[-3]), tuple(problem.nominal.tolist()), tuple(paths), transit)
    fitted = problem.run(parameters)
    return PathFit(model, tuple(path_errors), fitted, problem.taps, replace(problem.rows, outlet=rows.outlet), searched)
