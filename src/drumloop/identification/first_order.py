"""From nothing to the best first-order path per input. Every richer structure starts from these."""

import math
from dataclasses import replace

import numpy as np

from drumloop.arrays import Flags, Floats
from drumloop.identification.path_problem import DELAY, GAIN, SLOW_LAG, PathProblem, Solution, paths_of
from drumloop.identification.path_search import search_path
from drumloop.identification.rows import Rows, noise_filter
from drumloop.identification.spectrum import Spectrum
from drumloop.models.predictor import transit_change

SIGNIFICANT = 3.0  # standard errors from zero, below which an effect counts as none
PATH_PRICE = 16.0  # squared standard errors; a search of many delays finds a few of them by chance
ROUGHLY = 1.0  # in twice the log-likelihood
HOPS = (-1.0, 1.0)  # periods


def first_order_problem(rows: Rows, longest_delay: float, unknown_start: Flags, white: bool = False) -> PathProblem:
    """With `white`, the problem is plain least squares on the free run, from a rest that only the valve has upset."""
    longest, every = max(math.ceil(longest_delay / rows.period), 2), np.ones(len(rows.inputs), dtype=bool)
    return PathProblem(rows, Spectrum(rows, white), longest, unknown_start, every, ~every, own_motion=not white)


def searched(problem: PathProblem) -> Solution:
    """Each round tries every path afresh, against what the other paths, the start and the noise were in the last.

    The first is run for each sign of the valve's gain: a controller's inverse, or a test signal half a cycle late,
    can look better than the plant until both have been refined.
    """
    nothing = problem.at(np.zeros(4 * len(problem.present) + 2))
    firsts = (_after_round(problem.at(_with_path_afresh(nothing, 0, sign)), 1) for sign in (1, -1))
    best = min((problem.solve(one.parameters, one.noise, 5 * ROUGHLY) for one in firsts), key=cost_of)
    for _ in range(2):
        found = _after_round(best, 0)
        is_done = found is best
        best = problem.solve(found.parameters, found.noise, ROUGHLY)
        if is_done:
            break
    return best


def _after_round(best: Solution, first: int) -> Solution:
    for index in range(first, len(best.paths)):
        best = min(best, best.problem.at(_with_path_afresh(best, index), best.noise), key=cost_of)
    return best


def cost_of(solution: Solution) -> float:
    return solution.cost


def _with_path_afresh(solution: Solution, index: int, sign: int = 0) -> Floats:
    problem, trial = solution.problem, solution.parameters.copy()
    rows = problem.rows
    shapes, amounts = solution.start_effect()
    outlet = rows.outlet - (shapes * amounts).sum(axis=0)
    taps = np.ones(1) if problem.spectrum.is_white else noise_filter(outlet - problem.run(trial), rows.weight)
    paths_of(trial)[index, GAIN] = 0.0
    gain, time_constant, delay = search_path(rows, index, outlet - problem.run(trial), taps, problem.longest, sign)
    paths_of(trial)[index, : DELAY + 1] = gain, 1 / math.expm1(1 / time_constant), delay + 0.01
    return trial


def with_best_delays(solution: Solution) -> Solution:
    """Between two rows a delay is interpolated, so each whole row of it can have an optimum of its own.

    Under feedforward the valve mirrors the disturbances, and their delays can all go astray together.
    """
    problem, start = solution.problem, solution
    for hop in HOPS:
        trial = start.parameters.copy()
        paths_of(trial)[:, DELAY] += hop
        paths_of(trial)[:, SLOW_LAG] = np.maximum(paths_of(trial)[:, SLOW_LAG] - hop, 1.0)
        solution = min(solution, problem.solve(trial, start.noise, ROUGHLY), key=cost_of)
    return solution


def with_shorter_delay(solution: Solution) -> Solution:
    """The search cannot see an unknown past fade, and on a slow test signal takes that for a long delay."""
    trial = solution.parameters.copy()
    trial[SLOW_LAG] += trial[DELAY] / 2
    trial[DELAY] = 0.0
    return min(solution, solution.changed(trial), key=cost_of)


def transit_lag(solution: Solution) -> float:
    """How many periods after the throughput the delays stretch."""
    return max(float(solution.paths[solution.problem.rows.throughput, DELAY] - solution.parameters[DELAY]), 0.0) + 1


def with_transit(solution: Solution) -> Solution:
    """With delays that stretch as the throughput falls, if the log has one and that fits better."""
    problem, rows = solution.problem, solution.problem.rows
    nominal = rows.nominal[rows.throughput]
    if not rows.throughput or nominal <= 0:
        return solution
    flow, _ = rows.aligned(rows.throughput, np.full(len(rows), transit_lag(solution)))
    change = transit_change(flow, nominal)
    problem = replace(problem, transit=np.array([np.maximum(change, 0), np.minimum(change, 0)]))
    in_proportion = np.append(solution.parameters[:-2], [solution.parameters[DELAY]] * 2)
    best = min(solution, problem.at(in_proportion, solution.noise), key=cost_of)
    return problem.solve(best.parameters, best.noise, ROUGHLY)


def with_bends(solution: Solution) -> Solution:
    """With terms for water that is shared over more or less leaf. Left out, they make a drum's gain too high."""
    problem, parameters, rows = solution.problem, solution.parameters, solution.problem.rows
    if problem.transit is None:
        return solution
    valve = problem.delayed(parameters, 0)[0] - rows.nominal[0]
    flow = problem.delayed(parameters, rows.throughput)[0] - rows.nominal[rows.throughput]
    terms = (valve**2, valve * flow, flow**2, valve * flow**2, flow**3)
    bends = np.array([problem.through_lags(parameters, 0, term) for term in terms])
    return solution.changed(bends=problem.spectrum.transform(bends))


def with_smoothing(solution: Solution) -> Solution:
    """With a term that blurs the valve's effect in time, as averaging over a period and a wavering delay do."""
    problem, rows = solution.problem, solution.problem.rows
    blur = np.convolve(problem.response(solution.parameters, 0), [1, -2, 1], "same")
    blur *= (rows.age > 0) & (np.roll(rows.age, -1) > 0)
    return solution.changed(bends=np.vstack([*problem.bends, problem.spectrum.transform(blur[None])]))


def without_idle_paths(solution: Solution) -> Solution:
    """Without the disturbances that show no effect."""
    problem, curvature = solution.problem, solution.normal_equations()[0]
    present, free = problem.present.copy(), np.flatnonzero(problem.free)
    for index in np.flatnonzero(present[1:]) + 1:
        # With its lags held. Free, a slow path that is beyond doubt may still leave its final gain open.
        kept = (free // 4 != index) | (free % 4 == GAIN)
        variances = np.linalg.inv(curvature[np.ix_(kept, kept)]).diagonal()
        present[index] = solution.paths[index, GAIN] ** 2 > PATH_PRICE * variances[free[kept] == 4 * index][0]
    # A lag that outlasts every stretch has only matched some drift, and its gain could be anything.
    slowest = max(problem.rows.age.max() / 2, 5 * solution.parameters[SLOW_LAG])
    present &= problem.integrating | (solution.paths[:, SLOW_LAG] <= slowest)
    return solution if (present == solution.problem.present).all() else solution.changed(present=present)
