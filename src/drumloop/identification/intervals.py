"""95% intervals that allow for drift which the log hides, and for the structures that were not chosen.

Each candidate structure is drawn from in proportion to its likelihood, and within it each amount of further drift.
A short test cannot rule out a slow drift, since a wrong gain and a wrong lag would have soaked it up.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from drumloop.arrays import Floats
from drumloop.identification.path_problem import QUICK_LAG, SLOW_LAG, Solution, paths_of
from drumloop.identification.structure import Candidate
from drumloop.identification.units import as_model, in_seconds, values_of
from drumloop.models.evidence import Intervals
from drumloop.models.path import ProcessPath

DRAWS = 4000
LENIENCY = 0.5  # of a candidate's price: a structure may be too unlikely to choose, and too likely to ignore
# Spreads of further drift, as multiples of the residual's, and the odds on each against there being none.
DRIFTS = {0.3: 1.0, 0.6: 2.0, 1.2: 2.0, 2.4: 0.4, 4.8: 0.04}
LEAST_DOUBT = 0.01  # of each value, for the errors of averaging over a period
THROUGHPUT_DOUBT = 0.03  # of the gain, where it depends on a throughput and so on where the log happened to run
CLOSEST_LAGS = 0.8  # two equal lags have one derivative between them, which would hide how they may differ


def path_intervals(candidates: Sequence[Candidate], paths: Sequence[ProcessPath]) -> tuple[Intervals, ...]:
    random, draws = np.random.default_rng(0), []
    shares = _shares(np.array([one.solution.cost + LENIENCY * one.price for one in candidates]))
    for candidate, share in zip(candidates, shares, strict=True):
        if share > 0.01:
            draws.append((candidate.solution, _draws(candidate.solution, round(share * DRAWS), random)))
    found = []
    for index, path in enumerate(paths):
        values = np.hstack([as_model(own[:, index].T, solution.problem.integrating, path) for solution, own in draws])
        widths = np.quantile(np.abs(values.T - values_of(path)), 0.95, axis=0)
        if candidates[0].solution.problem.transit is not None:
            widths[0] = np.hypot(widths[0], THROUGHPUT_DOUBT * path.gain)
        found.append(_with_curvature(widths, path) if path.gain else Intervals())
    return tuple(found)


def _with_curvature(widths: Floats, path: ProcessPath) -> Intervals:
    """The draws take the run to be linear in the parameters. That fails by about the square of the gain's doubt."""
    doubt = min(widths[0] / abs(path.gain), 1.0)
    values = np.abs(values_of(path))
    widths = np.hypot(widths * (1 + 2 * doubt), LEAST_DOUBT * values)
    widths[1:] = np.maximum(widths[1:], min(8 * doubt**2, 1.0) * values[1:])
    widths[1:4] = np.minimum(widths[1:4], max(widths[4], path.response_time))
    return Intervals(*widths.tolist())


def _shares(costs: Floats) -> Floats:
    likelihood = np.exp((costs.min() - costs) / 2)
    return np.asarray(likelihood / likelihood.sum())


def _draws(solution: Solution, count: int, random: np.random.Generator) -> Floats:
    """[draw, input, value], in seconds."""
    solution = _with_lags_apart(solution)
    costs, steps, roots = zip(*_with_more_drift(solution), strict=True)
    changes = np.zeros((count, len(solution.parameters)))
    picks = random.choice(len(costs), count, p=_shares(np.array(costs)))
    for pick, (step, root) in enumerate(zip(steps, roots, strict=True)):
        normal = random.standard_normal((np.count_nonzero(picks == pick), len(step)))
        changes[np.ix_(picks == pick, solution.problem.free)] = step + normal @ root
    period = solution.problem.rows.period
    scale = np.array([1 / period if solution.problem.integrating else 1, period, period, period])
    centres = in_seconds(solution)
    draws = centres + changes[:, :-2].reshape(count, -1, 4) * scale
    for index, (_, slow, _, quick) in enumerate(centres):
        if quick > slow / 3 and not solution.problem.integrating:
            draws[:, index, [SLOW_LAG, QUICK_LAG]] = _as_roots(slow, quick, draws[:, index])
    return np.asarray(draws)


def _as_roots(slow: float, quick: float, draws: Floats) -> Floats:
    """Where two lags are alike, the run is linear in their sum and their product, and not in each of them."""
    middle = (draws[:, SLOW_LAG] + draws[:, QUICK_LAG]) / 2
    product = quick * draws[:, SLOW_LAG] + slow * draws[:, QUICK_LAG] - slow * quick
    apart = np.sqrt(np.maximum(middle**2 - product, 0.0))
    return np.column_stack([middle + apart, middle - apart])


def _with_lags_apart(solution: Solution) -> Solution:
    parameters = solution.parameters.copy()
    paths = paths_of(parameters)
    closer = (paths[:, QUICK_LAG] - CLOSEST_LAGS * paths[:, SLOW_LAG]) / (1 + CLOSEST_LAGS)
    closer = np.maximum(closer, 0) * solution.problem.two_stage
    if solution.problem.integrating or not closer.any():
        return solution
    paths[:, QUICK_LAG] -= closer
    paths[:, SLOW_LAG] += closer
    return replace(solution.problem.at(parameters, solution.noise), noise=solution.noise)


def _with_more_drift(solution: Solution) -> Iterator[tuple[float, Floats, Floats]]:
    """For each amount: its restricted cost, the step that the parameters would take, and their covariance's root."""
    spectrum, columns, fitted = solution.problem.spectrum, solution.columns(), solution.noise.variance
    power = np.sum((solution.starts.removed(columns[-1:]) / solution.starts.weights) ** 2)
    shapes = [spectrum.frequency**-order for order in (2, 4)]  # a random walk, and one that wanders in its slope
    shapes = [shape * power / (spectrum.counts @ shape) for shape in shapes]
    drifts = [(np.zeros(len(fitted)), 1.0)]
    drifts += [(size**2 * shape, odds) for size, odds in DRIFTS.items() for shape in shapes]
    for drift, prior in drifts:
        noise = replace(solution.noise, variance=np.maximum(fitted, drift))
        starts = solution.starts_under(noise)
        whitened = starts.removed(columns)
        curvature, sharpest = solution.curvatures(whitened, noise, 2.0)
        step = np.linalg.solve(sharpest, whitened[:-1] @ whitened[-1])
        left = whitened[-1] - step @ whitened[:-1]
        cost = left @ left + spectrum.counts @ (np.log(noise.variance) + spectrum.floor / noise.variance)
        cost += np.linalg.slogdet(sharpest)[1] + starts.log_volume - 2 * np.log(prior)
        yield float(cost), step, np.linalg.inv(np.linalg.cholesky(curvature))
