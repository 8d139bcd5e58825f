"""The most likely paths of one structure, with the noise's spectrum fitted along with them.

In closed loop the valve answers the same drift that the model misses, and plain least squares then gives a gain that
is far too low. Weighted by its own spectrum, the residual has nothing left for the valve to have known.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

import numpy as np
from scipy.linalg import eigh

from drumloop.arrays import Flags, Floats, Ints
from drumloop.identification.least_squares import descend
from drumloop.identification.rows import Rows
from drumloop.identification.spectrum import Noise, Spectrum
from drumloop.identification.starts import Starts

# A path's parameters, in periods. The two slopes of the transit time follow the last path's. A lag is given as the
# mean time by which its sampled form holds a pulse back, which unlike its time constant still acts as it nears 0.
GAIN, SLOW_LAG, DELAY, QUICK_LAG = range(4)
SHORTEST_LAG = 1e-6
MOST_STEPS = 50


def pole_of(lag: float) -> float:
    return lag / (1 + lag)


def paths_of(parameters: Floats) -> Floats:
    """A view with a row per input."""
    return parameters[:-2].reshape(-1, 4)


@dataclass(frozen=True, eq=False)
class PathProblem:
    """Each input is delayed, and passes through a quick lag and then a slow one or an integrator."""

    rows: Rows
    spectrum: Spectrum
    longest: int  # delay
    unknown_start: Flags  # the rows of stretches that may not have begun at rest
    present: Flags  # per input: whether it has a path
    two_stage: Flags  # per input: whether its path has the quick lag
    integrating: bool = False
    own_motion: bool = True  # whether an unknown start may also be under way for no reason that an input gives
    transit: Floats | None = None  # [slower or faster, row]: by how much the throughput stretches the delays
    bends: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # transformed terms that are fitted and dropped

    @cached_property
    def free(self) -> Flags:
        free = np.ones((len(self.present), 4), dtype=bool)
        free[:, SLOW_LAG], free[:, QUICK_LAG] = not self.integrating, self.two_stage
        sides = np.zeros(2, dtype=bool) if self.transit is None else self.transit.any(axis=1)
        return np.append(free & self.present[:, None], sides)

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        slowest, count = 30.0 * len(self.rows), len(self.present)
        low = np.array([-np.inf, SHORTEST_LAG, 0.0, SHORTEST_LAG] * count + [0, 0])
        high = np.array([np.inf, slowest, self.longest + 1.0, slowest] * count + [self.longest] * 2)
        low[DELAY] = self.rows.least_lag
        return low, high

    def delayed(self, parameters: Floats, index: int, signal: Floats | None = None) -> tuple[Floats, Floats]:
        """An input, or a `signal` in its place, after its delay; and its slope against that delay."""
        lag = np.full(len(self.rows), paths_of(parameters)[index, DELAY])
        if self.transit is not None:
            lag += parameters[-2:] @ self.transit
        return self.rows.delayed(self.rows.inputs[index] if signal is None else signal, lag)

    def quick_stage(self, parameters: Floats, index: int, drive: Floats) -> Floats:
        if not self.two_stage[index]:
            return drive
        return self.rows.lagged(drive, pole_of(paths_of(parameters)[index, QUICK_LAG]))

    def slow_stage(self, parameters: Floats, index: int, drive: Floats) -> Floats:
        if self.integrating:
            return self.rows.integrated(drive)
        return self.rows.lagged(drive, pole_of(paths_of(parameters)[index, SLOW_LAG]))

    def through_lags(self, parameters: Floats, index: int, drive: Floats) -> Floats:
        return self.slow_stage(parameters, index, self.quick_stage(parameters, index, drive))

    def response(self, parameters: Floats, index: int, signal: Floats | None = None) -> Floats:
        """At a gain of 1, from rest at the start of each stretch."""
        return self.through_lags(parameters, index, self.delayed(parameters, index, signal)[0])

    def run(self, parameters: Floats) -> Floats:
        total = np.zeros(len(self.rows))
        for index in np.flatnonzero(self.present).tolist():
            total += paths_of(parameters)[index, GAIN] * self.response(parameters, index)
        return total

    def start_shapes(self, parameters: Floats) -> Floats:
        """What a stretch's unknown past can add: a slow stage's own motion, and an input that had been elsewhere.

        They are the valve's two, those of the slowest disturbance, and the motion of the valve's quick stage.
        """
        age, paths, shapes = self.rows.age, paths_of(parameters), []
        lags = np.maximum(paths[:, SLOW_LAG], paths[:, QUICK_LAG] * self.two_stage)
        disturbances = (np.flatnonzero(self.present[1:]) + 1).tolist()
        for index in [0, *sorted(disturbances, key=lambda one: -lags[one])[:1]]:
            own = age if self.integrating else _fading(lags[index], age)
            shapes += [own * self.own_motion, self.response(parameters, index, 1.0 * (age == 0))]
        if self.two_stage[0]:
            shapes.append(self.slow_stage(parameters, 0, (age > 0) * _fading(parameters[QUICK_LAG], age)))
        return np.asarray(np.array(shapes) * self.unknown_start)

    def quick_lag(self, parameters: Floats) -> float:
        return float(parameters[QUICK_LAG]) if self.two_stage[0] else 0.0

    def derivatives(self, parameters: Floats) -> Floats:
        """Of the run, against each parameter."""
        rows, columns = self.rows, np.zeros((len(parameters), len(self.rows)))
        for index in np.flatnonzero(self.present).tolist():
            (gain, slow, _, quick), own = paths_of(parameters)[index], columns[4 * index : 4 * index + 4]
            drive, slope = self.delayed(parameters, index)
            between = self.quick_stage(parameters, index, drive)
            own[GAIN] = self.slow_stage(parameters, index, between)
            own[DELAY] = gain * self.through_lags(parameters, index, slope)
            if not self.integrating:
                own[SLOW_LAG] = gain * _against_lag(rows, between, own[GAIN], slow)
            if self.two_stage[index]:
                own[QUICK_LAG] = gain * self.slow_stage(parameters, index, _against_lag(rows, drive, between, quick))
            if self.transit is not None:
                for side, change in enumerate(self.transit):
                    columns[side - 2] += gain * self.through_lags(parameters, index, slope * change)
        return columns

    def at(self, parameters: Floats, near: Noise | None = None) -> "Solution":
        """The solution with just these parameters. `near` is a noise that is about right."""
        parameters = np.clip(parameters, *self.bounds)
        missed = self.rows.outlet - self.run(parameters)
        shapes = self.start_shapes(parameters) if self.unknown_start.any() else np.zeros((0, len(missed)))
        transformed = self.spectrum.transform(np.vstack([missed, shapes]))
        noise = near or self.spectrum.fit(transformed[0] ** 2)
        weights = self.spectrum.weights(noise.variance)
        starts = Starts(self.spectrum.first_row, transformed[1:], self.bends, weights)
        left = starts.removed(transformed[:1])[0] / weights
        return Solution(self, parameters, self.spectrum.fit(left**2, noise), transformed)

    def solve(self, start: Floats, near: Noise | None = None, tolerance: float = 0.05) -> "Solution":
        """Descend until twice the log-likelihood gains less than `tolerance` a step."""
        best = latest = self.at(start, near)
        free = self.free

        def cost(values: Floats) -> float:
            nonlocal latest
            parameters = best.parameters.copy()
            parameters[free] = values
            latest = self.at(parameters, best.noise)
            return latest.cost

        low, high = self.bounds
        steps = descend(cost, lambda _: best.normal_equations(), best.parameters[free], (low[free], high[free]))
        for _ in islice(steps, MOST_STEPS):
            before, best = best, latest
            if before.cost - best.cost < tolerance:
                break
        return best


@dataclass(frozen=True, eq=False)
class Solution:
    problem: PathProblem
    parameters: Floats
    noise: Noise
    transformed: Floats  # what the run misses, and then the start shapes

    @property
    def cost(self) -> float:
        return self.noise.cost

    @property
    def paths(self) -> Floats:
        return paths_of(self.parameters)

    @cached_property
    def starts(self) -> Starts:
        return self.starts_under(self.noise)

    def starts_under(self, noise: Noise) -> Starts:
        spectrum = self.problem.spectrum
        return Starts(spectrum.first_row, self.transformed[1:], self.problem.bends, spectrum.weights(noise.variance))

    def columns(self) -> Floats:
        """The transformed derivatives, and then what the run misses."""
        problem = self.problem
        derivatives = problem.derivatives(self.parameters)
        if problem.unknown_start.any():
            # A start that fades shows the valve's path as well as a step does.
            shapes, amounts = self.start_effect()
            for index in np.flatnonzero(problem.free[:4])[1:]:
                nudged = self.parameters.copy()
                nudged[index] += (nudge := 1e-6 * (1 + nudged[index]))
                derivatives[index] += ((problem.start_shapes(nudged) - shapes) * amounts).sum(axis=0) / nudge
        return np.vstack([problem.spectrum.transform(derivatives[problem.free]), self.transformed[:1]])

    def normal_equations(self) -> tuple[Floats, Floats]:
        whitened = self.starts.removed(self.columns())
        return self.curvatures(whitened, self.noise, 1.0)[0], -whitened[:-1] @ whitened[-1]

    def curvatures(self, whitened: Floats, noise: Noise, reach: float) -> tuple[Floats, Floats]:
        """Of the log-likelihood, with the noise free to follow and with it held.

        A lag or delay that the data hardly show is taken to lie within `reach` times its size.
        """
        size = 1 + np.abs(self.parameters)
        paths_of(size)[:, GAIN] = np.inf
        paths_of(size)[:, DELAY] = 1 + self.paths[:, DELAY] + self.paths[:, QUICK_LAG]
        products = whitened[:-1] @ whitened[:-1].T
        products += np.diag(1e-9 * products.diagonal() + (reach * size[self.problem.free]) ** -2.0 + 1e-100)
        lost, vectors = eigh(self.problem.spectrum.confounding(noise, whitened[:-1], whitened[-1]), products)
        directions = products @ vectors
        return directions * np.maximum(1 - lost, 0.02) @ directions.T, products

    def errors(self) -> Floats:
        """The parameters' standard errors, as far as this structure and this noise hold."""
        errors = np.zeros(len(self.parameters))
        errors[self.problem.free] = np.sqrt(np.abs(np.linalg.inv(self.normal_equations()[0]).diagonal()))
        return errors

    def start_effect(self) -> tuple[Floats, Floats]:
        """The start shapes, and how much of each the stretch of each row holds."""
        problem = self.problem
        if not problem.unknown_start.any():
            return np.zeros((2, len(problem.rows))), np.zeros((2, len(problem.rows)))
        return problem.start_shapes(self.parameters), self.starts.amounts(self.transformed[0], problem.rows.first)

    def changed(self, parameters: Floats | None = None, **structure: object) -> "Solution":
        """The best solution from here, or from `parameters`, with some of the problem's fields replaced."""
        problem = replace(self.problem, **structure)  # type: ignore[arg-type]
        near = self.noise if problem.spectrum is self.problem.spectrum else None
        return problem.solve(self.parameters if parameters is None else parameters, near)


def _fading(lag: float, age: Ints) -> Floats:
    return np.asarray(np.exp(np.maximum(age * np.log(pole_of(lag)), -50)))


def _against_lag(rows: Rows, drive: Floats, response: Floats, lag: float) -> Floats:
    """The derivative of a lag's response against its length."""
    return rows.lagged(response - drive, pole_of(lag)) / lag
