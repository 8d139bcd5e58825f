import json
import os
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import settings

import drumloop
from drumloop.control.build import build_controller, load_controller
from drumloop.models.path import ProcessPath
from drumloop.models.predictor import BrandModel, Predictor
from drumloop.simulation.plant import load_plant

# Test workers share the cores, so each keeps to one thread.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""
    from drumloop.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def drum():
    from drumloop.simulation.plant import load_plant

    return load_plant("drum")


@pytest.fixture(scope="session")
def drum_predictor(drum):
    from drumloop.runs.commissioning import commissioned

    return commissioned(drum, with_network=True)


SIMC = {"kind": "pid", "kp": 2.3, "ti": 20.0}


@pytest.fixture(scope="session")
def logged():
    """A simulated closed-loop log of the drum, as a frame."""

    def logged(hours=4.0, dither=3.0, controller=SIMC, seed=1, events=()):
        swings = {"kind": "swings", "signal": "inlet_flow", "at": 300.0, "every": 300.0, "share": 0.2, "lag": 15.0}
        dithering = {"kind": "swings", "signal": "dither", "every": 30.0, "size": dither, "binary": True}
        scenario = {"duration": 3600 * hours, "wander": True, "events": [swings, dithering, *events]}
        return drumloop.simulate(scenario, controller, seed=seed).to_frame().drop("status", "outlet_moist_true")

    return logged


@pytest.fixture(scope="session")
def drum_log(logged):
    return logged()


@pytest.fixture(scope="session")
def trained(drum_log):
    return drumloop.train(drum_log, units=8)


@pytest.fixture(scope="session")
def stepped():
    """An open-loop step test of a known path, as a dict of columns."""

    def stepped(gain=0.1, lag=20.0, delay=35.0, noise=0.03, dt=1.0):
        valve = np.repeat([50.0, 56, 44, 53, 47, 58, 50], 150)
        outlet = 19 + ProcessPath(gain, lag, delay).response(valve - 50, dt)
        outlet += np.random.default_rng(0).normal(0, noise, len(valve))
        return {"time": dt * np.arange(len(valve)), "valve": valve, "outlet_moist": outlet}

    return stepped


@pytest.fixture
def exact():
    """A FOPDT plant, and a controller whose model is exactly right."""

    def build(controller, gain=0.1, time_constant=60.0, delay=30.0, period=5.0, **more):
        path = {"gain": gain, "time_constant": time_constant, "delay": delay}
        plant = load_plant({"kind": "fopdt", "sample_time": 1.0, **path, **more})
        predictor = Predictor(("valve",), period, 1.0, {"A": BrandModel(0.0, (50.0,), (ProcessPath(**path),))})
        return plant, build_controller(load_controller(controller), plant.recipe, predictor)

    return build
