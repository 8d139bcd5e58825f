"""Networks, `replay` and `preset` on second-order and integrating paths."""

from dataclasses import replace

import numpy as np
import pytest

import drumloop
from drumloop.identification.dataset import Dataset
from drumloop.identification.rows import Stretch
from drumloop.live.candidates import rebiased
from drumloop.live.lookahead import Lookahead
from drumloop.models.path import ProcessPath
from drumloop.models.predictor import BrandModel, Predictor
from drumloop.runs.commissioning import commissioned
from drumloop.simulation.plant import load_plant
from drumloop.training.elman import train_network
from drumloop.training.forms import Form, unexplained
from drumloop.training.step_check import step_response_fault

DITHER = {"kind": "swings", "signal": "dither", "every": 30.0, "size": 3.0, "binary": True}


@pytest.fixture(scope="module")
def tank():
    return commissioned(load_plant("integrating"), with_network=False)


def log_of(plant, *events):
    scenario = {"duration": 4000.0, "wander": True, "events": [DITHER, *events]}
    return drumloop.simulate(scenario, "pid", plant, seed=5).to_frame().drop("status", "outlet_moist_true")


@pytest.mark.parametrize("optimizer", ["levenberg-marquardt", "adam"])
@pytest.mark.parametrize("path", [ProcessPath(0.5, 12.0, 6.0, 8.0), ProcessPath(0.02, 5.0, 6.0, integrating=True)])
def test_a_network_learns_a_curved_valve_through_both_stages(path, optimizer):
    valve = np.repeat(np.append(0.0, np.random.default_rng(0).uniform(-10, 10, 60)), 20)
    outlet = path.response(0.6 * valve + 0.01 * valve**2, 1.0)
    rows = Dataset(("valve",), [Stretch(valve[None], outlet)], 1.0).rows("A", 1)
    model = BrandModel(0.0, (0.0,), (replace(path, gain=0.8 * path.gain),))
    linear = Predictor(("valve",), 1.0, 1.0, {"A": model})
    form = replace(Form(layers=(4,), whitened=False, weight_decay=1.0).trained_by(optimizer), iterations=100)
    training = train_network(rows, None, model, rows.free_run(linear), form)
    trained = replace(linear, brands={"A": replace(model, network=training.network)})
    before, after = (rows.rms(unexplained(rows, rows.free_run(one), model)) for one in (linear, trained))
    assert after < 0.4 * before and step_response_fault(trained, rows) is None
    assert after**2 == pytest.approx(training.losses[-1][0], rel=0.05)  # it runs as it was trained


@pytest.mark.parametrize("plant", ["second-order", "integrating"])
def test_a_right_predictor_passes_its_replay_and_beats_the_last_value(plant):
    replay = drumloop.replay(commissioned(load_plant(plant), with_network=False), log_of(plant), band=0.5)
    assert replay.passed and replay.mae < 0.6 * replay.last_value.mae


def test_a_leak_shows_as_drift_and_a_new_bias_mends_it(tank):
    log = log_of("integrating", {"kind": "step", "signal": "load", "size": -0.04})  # 10% of the valve
    replay = drumloop.replay(tank, log, band=0.5)
    assert abs(replay.bias) < 0.01 and replay.free_run_mae == pytest.approx(0.04 * 15, rel=0.2)
    mended, _ = rebiased(tank, replay)
    assert mended.first.nominal[0] == pytest.approx(55, abs=1)
    assert drumloop.replay(mended, log, band=0.5).free_run_mae < 0.2 * replay.free_run_mae


def test_a_level_is_foreseen_sample_by_sample_on_a_steady_ramp(tank):
    lookahead = Lookahead(tank, 1)
    for second in range(300):
        lookahead.step(np.array([50 + 0.03 * second, 45.0, 18.0]), 0)
    assert lookahead.error == pytest.approx(0, abs=1e-6)


def test_the_preset_of_a_tank_balances_its_outflow(tank):
    found = drumloop.preset(tank, 60.0, {"outflow": 22.0}, input_range=(0, 100))
    assert (found.valve, found.predicted) == pytest.approx((45 + 4 * 0.01 / 0.004, 60), abs=0.02) and found.passed
    assert not drumloop.preset(tank, 60.0, {"outflow": 50.0}, input_range=(0, 100)).passed
