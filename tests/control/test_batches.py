"""What a controller carries from one batch to the next."""

import numpy as np
import pytest

import drumloop
from drumloop.control.build import load_controller
from drumloop.live.advice import Adviser
from drumloop.runs.commissioning import build_controllers
from drumloop.simulation.plant import load_plant

CYCLE, GAP = 2400, 600
CONTROLLERS = ["pid-ff", "linear-mpc"]


def batches(count, *, head=0.0, brands="A", more=()):
    events = list(more)
    for number in range(count):
        at = float(CYCLE * number)
        events.append({"kind": "stop", "at": at, "lasts": float(GAP)})
        events.append({"kind": "brand", "at": at + 200, "to": brands[number % len(brands)]})
        events.append({"kind": "step", "signal": "load", "at": at + 200, "lasts": 400.0, "size": head, "lag": 45.0})
    return {"duration": float(CYCLE * count), "events": events}


def head_errors(scenario, controller):
    """The mean error of each batch's first two minutes of leaf."""
    run = drumloop.simulate(scenario, controller, "ratio-drum")
    return (run["outlet_moist_true"] - run["setpoint"]).reshape(-1, CYCLE)[:, GAP + 65 : GAP + 185].mean(axis=1)


@pytest.mark.parametrize("head", [-1.0, 1.0])
@pytest.mark.parametrize("kind", CONTROLLERS)
def test_heads_that_miss_alike_are_learnt(kind, head):
    scenario = batches(6, head=head)
    trimmed, plain = (head_errors(scenario, {"kind": kind, "head_trim": on}) for on in (True, False))
    assert trimmed[0] == plain[0] and plain / head == pytest.approx([0.6] * 6, abs=0.15)
    assert abs(trimmed[-1]) < 0.25 * abs(plain[-1])


@pytest.mark.parametrize("kind", CONTROLLERS)
def test_good_heads_stay_good(kind):
    assert np.abs(head_errors(batches(6), kind)).max() < 0.15


def test_a_head_in_manual_teaches_nothing():
    by_hand = [{"kind": "manual", "at": float(CYCLE * number), "lasts": GAP + 240.0} for number in range(3)]
    errors = head_errors(batches(4, head=-1.0, more=by_hand), "pid-ff")
    assert errors[3] == pytest.approx(errors[0], abs=0.1)


def test_advice_that_nobody_takes_learns_no_trim():
    run = drumloop.simulate(batches(3, head=-1.0), "pid", "ratio-drum")
    adviser = Adviser(*build_controllers(load_plant("ratio-drum"), [load_controller("pid-ff")]))
    for row in run.to_frame().iter_rows(named=True):
        adviser.advise(row["setpoint"], row)
    assert adviser.controller.regulator.head.state["size"] == 0


@pytest.mark.parametrize("controller", ["pid", "smith", "pid-ff"])
def test_a_brand_starts_from_what_its_last_batch_ended_on(controller):
    """Brand A is 0.7 points wetter than its recipe says, which takes 1.0 off its preset of 6.5."""
    wet = [{"kind": "step", "signal": "load", "at": at, "lasts": float(CYCLE), "size": 0.7} for at in (0.0, 4800.0)]
    valve = drumloop.simulate(batches(3, brands="AB", more=wet), controller, "ratio-drum")["valve"]
    assert valve[CYCLE + GAP - 1] == pytest.approx(7.8, abs=0.2)
    remembered = 1 - np.exp(-1600 / (20 * 121))  # its time in production, over 20 response times
    assert valve[2 * CYCLE + GAP - 1] == pytest.approx(6.5 - remembered, abs=0.15)


@pytest.mark.parametrize("controller", CONTROLLERS)
def test_a_ratios_small_flow_path_is_not_stretched_to_thin_leaf(controller):
    thin = {"duration": 200.0, "events": [{"kind": "step", "signal": "inlet_flow", "at": 100.0, "share": -0.6}]}
    valve = drumloop.simulate(thin, controller, "ratio-drum")["valve"]
    assert valve[120:150].mean() - valve[50:100].mean() == pytest.approx(-0.1 * 4200 * 0.0003 / 0.7, abs=0.15)


@pytest.mark.parametrize("controller", CONTROLLERS)
def test_the_first_inlet_readings_are_used_at_once(controller):
    wet = {"kind": "step", "signal": "inlet_moist", "at": 200.0, "size": 1.5}
    run = drumloop.simulate(batches(1, more=[wet]), controller, "ratio-drum")
    assert run["valve"][GAP + 30 : GAP + 60].mean() == pytest.approx(6.5 - 1.5 * 0.92 / 0.7, abs=0.4)


def test_the_trim_cuts_the_off_spec_leaf_of_the_bundled_batches():
    controllers = ["pid-ff", {"kind": "pid-ff", "name": "plain", "head_trim": False}]
    [outcome] = drumloop.compare("batches", "ratio-drum", controllers, seeds=3, runs=0).outcomes
    assert outcome.quality("pid-ff").off_spec_mass < 0.7 * outcome.quality("plain").off_spec_mass
