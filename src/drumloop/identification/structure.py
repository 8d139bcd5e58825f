"""Which kind of path the data support: the simplest one, unless a richer one is clearly more likely."""

from dataclasses import dataclass

import numpy as np

from drumloop.arrays import Flags, Floats
from drumloop.identification.first_order import SIGNIFICANT, cost_of, with_best_delays, without_idle_paths
from drumloop.identification.path_problem import DELAY, GAIN, QUICK_LAG, SLOW_LAG, Solution, paths_of
from drumloop.models.path import Model

# What a richer structure has to gain, in twice the log-likelihood.
LAG_PRICE, START_PRICE, LOSS_PRICE = 6.0, 12.0, 9.0
SURE_SLOPE = 0.04  # a standard error, as a share of the slope
LAG_DOMINANT = 8.0  # a slow lag this many times the delay and the quick lag is an integrator to a controller


@dataclass(frozen=True, eq=False)
class Candidate:
    solution: Solution
    price: float

    @property
    def score(self) -> float:
        return self.solution.cost + self.price


def candidates_from(
    first_order: Solution, plain: list[Solution], surely_unknown: Flags, model: Model | None
) -> list[Candidate]:
    """With one lag in the valve's path and with two, from a first-order fit and any `plain` least-squares ones.

    The stretches in `surely_unknown` cost nothing for their start.
    """
    price = START_PRICE if (first_order.problem.unknown_start & ~surely_unknown).any() else 0.0
    second_order = _with_quick_lags(first_order)
    for one in plain:
        first_order = min(first_order, first_order.changed(one.parameters), key=cost_of)
        second_order = min(second_order, second_order.changed(_with_quick_lags(one).parameters), key=cost_of)
    second_order = _pruned(in_order(second_order))
    found = [Candidate(second_order, price + LAG_PRICE)]
    if model != "second-order":
        found.append(Candidate(_without_quick_valve_lag(second_order, first_order), price))
    return found


def integrators_from(lag: Solution, unknown_start: Flags) -> list[Candidate]:
    """An integrator with and without a lag, each from the initial slopes of the paths in `lag`."""
    slopes = lag.parameters.copy()
    paths = paths_of(slopes)
    paths[:, GAIN] /= paths[:, SLOW_LAG]
    paths[:, DELAY] += paths[:, QUICK_LAG] * lag.problem.two_stage
    none = np.zeros_like(lag.problem.present)
    plain = with_best_delays(lag.changed(slopes, integrating=True, two_stage=none, unknown_start=unknown_start))
    lagged = _pruned(_with_quick_lags(plain))
    return [Candidate(_without_quick_valve_lag(lagged, plain), 0.0), Candidate(lagged, LAG_PRICE)]


def best_of(candidates: list[Candidate]) -> Candidate:
    return min(candidates, key=lambda one: one.score)


def is_lag_dominant(solution: Solution, factor: float = LAG_DOMINANT) -> bool:
    quick = solution.parameters[DELAY] + solution.problem.quick_lag(solution.parameters)
    return bool(solution.parameters[SLOW_LAG] > factor * max(quick, 1.0))


def shows_no_levelling(lag: Candidate, integrator: Candidate) -> bool:
    """Whether the integrator is the better fit. Beside a slow enough lag it is also the simpler one.

    Most loops do level off, so a log that shows little of anything does not make one an integrator.
    """
    if is_lag_dominant(lag.solution) and is_sure(integrator.solution):
        return integrator.solution.cost < lag.solution.cost + LOSS_PRICE
    return integrator.score + LOSS_PRICE < lag.score


def is_sure(solution: Solution) -> bool:
    return bool(solution.errors()[GAIN] < SURE_SLOPE * abs(solution.parameters[GAIN]))


def outlasts_log(lag: Solution) -> bool:
    """Whether the log has shown the slope of a slow lag, but not where it would level off."""
    return is_lag_dominant(lag) and bool(lag.parameters[SLOW_LAG] > lag.problem.rows.age.max())


def _with_quick_lags(simple: Solution) -> Solution:
    """With a quick lag in every path."""
    problem, start = simple.problem, simple.parameters.copy()
    paths = paths_of(start)
    quick = 0.6 * paths[:, DELAY] if problem.integrating else np.minimum(0.6 * paths[:, DELAY], paths[:, SLOW_LAG] / 2)
    paths[:, QUICK_LAG] = np.maximum(quick, 0.7)
    paths[:, DELAY] -= 0.7 * quick
    paths[:, SLOW_LAG] -= 0.3 * quick
    solution = simple.changed(start, two_stage=problem.present)
    return in_order(with_best_delays(solution) if len(paths) == 1 else solution)


def _pruned(solution: Solution) -> Solution:
    """Without the disturbances that show no effect, and the quick lags that do not show in the others."""
    if len(solution.paths) == 1:
        return solution
    solution = without_idle_paths(solution)
    # Two equal lags share an error that neither has alone, so a long one stays whatever its error.
    errors, paths = paths_of(solution.errors()), solution.paths
    shows = (paths[:, QUICK_LAG] > SIGNIFICANT * errors[:, QUICK_LAG]) | (paths[:, QUICK_LAG] > paths[:, SLOW_LAG] / 2)
    shows[0] = True
    return _without_quick_lags(solution, solution.problem.present & ~shows)


def _without_quick_valve_lag(rich: Solution, simple: Solution) -> Solution:
    merged = _without_quick_lags(rich, np.arange(len(rich.paths)) == 0)
    return min(merged, simple, key=cost_of) if len(rich.paths) == 1 else merged


def _without_quick_lags(solution: Solution, dropped: Flags) -> Solution:
    if not dropped.any():
        return solution
    return in_order(solution.changed(_merged(solution, dropped), two_stage=solution.problem.two_stage & ~dropped))


def _merged(solution: Solution, dropped: Flags) -> Floats:
    parameters = solution.parameters.copy()
    paths = paths_of(parameters)
    paths[dropped, DELAY] += 0.6 * paths[dropped, QUICK_LAG]
    paths[dropped, SLOW_LAG] += 0.3 * paths[dropped, QUICK_LAG]
    return parameters


def in_order(solution: Solution) -> Solution:
    """Two lags can change places and give the same run."""
    problem, parameters = solution.problem, solution.parameters.copy()
    if not problem.integrating:
        paths = paths_of(parameters)
        lags = np.ix_(np.flatnonzero(problem.two_stage), np.array([QUICK_LAG, SLOW_LAG]))
        paths[lags] = np.sort(paths[lags], axis=1)
    return solution if (parameters == solution.parameters).all() else problem.at(parameters, solution.noise)
