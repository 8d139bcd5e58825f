"""Which kind of path the data support: the simplest one, unless a richer one is clearly more likely."""

from dataclasses import dataclass, replace

import numpy as np

from drumloop.arrays import Flags
from drumloop.identification.first_order import SIGNIFICANT, cost_of, with_best_delays
from drumloop.identification.path_problem import DELAY, GAIN, QUICK_LAG, SLOW_LAG, Solution, paths_of
from drumloop.models.path import Model

# What a richer structure has to gain, in twice the log-likelihood.
LAG_PRICE, START_PRICE, LOSS_PRICE = 7.0, 12.0, 9.0
LAG_DOMINANT = 8.0  # a slow lag this many times the delay and the quick lag is an integrator to a controller


@dataclass(frozen=True, eq=False)
class Candidate:
    solution: Solution
    price: float

    @property
    def score(self) -> float:
        return self.solution.cost + self.price


def candidates_from(first_order: Solution, surely_unknown: Flags, model: Model | None) -> list[Candidate]:
    """Every structure that is worth a look. The stretches in `surely_unknown` cost nothing for their start."""
    price = START_PRICE if (first_order.problem.unknown_start & ~surely_unknown).any() else 0.0
    second_order = _with_quick_lags(first_order)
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
    lagged = _with_quick_lags(plain)
    return [Candidate(_without_quick_valve_lag(lagged, plain), 0.0), Candidate(lagged, LAG_PRICE)]


def best_of(candidates: list[Candidate]) -> Candidate:
    return min(candidates, key=lambda one: one.score)


def is_lag_dominant(solution: Solution, factor: float = LAG_DOMINANT) -> bool:
    quick = solution.parameters[DELAY] + solution.problem.quick_lag(solution.parameters)
    return bool(solution.parameters[SLOW_LAG] > factor * max(quick, 1.0))


def prefers_integrator(lag: Candidate, integrator: Candidate) -> bool:
    """Whether the outlet shows no sign of levelling off, or too little to tell where it would."""
    solution = lag.solution
    if not is_lag_dominant(solution):
        return integrator.score + LOSS_PRICE < lag.score
    outlasts_log = solution.parameters[SLOW_LAG] > 2 * solution.problem.rows.age.max()
    return integrator.solution.cost < solution.cost + LOSS_PRICE or bool(outlasts_log)


def _with_quick_lags(simple: Solution) -> Solution:
    """With a quick lag in the valve's path, and in each disturbance's in which one shows."""
    problem, start = simple.problem, simple.parameters.copy()
    paths = paths_of(start)
    quick = 0.6 * paths[:, DELAY] if problem.integrating else np.minimum(0.6 * paths[:, DELAY], paths[:, SLOW_LAG] / 2)
    paths[:, QUICK_LAG] = np.maximum(quick, 0.7)
    paths[:, DELAY] -= 0.7 * quick
    paths[:, SLOW_LAG] -= 0.3 * quick
    solution = _in_order(simple.changed(start, two_stage=problem.present))
    if len(paths) == 1:
        return _in_order(with_best_delays(solution))
    # Two equal lags share an error that neither has alone, so a long one stays whatever its error.
    errors, paths = paths_of(solution.errors()), solution.paths
    shows = (paths[:, QUICK_LAG] > SIGNIFICANT * errors[:, QUICK_LAG]) | (paths[:, QUICK_LAG] > paths[:, SLOW_LAG] / 2)
    shows[0] = True
    return _without_quick_lags(solution, problem.present & ~shows)


def _without_quick_valve_lag(rich: Solution, simple: Solution) -> Solution:
    if not rich.problem.two_stage[1:].any():
        return min(simple, simple.problem.solve(_merged(rich, rich.problem.two_stage), simple.noise), key=cost_of)
    return _without_quick_lags(rich, np.arange(len(rich.paths)) == 0)


def _without_quick_lags(solution: Solution, dropped: Flags) -> Solution:
    if not dropped.any():
        return solution
    return _in_order(solution.changed(_merged(solution, dropped), two_stage=solution.problem.two_stage & ~dropped))


def _merged(solution: Solution, dropped: Flags) -> np.ndarray:
    parameters = solution.parameters.copy()
    paths = paths_of(parameters)
    paths[dropped, DELAY] += 0.6 * paths[dropped, QUICK_LAG]
    paths[dropped, SLOW_LAG] += 0.3 * paths[dropped, QUICK_LAG]
    return parameters


def _in_order(solution: Solution) -> Solution:
    """Two lags can change places and give the same run."""
    problem, parameters = solution.problem, solution.parameters.copy()
    if not problem.integrating:
        paths = paths_of(parameters)
        lags = np.ix_(problem.two_stage, [QUICK_LAG, SLOW_LAG])
        paths[lags] = np.sort(paths[lags], axis=1)
    return replace(solution, parameters=parameters)
