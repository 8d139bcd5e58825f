"""Every controller through every scenario, on the same seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from drumloop.analysis.quality import Batch, BatchRules, Quality
from drumloop.arrays import Floats
from drumloop.control.controller import Controller
from drumloop.errors import InputError
from drumloop.progress import progress_of
from drumloop.runs.excerpt import Excerpt, excerpt
from drumloop.simulation.conditions import Conditions
from drumloop.simulation.loop import run
from drumloop.simulation.metrics import Scores, score
from drumloop.simulation.plant import Plant
from drumloop.simulation.scenario import BrandChange, Fault, Scenario
from drumloop.simulation.settling import settled

FIGURES = (*Scores._fields, *Quality._fields)
_SCORES, _QUALITY = slice(len(Scores._fields)), slice(len(Scores._fields), None)


def half_interval(values: Floats) -> Floats:
    """Half the 95% interval of the mean along the first axis; NaN for a single value."""
    count = len(values)
    if count < 2:
        return np.full(values.shape[1:], np.nan)
    return np.asarray(stdtrit(count - 1, 0.975) * values.std(axis=0, ddof=1) / np.sqrt(count))


@dataclass(frozen=True, eq=False)
class Outcome:
    """One scenario's runs."""

    scenario: Scenario
    brand: str  # that it starts on
    by_seed: Mapping[str, Floats]  # per controller: [seed, figure]
    excerpt: Excerpt  # of the first seed

    def mean(self, controller: str) -> Scores:
        return Scores(*self.by_seed[controller][:, _SCORES].mean(axis=0).tolist())

    def interval(self, controller: str) -> Scores:
        return Scores(*half_interval(self.by_seed[controller][:, _SCORES]).tolist())

    def quality(self, controller: str) -> Quality:
        return Quality(*self.by_seed[controller][:, _QUALITY].mean(axis=0).tolist())

    def seeds(self, controller: str, figure: str) -> Floats:
        return self.by_seed[controller][:, FIGURES.index(figure)]

    def has(self, *kinds: type) -> bool:
        return any(isinstance(event, kinds) for event in self.scenario.events)


def is_production(scenario: Scenario) -> bool:
    """Whether it is everyday running on one brand, with sound probes."""
    return scenario.wander and not any(isinstance(event, BrandChange | Fault) for event in scenario.events)


def on_other_brands(plant: Plant, scenario: Scenario) -> list[Scenario]:
    """Production runs on every brand, unless the scenario names its own. As written, it runs on the first."""
    if scenario.brand or not is_production(scenario):
        return []
    return [scenario.model_copy(update={"brand": brand}) for brand in list(plant.brands)[1:]]


def run_scenarios(
    plant: Plant, scenarios: Sequence[Scenario], controllers: Sequence[Controller], seeds: int, rules: BatchRules
) -> tuple[Outcome, ...]:
    """The scenarios must have been fitted to the plant."""
    outcomes = []
    with progress_of("Simulating", seeds * sum(scenario.duration for scenario in scenarios)) as advance:
        for written in scenarios:
            scenario = settled(written, plant, controllers)
            figures = np.empty((len(controllers), seeds, len(FIGURES)))
            for index in range(seeds):
                conditions = Conditions(plant, scenario, scenario.seed + index)
                _require_leaf(conditions)
                batch = Batch(conditions, rules)
                runs = {controller.name: run(conditions, controller) for controller in controllers}
                figures[:, index] = [(*score(one), *batch.quality(one.trace.outlet)) for one in runs.values()]
                if index == 0:
                    first = excerpt(runs)
                advance(written.duration)
            figures.flags.writeable = False
            brand = scenario.brand or next(iter(plant.brands))
            outcomes.append(Outcome(scenario, brand, dict(zip(runs, figures, strict=True)), first))
    return tuple(outcomes)


def _require_leaf(conditions: Conditions) -> None:
    """With nothing to score, every controller would have no error and meet every limit."""
    scenario = conditions.scenario
    if not conditions.has_leaf[conditions.timeline.index(scenario.score_from) :].any():
        raise InputError(
            f"scenario {scenario.name}: the belt is empty from score_from to the end, so nothing can be scored. "
            "Give the event that stops it a shorter `lasts`."
        )
