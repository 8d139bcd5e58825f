"""Controllers on second-order and integrating plants."""

import math
from collections import deque

import control
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drumloop
from drumloop.control.build import load_controller
from drumloop.control.design import SampledPath
from drumloop.control.gains import Gains
from drumloop.control.two_stage_pid import design_two_stage_pid
from drumloop.errors import UnsuitedController
from drumloop.models.evidence import Evidence, Intervals
from drumloop.models.path import ProcessPath
from drumloop.models.predictor_file import save_predictor
from drumloop.runs import commissioning
from drumloop.runs.commissioning import build_controllers, commissioned
from drumloop.simulation.plant import load_plant

ON_INTEGRATORS = ["pid", "pid-ff", "simple-pid"]
OTHERS = ["smith", "elman-ff", "linear-mpc", "elman-mpc"]
PAIRS = [("integrating", one) for one in ON_INTEGRATORS] + [("second-order", one) for one in ON_INTEGRATORS + OTHERS]


class Line:
    """The bundled example's numbers, stepped by Euler's rule ten times a second."""

    def __init__(self, plant, controller):
        self.stepper, self.random = drumloop.Stepper(controller, plant), np.random.default_rng(0)
        self.is_tank = plant == "integrating"
        self.setpoint, self.signal = (50.0, {"outflow": 18.0}) if self.is_tank else (70.0, {"inlet_temp": 40.0})
        self.pipe, self.valve = deque([45.0] * (8 if self.is_tank else 12)), 45.0
        self.outlet, self.inner, self.load = self.setpoint, 0.0, 0.0

    def step(self, forced=None, **bad):
        readings = {name: self.random.normal(value, 0.03) for name, value in self.signal.items()}
        readings |= {"valve": self.valve, "outlet_moist": round(self.random.normal(self.outlet, 0.01), 2)}
        move = self.stepper.step(self.setpoint, readings | bad)
        self.valve = move.valve if forced is None else forced
        self.pipe.append(self.valve)
        arriving = self.pipe.popleft() - 45 + self.load
        for _ in range(10):
            self.inner += 0.1 * (arriving - self.inner) / (6 if self.is_tank else 25)
            self.outlet += 0.1 * (0.004 * self.inner if self.is_tank else (70 + 0.6 * self.inner - self.outlet) / 90)
        return move.status, self.outlet - self.setpoint

    def run(self, seconds, **options):
        statuses, errors = zip(*(self.step(**options) for _ in range(seconds)), strict=True)
        return set(statuses), np.array(errors)


@pytest.mark.parametrize(("plant", "controller"), PAIRS)
def test_a_stepper_meets_a_load_and_a_setpoint_without_offset_or_alarm(plant, controller):
    line = Line(plant, controller)
    line.run(50)
    line.load = 8.0
    loaded, errors = line.run(600)
    assert np.abs(errors).max() < 2 and abs(errors[-50:].mean()) < 0.02
    line.setpoint += 1
    moved, errors = line.run(600)
    assert abs(errors[-50:].mean()) < 0.02 and loaded | moved == {"ok"}


@pytest.mark.parametrize("controller", ["pid", "pid-ff"])
def test_a_level_under_load_is_held_while_its_probe_is_lost(controller):
    line = Line("integrating", controller)
    line.load = -20.0
    line.run(600)
    statuses, errors = line.run(100, outlet_moist=math.nan)
    assert statuses == {"missing"} and np.abs(errors).max() < 0.2  # unopposed, the load would take 8


def test_a_level_that_stands_still_under_load_is_not_a_frozen_probe():
    quiet = {"based_on": "integrating", "outlet": {"noise": 0.0, "resolution": 0.05}}
    assert drumloop.simulate({"based_on": "load-step", "duration": 5000.0}, "pid", quiet).scores.alarms == 0


@pytest.mark.parametrize("controller", ["smith", "linear-mpc"])
def test_a_second_order_model_learns_of_an_interlock(controller):
    line = Line("second-order", controller)
    line.run(100)
    statuses, errors = line.run(120, forced=20.0)
    observer = line.stepper.controller.regulator.observer
    assert "not-following" in statuses and errors[-1] < -8
    assert observer.model.outlet[0] == pytest.approx(line.outlet, abs=0.3)
    assert abs(line.run(900)[1][-1]) < 0.05


@pytest.mark.parametrize("controller", OTHERS)
def test_an_unsuited_controller_is_refused_in_one_line(controller):
    with pytest.raises(UnsuitedController, match=f"^controller {controller} .* integrates. Use pid or pid-ff.$"):
        drumloop.simulate("load-step", controller, "integrating")


@pytest.mark.parametrize(("plant", "share"), [("second-order", 0.2), ("integrating", 0.5)])
def test_feedforward_beats_feedback_alone(plant, share):
    alone, helped = (drumloop.simulate("production-hour", one, plant).scores.std for one in ("pid", "pid-ff"))
    assert helped < share * alone


def test_feedforward_takes_a_level_to_a_new_setpoint_without_overshoot():
    outlet = drumloop.simulate("setpoint-step", "pid-ff", "integrating")["outlet_moist_true"]
    assert outlet.max() < 51.03 and outlet[-1] == pytest.approx(51, abs=0.02)


@pytest.mark.parametrize("kind", ["linear-mpc", "elman-mpc"])
def test_casadi_and_its_accelerator_make_the_same_moves(kind):
    events = [{"kind": "step", "signal": name, "at": 20.0, "size": 3.0} for name in ("setpoint", "inlet_temp")]
    compiled, stated = (
        drumloop.simulate({"duration": 200.0, "events": events}, {"kind": kind, "solver": solver}, "second-order")
        for solver in ("gauss-newton", "casadi")
    )
    assert compiled["valve"] == pytest.approx(stated["valve"], abs=1e-2) and compiled["valve"].max() > 99.9


@pytest.mark.parametrize(
    ("plant", "kind"), [("integrating", "pid"), *(("second-order", one) for one in ("pid", "smith", "linear-mpc"))]
)
def test_the_frequency_responses_foretell_the_simulated_loop(plant, kind):
    quiet = load_plant({"based_on": plant, "outlet": {"noise": 0.0, "resolution": 0.0}, "signals": {}})
    settings = load_controller({"kind": kind, "period": 1.0, "guard": {"enabled": False}})
    [built] = build_controllers(quiet, [settings])
    path = built.model.paths[0]
    pulse = {"kind": "step", "signal": "load", "at": 20.0, "lasts": 1.0, "size": path.gain}
    run = drumloop.simulate({"duration": 320.0, "events": [pulse], "mismatch": {"noise": 0.0}}, settings, quiet)
    foretold = np.fft.irfft(path.response / (1 + built.feedback[0] * path.response))[:300]
    assert run["outlet_moist_true"][20:] - quiet.first.setpoint == pytest.approx(foretold, abs=0.02 * foretold.max())


def closed_loop(path, gains):
    """The sensitivity and the response to a load, at a period of 1 s, by python-control alone."""
    last = [1, 0] if path.integrating else [path.second_time_constant, 1]
    plant = control.c2d(control.tf(path.gain, np.convolve([path.time_constant, 1], last)), 1)
    plant = control.ss(plant) * control.ss(control.tf(1, [1, *[0] * int(path.delay)], 1))
    integral, derivative, keep = gains.per_period(1.0)
    law = gains.kp + control.tf([integral, 0], [1, -1], 1) + control.tf([derivative, -derivative], [1, -keep], 1)
    return control.feedback(1, plant * law), control.feedback(plant, law)


def ms_of(sensitivity):
    if np.abs(sensitivity.poles()).max() >= 1:
        return math.inf
    return np.abs(sensitivity(np.exp(1j * np.geomspace(1e-3, np.pi, 300)))).max()


@given(
    st.sampled_from([-3.0, 0.1]),
    st.floats(5, 200),
    st.floats(0.05, 1),
    st.integers(2, 20),
    st.booleans(),
    st.floats(1.3, 2),
)
def test_designed_gains_are_stable_at_their_ms(gain, lag, share, delay, integrating, ms):
    path = ProcessPath(gain, share * lag, delay, 0.0 if integrating else lag, integrating)
    gains = design_two_stage_pid(SampledPath.of(path, 1.0), ms)
    assert ms_of(closed_loop(path, gains)[0]) == pytest.approx(ms, rel=0.03)


@pytest.mark.parametrize("path", [ProcessPath(0.6, 90.0, 12.0, 25.0), ProcessPath(-0.004, 6.0, 8.0, integrating=True)])
def test_no_nearby_pid_within_the_ms_is_much_better(path):
    def iae(load):
        return np.abs(control.step_response(load, np.arange(600.0)).outputs).sum()

    designed = design_two_stage_pid(SampledPath.of(path, 1.0), 1.6)
    least = 0.97 * iae(closed_loop(path, designed)[1])
    for kp, ti, td in designed[:3] * np.exp(np.random.default_rng(0).normal(0, 0.15, (25, 3))):
        sensitivity, load = closed_loop(path, Gains(kp, ti, td, td / 10))
        assert ms_of(sensitivity) > 1.6 or iae(load) > least


@pytest.mark.parametrize("plant", ["second-order", "integrating"])
def test_a_noisy_probe_does_not_thrash_the_valve(plant):
    run = drumloop.simulate({"duration": 3000.0}, "pid", {"based_on": plant, "outlet": {"noise": 0.3}})
    assert run["valve"].std() == pytest.approx(2, rel=0.2)


@pytest.mark.parametrize("plant", ["fopdt", "integrating"])
def test_the_verdict_goes_into_the_predictor_without_learning_it_again(plant, monkeypatch, tmp_path):
    plain = commissioned(load_plant(plant), with_network=False)
    monkeypatch.delattr(commissioning, "_learn")
    said = {"verdict": "weak", "reason": "A short test.", "intervals": {"gain": 0.01}}
    save_predictor(commissioned(load_plant({"based_on": plant, "identified": said}), False), tmp_path / "one.npz")
    brand = drumloop.load_predictor(tmp_path / "one.npz").first
    assert brand.identified == Evidence("weak", "A short test.", Intervals(gain=0.01))
    assert brand.paths == plain.first.paths and plain.first.identified is None
