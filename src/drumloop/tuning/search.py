"""The search for one set of values: Nelder-Mead on simulated runs that all meet the same noise."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from drumloop.arrays import Floats
from drumloop.control.controller import Controller
from drumloop.simulation.conditions import Conditions
from drumloop.simulation.loop import run
from drumloop.simulation.metrics import score
from drumloop.simulation.plant import Plant
from drumloop.simulation.scenario import Scenario
from drumloop.tuning.knobs import ONE_SIDED, Knobs, Point, Values

FIRST_SEED = 1_000_000  # after a scenario's own, and beyond any that `compare` uses
SAMPLES_PER_SCENARIO, FEWEST_SEEDS, MOST_SEEDS = 6_000, 3, 8
TRAVEL_PRICE = 0.03  # twice the travel has to buy 2% of the error
OVERRUN_PRICE = 5.0
SLOWEST = 0.15  # of the default design's integral gain. A loop below that would meet any limit by doing nothing.
QUICK_ALLOWANCES = (1.05, 1.15)  # times the least load IAE without noise; the second is for a noisy probe
NOISE_ALLOWANCE = 1.25  # times the least IAE with it. Beyond that, the noise is driving the valve into its limits.
TRIALS_PER_KNOB = 40


class Trials:
    """Each scenario on a few seeds, drawn once. One that comes on several brands shares its seeds out among them."""

    def __init__(self, plant: Plant, scenarios: Sequence[Scenario], first_seed: int, seeds: int | None = None) -> None:
        self.scenarios = scenarios
        self._conditions = []
        names = [one.name for one in scenarios]
        for place, one in enumerate(scenarios):
            usual = min(max(SAMPLES_PER_SCENARIO // one.samples(plant), FEWEST_SEEDS), MOST_SEEDS)
            count = seeds or math.ceil(usual / names.count(one.name))
            first = one.seed + first_seed + count * names[:place].count(one.name)
            self._conditions.append([Conditions(plant, one, first + index) for index in range(count)])
        self._floors = 1e-6 * np.array([plant.band * plant.sample_time, plant.recipe.span, plant.band])

    def drop_repeats(self, controller: Controller) -> None:
        """Where nothing is random, one seed tells all."""
        for drawn in self._conditions:
            if len({score(run(conditions, controller)) for conditions in drawn}) == 1:
                del drawn[1:]

    def means(self, controller: Controller) -> tuple[Floats, Floats]:
        """Each scenario's IAE, and its travel."""
        iae, travel, _ = np.transpose([one.mean(axis=0) for one in self._scores(controller)])
        return iae, travel

    def peaks(self, controller: Controller) -> Floats:
        """Each scenario's largest error."""
        return np.array([one[:, 2].mean() for one in self._scores(controller)])

    def highest_travel(self, controller: Controller) -> Floats:
        """In each scenario, what the mean of as many other seeds will hardly pass."""
        travels = [one[:, 1] for one in self._scores(controller)]
        return np.array([one.mean() + 2.5 * one.std() * math.sqrt(2 / len(one)) for one in travels])

    def _scores(self, controller: Controller) -> list[Floats]:
        scores = ([score(run(conditions, controller)) for conditions in drawn] for drawn in self._conditions)
        return [np.array([(one.iae, one.travel, one.peak) for one in seeds]) + self._floors for seeds in scores]


class Found(NamedTuple):
    point: Point
    values: Values
    cost: float
    noise_price: float = 1.0  # its load IAE over the least, where the probe's noise forbade a quicker loop
    calm_travel: float | None = None  # that of settings with a clearly lower IAE in the noise, but a higher peak


@dataclass(frozen=True)
class Search:
    knobs: Knobs
    trials: Trials
    weights: Floats  # this and the next are per scenario
    most_travel: Floats | None
    on_trial: Callable[[], None] = lambda: None
    most_load_iae: float | None = None  # without noise

    def cost(self, controller: Controller) -> float:
        """In logarithms, so that a gain of 1% counts the same in every scenario of the same weight."""
        iae, travel = self.trials.means(controller)
        total = float(np.average(np.log(iae) + TRAVEL_PRICE * np.log(travel), weights=self.weights))
        if self.most_travel is not None:
            total += OVERRUN_PRICE * max(math.log((travel / self.most_travel).max()), 0.0)
        return total

    def best(self, starts: Sequence[Point], effort: float = 1.0) -> Found:
        """The first start sets how slow a loop may be, unless the present settings are slower still."""
        least_gain = self._slowest() * self._integral_gain(self.knobs.build(self.knobs.values(starts[0])))
        if self.knobs.robustness.limits.travel_factor:
            least_gain = min(least_gain, self._integral_gain(self.knobs.present))

        def cost(controller: Controller) -> float:
            too_slow = math.log(max(least_gain / self._integral_gain(controller), 1.0))
            breach = too_slow + 10 * self.knobs.shortfall(controller)
            total = self.cost(controller) + 10 * OVERRUN_PRICE * breach
            if self.most_load_iae:
                overrun = math.log(self.knobs.robustness.load_iae(controller) / self.most_load_iae)
                total += OVERRUN_PRICE * max(overrun, 0.0)
            return total

        return self._least(cost, starts, effort)

    def best_near_quickest(self, starts: Sequence[Point]) -> Found:
        """The best of those that remove a load almost as well as any can, unless the probe's noise forbids that.

        A scenario lasts for many lags, and a quick loop is done in a few delays. The rest of the run holds only noise,
        which alone would outweigh the load.
        """
        load_iae = self.knobs.robustness.load_iae
        quickest = self._least(lambda one: math.log(load_iae(one)), starts, 1.0)
        least, calm = math.exp(quickest.cost), self.best([*starts, quickest.point])
        calm_loop = self.knobs.build(calm.values)
        calm_iae, calm_travel = self.trials.means(calm_loop)
        for allowance in QUICK_ALLOWANCES:
            if load_iae(calm_loop) <= allowance * least:
                return calm
            quick = replace(self, most_load_iae=allowance * least).best([starts[0], quickest.point])
            quick_loop = self.knobs.build(quick.values)
            if (self.trials.means(quick_loop)[0] <= NOISE_ALLOWANCE * calm_iae).all():
                return quick
        # The noise may add to the IAE, as long as the outlet keeps farther from the edge of its band.
        if (self.trials.peaks(quick_loop) <= self.trials.peaks(calm_loop)).all():
            return quick._replace(calm_travel=float(calm_travel.max()))
        return calm._replace(noise_price=load_iae(calm_loop) / least)

    def _least(self, cost_of: Callable[[Controller], float], starts: Sequence[Point], effort: float) -> Found:
        names = list(starts[0])

        def cost(coordinates: Floats) -> float:
            self.on_trial()
            return cost_of(self.knobs.build(self.knobs.values(dict(zip(names, coordinates.tolist(), strict=True)))))

        points = np.array([[one[name] for name in names] for one in starts])
        costs = [cost(point) for point in points]
        least, here = min(costs), points[np.argmin(costs)]
        steps = np.diag([0.4 if name in ONE_SIDED else 0.2 for name in names])
        options = {"xatol": 0.03, "fatol": 5e-4, "maxfev": round(effort * TRIALS_PER_KNOB * len(names))}
        # The optimum lies on a ridge, where a simplex can stall. A new one is tried for as long as that pays.
        for _ in range(6 if effort >= 1 else 1):
            simplex = np.vstack([here, here + steps])
            found = minimize(cost, here, method="Nelder-Mead", options=options | {"initial_simplex": simplex})
            gained = least - found.fun
            least, here = found.fun, found.x
            steps = -steps
            if gained < (0.02 if self.most_travel is None else 0.003):
                break
        point = dict(zip(names, here.tolist(), strict=True))
        return Found(point, self.knobs.values(point), least)

    def _slowest(self) -> float:
        """With a second stage the integral gain goes as the square of the speed, and noise may call for far less."""
        if self.knobs.plant.first.path.model == "first-order":
            return SLOWEST
        return 0.0 if self.most_travel is None else SLOWEST**2

    def _integral_gain(self, controller: Controller) -> float:
        """The feedback's gain at the lowest frequency, which is in proportion to its integral gain."""
        return float(abs(controller.feedback[list(self.knobs.plant.brands).index(self.knobs.own_brand)][0]))
