"""The scenarios that a controller is tuned on."""

import math
from collections.abc import Sequence

from drumloop.config.load import Source, named_apart
from drumloop.control.settings import ControllerSettings
from drumloop.errors import InputError
from drumloop.simulation.plant import Plant
from drumloop.simulation.scenario import Scenario, load_scenario

MOST_SAMPLES = 1_000_000  # in all the scenarios together; each is run some thousand times
LONGEST_PRODUCTION = 20_000  # samples
LEAST_DISTURBANCE = 0.1  # of the band. With less, production is all noise, and the weakest gains would win.


def has_own_disturbances(plant: Plant) -> bool:
    """Whether the plant file says how its load or its signals vary, and they vary enough to matter."""
    effects = [plant.path(plant.first, name).gain * (one.spread or 0.0) for name, one in plant.signals.items()]
    return math.hypot(plant.load.spread or 0.0, *effects) >= LEAST_DISTURBANCE * plant.upset


def scenarios_of(
    plant: Plant, settings: ControllerSettings, chosen: Sequence[Source], by_production: bool
) -> list[Scenario]:
    """Those that were chosen, or else those that suit the controller, fitted to the plant."""
    if chosen:
        fitted = [one.fitted_to(plant) for one in named_apart(map(load_scenario, chosen))]
    else:
        suited = map(load_scenario, _suited(plant, settings, by_production))
        fitted = [_shortened(one.fitted_to(plant), plant) for one in suited if not one.lacks(plant)]
    if (samples := sum(one.samples(plant) for one in fitted)) > MOST_SAMPLES:
        raise InputError(
            f"The scenarios hold {samples:,} samples, and `tune` takes {MOST_SAMPLES:,}. "
            "Shorten them, or lengthen the plant's sample_time."
        )
    return fitted


def _suited(plant: Plant, settings: ControllerSettings, by_production: bool) -> list[str]:
    names = ["load-step", "setpoint-step"] if settings.reads_disturbances else ["load-step"]
    if settings.reads_disturbances and plant.signals:
        return [*names, "production-hour", "flow-swings"]
    return [*names, "production-hour"] if by_production else names


def _shortened(scenario: Scenario, plant: Plant) -> Scenario:
    """On a slow plant with quick samples, production would take most of the search's time."""
    longest = max(LONGEST_PRODUCTION * plant.sample_time, scenario.duration / 4)
    if not scenario.wander or scenario.duration <= longest:
        return scenario
    return scenario.model_copy(update={"duration": longest})
