"""From a controller's present settings to tuned ones, brand by brand."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from drumloop.arrays import Floats
from drumloop.comparison.outcomes import on_other_brands
from drumloop.control.build import build_controller, retuned
from drumloop.control.controller import Controller
from drumloop.progress import progress_of
from drumloop.simulation.plant import Plant
from drumloop.simulation.scenario import BrandChange, Scenario
from drumloop.simulation.settling import settled
from drumloop.tuning.knobs import PER_BRAND, Knobs, Point, Values, with_values
from drumloop.tuning.limits import Limits, Robustness
from drumloop.tuning.search import FIRST_SEED, Found, Search, Trials

TRAVEL_AIM, TRAVEL_SEEDS = 0.985, 25
LIMIT_SHARES = (0.05, 0.1, 0.2, 0.3, 0.5)  # of the valve's span
WORTH_CHANGING = 0.005
MADE_UP_WEIGHT = 0.1  # of a step beside the plant's own disturbances; enough to keep the integral alive
IDLE_DERIVATIVE = 10.0  # a filter this many times td leaves a PI, which is easier to type in
MS_CLEARANCE = 3e-4  # more than a frequency grid can miss of a peak
MOST_STRAIN = {"ms": 1 - MS_CLEARANCE, "intervals": 1 - MS_CLEARANCE, "box": 1.5}  # the box's Ms is only a rough aim


@dataclass(frozen=True)
class Tuner:
    plant: Plant
    present: Controller
    scenarios: Sequence[Scenario]  # fitted to the plant
    limits: Limits
    per_brand: bool
    pi_only: bool
    keeps_quick: bool  # against a load, however noisy the probe
    is_running: bool  # whether the present settings are the user's own, and not a default design
    by_production: bool  # whether the plant's own disturbances decide, and not the made-up steps

    def decides(self, scenario: Scenario) -> bool:
        return scenario.wander or not self.by_production

    @property
    def groups(self) -> list[str | None]:
        """Each brand of a schedule, or else None for the one set that serves them all."""
        return list(self.plant.brands) if self.per_brand else [None]

    def build(self, settings: Any) -> Controller:
        if settings.kind == self.present.resolved["kind"]:
            return retuned(self.present, settings)
        return build_controller(settings, self.plant.recipe, self.present.model.learnt)

    def scenarios_for(self, brand: str | None) -> list[Scenario]:
        """A brand is tuned on every scenario started on it. One that changes brand stays as it is written.

        One set of gains meets the production of every brand.
        """
        if brand is None:
            return [each for one in self.scenarios for each in (one, *on_other_brands(self.plant, one))]
        scenarios = []
        for one in self.scenarios:
            stays = any(isinstance(event, BrandChange) for event in one.events)
            scenarios.append(one if stays else one.model_copy(update={"brand": brand}))
        return scenarios

    def knobs(self, settings: Any, brand: str | None, limits: Limits) -> Knobs:
        robustness = Robustness(self.plant, [brand] if brand else list(self.plant.brands), limits, self.present)
        return Knobs(self.plant, self.present, settings, brand, robustness, self.pi_only)

    def search(self, knobs: Knobs) -> Search:
        design = knobs.build(knobs.values(knobs.starts()[0]))
        scenarios = [settled(one, self.plant, [design]) for one in self.scenarios_for(knobs.brand)]
        trials = Trials(self.plant, scenarios, FIRST_SEED)
        trials.drop_repeats(design)
        weights = np.array([MADE_UP_WEIGHT if self.is_running and not self.decides(one) else 1.0 for one in scenarios])
        # The brands share their scenario's weight.
        names = [one.name for one in scenarios]
        weights /= [names.count(name) for name in names]
        return Search(knobs, trials, weights, self._travel_aim(trials) if self.limits.has_travel else None)

    def _travel_aim(self, trials: Trials) -> Floats:
        return TRAVEL_AIM * self.limits.most_travel(trials.means(self.present)[1])

    @cached_property
    def tuned(self) -> tuple[Any, list[Found]]:
        """The settings, and what was found for each group."""
        model = self.present.model
        settings = model.settings.model_copy(update={"period": model.period, "ms": self.limits.ms})
        if not self.per_brand and hasattr(settings, "brands"):
            settings = settings.model_copy(update={"brands": {}})
        searches, finds, shift = [], [], Point()
        with progress_of("Tuning", len(self.groups)) as advance:
            for brand in self.groups:
                search = replace(self.search(self.knobs(settings, brand, self.limits)), on_trial=lambda: advance(0))
                starts = search.knobs.starts()
                if shift:  # what the search added to the default design for one brand is a good guess for the next
                    starts.append({name: one + shift[name] for name, one in starts[0].items()})
                found = self._within_travel(search, starts)
                shift = {name: found.point[name] - one for name, one in starts[0].items()}
                settings = with_values(settings, _rounded(search.knobs, found.values), brand)
                searches.append(search)
                finds.append(found)
                advance(1)
        return _first_brand_on_top(self._with_best_limit(settings, searches), self.groups[0]), finds

    def _within_travel(self, search: Search, starts: list[Point]) -> Found:
        """A few seeds misjudge the travel by some per cent, so the aim is corrected on more of them."""
        if search.most_travel is None:
            return search.best_near_quickest(starts) if self.keeps_quick else search.best(starts)
        found = search.best(starts)
        # A PI meets a limit on travel with ease, and a search that starts there stays there.
        with_derivative = [one for one in starts if one.get("td") == starts[0].get("td")]
        if len(with_derivative) < len(starts):
            found = min(found, search.best(with_derivative), key=lambda one: one.cost)
        wider = Trials(self.plant, search.trials.scenarios, FIRST_SEED, TRAVEL_SEEDS)
        wider_aim, aimed = self._travel_aim(wider), 1.0
        for _ in range(3):
            controller = search.knobs.build(found.values)
            # Each is a share of the aim, in the scenario that comes nearest to it.
            travel = (wider.highest_travel(controller) / wider_aim).max()
            seen = (search.trials.means(controller)[1] / search.most_travel).max()
            is_loose, is_hopeless = seen < 0.97 * aimed and travel <= 1, seen > 1.1 * aimed
            if 0.98 <= travel <= 1.01 or is_loose or is_hopeless:
                break
            aimed = seen / travel
            found = replace(search, most_travel=aimed * search.most_travel).best([starts[0], found.point])
        return found

    def _with_best_limit(self, settings: Any, searches: Sequence[Search]) -> Any:
        """The error is flat in a limit that is never reached, so only a clear gain moves it."""
        if not hasattr(settings, "limit"):
            return settings
        present, span = self.present.resolved["limit"], self.plant.recipe.span
        # The limit is there for safety, so it is never raised.
        others = [share * span for share in LIMIT_SHARES if share * span < present]
        options = [with_values(settings, {"limit": limit}) for limit in (present, *others)]
        built = map(self.build, options)
        costs = np.array([np.mean([one.cost(each) for one in searches]) for each in built])
        costs[0] -= WORTH_CHANGING
        return options[int(costs.argmin())]


def _rounded(knobs: Knobs, values: Mapping[str, float]) -> Values:
    """Four digits each, and weakened until the rounded values keep the limits."""
    rounded = {name: float(f"{value:.4g}") for name, value in values.items()}
    if rounded.get("td"):
        rounded["derivative_filter"] = max(rounded["derivative_filter"], knobs.present.model.period / 2)
    options = [rounded]
    if rounded.get("derivative_filter", 0.0) > IDLE_DERIVATIVE * rounded.get("td", math.inf):
        options.insert(0, rounded | {"td": 0.0, "derivative_filter": 0.0})
    for option, step in itertools.product(options, range(20)):
        rounded = option | {knobs.strength: float(f"{values[knobs.strength] / (1 + 5e-4 * step**2):.4g}")}
        controller = knobs.build(rounded)
        if all(knobs.robustness.strain(controller, limit) <= most for limit, most in MOST_STRAIN.items()):
            break
    return rounded


def _first_brand_on_top(settings: Any, first: str | None) -> Any:
    """The file's own gains are the first brand's, and the other brands have a table each."""
    if first is None:
        return settings
    own = {name: value for name, value in settings.brands[first] if name in PER_BRAND}
    others = {brand: gains for brand, gains in settings.brands.items() if brand != first}
    return settings.model_copy(update={**own, "brands": others})
