import numpy as np
import pytest

from drumloop.simulation.conditions import Conditions
from drumloop.simulation.plant import load_plant
from drumloop.simulation.scenario import load_scenario


@pytest.fixture(scope="session")
def open_loop():
    """The true outlet of a plant whose valve is set by hand."""

    def open_loop(plant, *events, duration=1201.0, **settings):
        plant = load_plant(plant)
        scenario = load_scenario({"duration": duration, "events": events, **settings}).fitted_to(plant)
        conditions, outlet = Conditions(plant, scenario, 0), []
        process = conditions.process()
        for k, valve in enumerate(conditions.signals.manual):
            outlet.append(process.true_outlet(k))
            process.advance(k, valve)
        return np.array(outlet)

    return open_loop
