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
CALM_ALLOWANCE = 1.05  # times the least load IAE without noise
NOISE_ALLOWANCE = 1.25  # times the least IAE with it. Beyond that, the noise is driving the valve into its limits.
TRIALS_PER_KNOB = 40


class Trials:
    """Each scenario on a few seeds, drawn once."""

    def __init__(self, plant: Plant, scenarios: Sequence[Scenario], first_seed: int, seeds: int | None = None) -> None:
        self.scenarios = scenarios
        self._conditions = []
        for one in scenarios:
            count = seeds or min(max(SAMPLES_PER_SCENARIO // one.samples(plant), FEWEST_SEEDS), MOST_SEEDS)
            self._conditions.append([Conditions(plant, one, one.seed + first_seed + index) for index in range(count)])
        self._floors = 1e-6 * np.array([plant.band * plant.sample_time, plant.recipe.span])

    def drop_repeats(self, controller: Controller) -> None:
        """Where nothing is random, one seed tells all."""
        for drawn in self._conditions:
            if len({score(run(conditions, controller)) for conditions in drawn}) == 1:
                del drawn[1:]

    def means(self, controller: Controller) -> tuple[Floats, Floats]:
        """Each scenario's IAE, and its travel."""
        iae, travel = np.transpose([one.mean(axis=0) for one in self._scores(controller)])
        return iae, travel

    def highest_travel(self, controller: Controller) -> float:
        """What the mean of as many other seeds will hardly pass, in any scenario."""
        travels = [one[:, 1] for one in self._scores(controller)]
        return max(float(one.mean() + 2.5 * one.std() * math.sqrt(2 / len(one))) for one in travels)

    def cost(self, controller: Controller, most_travel: float | None) -> float:
        """In logarithms, so that a gain of 1% counts the same in every scenario."""
        iae, travel = self.means(controller)
        overrun = max(math.log(travel.max() / most_travel), 0.0) if most_travel else 0.0
        return float(np.mean(np.log(iae) + TRAVEL_PRICE * np.log(travel))) + OVERRUN_PRICE * overrun

    def _scores(self, controller: Controller) -> list[Floats]:
        scores = ([score(run(conditions, controller)) for conditions in drawn] for drawn in self._conditions)
        return [np.array([(one.iae, one.travel) for one in seeds]) + self._floors for seeds in scores]


class Found(NamedTuple):
    point: Point
    values: Values
    cost: float
    noise_price: float = 1.0  # its load IAE over the least, where the probe's noise forbade a quicker loop


@dataclass(frozen=True)
class Search:
    knobs: Knobs
    trials: Trials
    most_travel: float | None
    on_trial: Callable[[], None] = lambda: None
    most_load_iae: float | None = None  # without noise

    def best(self, starts: Sequence[Point], effort: float = 1.0) -> Found:
        """The first start sets how slow a loop may be."""
        least_gain = self._slowest() * self._integral_gain(self.knobs.build(self.knobs.values(starts[0])))

        def cost(controller: Controller) -> float:
            too_slow = math.log(max(least_gain / self._integral_gain(controller), 1.0))
            breach = too_slow + 10 * self.knobs.shortfall(controller)
            total = self.trials.cost(controller, self.most_travel) + 10 * OVERRUN_PRICE * breach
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
        most, calm = CALM_ALLOWANCE * math.exp(quickest.cost), self.best([*starts, quickest.point])
        if load_iae(self.knobs.build(calm.values)) <= most:
            return calm
        quick = replace(self, most_load_iae=most).best([starts[0], quickest.point])
        quick_iae, calm_iae = (self.trials.means(self.knobs.build(one.values))[0] for one in (quick, calm))
        if (quick_iae <= NOISE_ALLOWANCE * calm_iae).all():
            return quick
        return calm._replace(noise_price=load_iae(self.knobs.build(calm.values)) / math.exp(quickest.cost))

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
            if gained < (0.003 if self.most_travel else 0.02):
                break
        point = dict(zip(names, here.tolist(), strict=True))
        return Found(point, self.knobs.values(point), least)

    def _slowest(self) -> float:
        """With a second stage the integral gain goes as the square of the speed, and noise may call for far less."""
        if self.knobs.plant.first.path.model == "first-order":
            return SLOWEST
        return SLOWEST**2 if self.most_travel else 0.0

    def _integral_gain(self, controller: Controller) -> float:
        """The feedback's gain at the lowest frequency, which is in proportion to its integral gain."""
        return float(abs(controller.feedback[list(self.knobs.plant.brands).index(self.knobs.own_brand)][0]))
