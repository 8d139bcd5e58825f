import math

import control
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drumloop
from drumloop.analysis.box import Box
from drumloop.analysis.margins import (
    Loop,
    gains_of,
    is_stable,
    loop_through,
    margins_of,
    ms_in,
    on_plant,
    worst_in,
)
from drumloop.control.build import build_controller, load_controller
from drumloop.control.design import SampledPath
from drumloop.control.gains import Gains
from drumloop.models.path import ProcessPath
from drumloop.models.predictor import BrandModel, Predictor
from drumloop.simulation.conditions import Conditions
from drumloop.simulation.loop import run
from drumloop.simulation.plant import load_plant
from drumloop.simulation.scenario import load_scenario
from drumloop.tuning.rules import by_rules

PI = {"kind": "pid", "kp": 10.0, "ti": 60.0}


def test_the_continuous_loop_has_its_closed_form_margins():
    omega = np.geomspace(1e-4, 1, 800)
    loop = 10 * (1 + 1 / (60j * omega)) * 0.1 * np.exp(-30j * omega) / (60j * omega + 1)
    margins = margins_of(omega, loop)
    assert margins.gain == pytest.approx(3.1416, abs=1e-4)
    assert margins.phase == pytest.approx(61.35, abs=0.005)
    assert margins.delay == pytest.approx(60 * math.pi / 2 - 30, rel=1e-5)
    assert margins.ms == pytest.approx(1.590, abs=1e-3)


def test_one_pid_has_one_ms_in_every_command(tmp_path):
    tuned = tmp_path / "tuned.toml"
    tuning = drumloop.tune("fopdt", "pid", ms=1.6, out=tuned)
    comparison = drumloop.compare("load-step", "fopdt", tuned, seeds=1, runs=0, limits={"ms": 1.6})
    others = [comparison.ms["tuned"], comparison.findings[0].value, comparison.robustness.rows[0]["ms"]]
    others += [tuning.margins["A"].ms, drumloop.plc(tuned, "fb41").check.trials["as designed"].ms]
    assert 1.59 < tuning.ms <= 1.6 and comparison.passed and others == pytest.approx([tuning.ms] * 5, rel=1e-4)


@pytest.mark.parametrize("kind", ["pid", "smith", "linear-mpc"])
def test_ms_over_the_box_is_the_largest_on_a_fine_grid_of_it(exact, kind):
    plant, controller = exact(kind)
    paths = [ProcessPath(gain, 60, delay) for gain in np.linspace(0.08, 0.12, 7) for delay in np.linspace(21, 39, 19)]
    largest = max(loop_through(controller, plant, "A", path).ms() for path in paths)
    assert ms_in(Box.around(plant, "A"), controller, plant, "A") == pytest.approx(largest, rel=1e-3)


def test_sampling_costs_margin(exact):
    [slow], [quick] = (on_plant(*exact(PI, period=period)[::-1]).values() for period in (5.0, 1.0))
    assert 1.59 < quick.ms < 1.62 < 1.68 < slow.ms
    assert slow.gain < quick.gain < 3.1416


@pytest.mark.parametrize("kind", ["pid", "smith", "linear-mpc"])
def test_margins_on_the_learnt_model_are_those_on_a_plant_that_it_matches(exact, kind):
    plant, controller = exact(kind)
    [learnt], [feedback] = controller.model.paths, controller.feedback
    assert Loop(learnt, feedback * learnt.response).margins() == pytest.approx(
        on_plant(controller, plant)["A"], rel=0.02
    )


@pytest.mark.parametrize("kind", ["pid", "smith", "linear-mpc"])
@pytest.mark.parametrize("field", ["gain", "delay"])
def test_the_simulated_loop_turns_unstable_at_its_margin(exact, kind, field):
    plant, controller = exact(kind, outlet={"lag": 3.0}, valve={"low": -1e9, "high": 1e9}, band=0.5)
    margins, growth = on_plant(controller, plant)["A"], []
    for share in (0.95, 1.05):
        factor = share * margins.gain if field == "gain" else 1 + share * margins.delay / 30
        events = [{"kind": "step", "signal": "load", "size": 1e-3, "at": 10.0, "lasts": 20.0}]
        scenario = load_scenario({"duration": 12000.0, "mismatch": {field: factor}, "events": events})
        swing = np.abs(run(Conditions(plant, scenario, 0), controller).trace.outlet)
        growth.append(swing[9000:].max() / swing[2000:5000].max())
        path = ProcessPath(
            **{"gain": 0.1, "time_constant": 60, "delay": 30} | {field: factor * getattr(plant.first, field)}
        )
        assert loop_through(controller, plant, "A", path).margins().stable == (share < 1)
    assert growth[0] < 1 < growth[1]


@given(st.floats(0.05, 30), st.floats(0.3, 20), st.floats(0, 2), st.integers(1, 12), st.floats(0.3, 0.95))
def test_stability_agrees_with_the_closed_loops_poles(kp, ti, td, lag, pole):
    path, gains = SampledPath(1.0, pole, lag, 1.0), Gains(kp, ti, td, 0.5)
    integral, derivative, _ = gains.per_period(1.0)
    law = np.array([kp + integral + derivative, -kp - 2 * derivative, derivative])
    own = np.append(np.convolve([1, -1], [1, -pole]), np.zeros(lag + 1))
    radius = np.abs(np.roots(np.polyadd(own, (1 - pole) * law))).max()
    if abs(radius - 1) > 2e-3:
        assert is_stable(gains.response(1.0, path.z_inverse) * path.response) == (radius < 1)


def test_no_island_of_stability_lies_beyond_the_gain_margin(exact):
    plant, controller = exact("pid")
    for delay in np.linspace(0, 150, 16):
        loop = loop_through(controller, plant, "A", ProcessPath(0.1, 60, delay)).response
        stable = is_stable(np.outer(np.linspace(0.1, 12, 200), loop))
        assert stable[0]
        assert (np.diff(stable.astype(int)) <= 0).all()


def test_a_smith_predictor_whose_inner_loop_is_unstable_has_no_margins(exact):
    plant, controller = exact({"kind": "smith", "kp": 400.0, "ti": 60.0})
    assert not on_plant(controller, plant)["A"].stable


def test_the_box_holds_the_models_own_feedback_fixed(exact):
    plant, smith = exact({"kind": "smith", "kp": 60.0, "ti": 60.0})
    assert on_plant(smith, plant)["A"].ms < 2
    assert worst_in(Box.around(plant, "A"), smith, plant, "A").ms > 3
    assert not worst_in(Box((0.1, 0.1), (30, 60)), smith, plant, "A").stable


def measured_feedback(stepper, line, readings):
    """The command's answer to a small sine on the outlet, at one line of the controller's frequency grid."""
    grid, count = stepper.controller.model.paths[0], stepper.controller.model.samples_per_period
    wave = 0.01 * np.sin(grid.omega[line] * grid.period * np.arange(2 * grid.steps))
    valve, commands = 50.0, []
    for index, value in enumerate(wave):
        for _ in range(count if index else 1):
            valve = stepper.step(19.5, readings | {"outlet_moist": 19.5 + value, "valve": valve}).valve
        commands.append(valve)
    return -np.fft.rfft(commands[grid.steps :])[line] / np.fft.rfft(wave[grid.steps :])[line]


# The MPC's model also holds the network and the flow's effect on the delay, which its stated feedback leaves out.
@pytest.mark.parametrize(
    ("kind", "tolerance"),
    [("pid", 1e-6), ("smith", 1e-3), ("pid-ff", 1e-6), ("elman-ff", 1e-4), ("linear-mpc", 0.03), ("elman-mpc", 0.05)],
)
def test_the_stated_feedback_is_what_the_running_controller_does(kind, tolerance):
    """For elman-ff that is the PID alone, so its predictor does not feed back."""
    stepper = drumloop.Stepper({"based_on": kind, "guard": {"enabled": False}})
    model, stated = stepper.controller.model, stepper.controller.feedback[0]
    for line in (4, 20, 70):
        stepper.reset()
        measured = measured_feedback(stepper, line, dict(model.recipe.brands["A"].nominal))
        assert measured == pytest.approx(stated[line], rel=tolerance)
    if kind.endswith("-ff"):
        pid = gains_of(stepper.controller, "A").response(model.period, model.paths[0].z_inverse)
        assert stated == pytest.approx(pid)


def test_the_rules_give_their_textbook_values():
    rules = by_rules(ProcessPath(-0.1, 60, 25), 0.0, period=5.0)
    assert rules["SIMC"][:3] == pytest.approx((-10, 60, 0))
    assert rules["lambda"][:3] == pytest.approx((-5, 60, 0))
    assert rules["AMIGO"][:3] == pytest.approx((-11, 50, 13.04), rel=1e-3)
    # The loop's phase reaches half a turn at 3.673 rad per time constant, where its gain is 1 / 3.807.
    assert rules["Ziegler-Nichols"][:3] == pytest.approx((-0.6 * 38.07, 102.6 / 2, 102.6 / 8), rel=1e-3)


def test_the_rules_give_their_textbook_values_on_an_integrator():
    """The period makes the delay 10 s."""
    pure, lagging = (ProcessPath(-0.01, lag, 9.99, integrating=True) for lag in (0.0, 20.0))
    rules = by_rules(pure, 0.0, 0.01)
    assert rules["SIMC"][:3] == pytest.approx((-5, 80, 0))
    assert rules["lambda"][:3] == pytest.approx((-70 / 16, 70, 0))
    assert rules["AMIGO"][:3] == pytest.approx((-4.5, 80, 5))
    assert rules["Ziegler-Nichols"][:3] == pytest.approx((-0.6 * 5 * math.pi, 20, 5))
    assert by_rules(pure, 0.0, 0.01, pi_only=True)["AMIGO"][:3] == pytest.approx((-3.5, 134, 0))
    assert by_rules(lagging, 0.0, 0.01)["SIMC"][:3] == pytest.approx((-6.25, 100, 16))  # in series: 5, 80 and 20


def test_the_rules_give_their_textbook_values_on_two_lags():
    path = ProcessPath(0.6, 60.0, 9.0, 120.0)
    assert by_rules(path, 0.0, 1.0)["SIMC"][:3] == pytest.approx((17.5, 140, 240 / 7))  # in series: 10, 80 and 60
    assert by_rules(path, 0.0, 1.0, pi_only=True)["SIMC"][:3] == pytest.approx((150 / 48, 150, 0))  # the half rule
    plant = control.tf([0.6], np.polymul([120, 1], [60, 1])) * control.tf(*control.pade(10, 5))
    ultimate, _, frequency, _ = control.margin(plant)
    assert by_rules(path, 0.0, 1.0)["Ziegler-Nichols"][:2] == pytest.approx((0.6 * ultimate, math.pi / frequency))


def two_stage_loops(path, gains, step):
    """drumloop's loop, and python-control's own sampling of the same plant. The delay is whole samples."""
    plant = load_plant({"kind": "fopdt", "sample_time": step, **path.to_dict()})
    predictor = Predictor(("valve",), step, step, {"A": BrandModel(0.0, (50.0,), (path,))})
    pid = build_controller(load_controller({"kind": "pid", "period": step, **gains._asdict()}), plant.recipe, predictor)
    stages = np.polymul([path.time_constant, 1], [1, 0] if path.integrating else [path.second_time_constant, 1])
    z = control.tf([1, 0], [1], step)
    derivative = control.c2d(control.tf([gains.td, 0], [gains.derivative_filter, 1]), step, "tustin")
    law = gains.kp * (1 + step / gains.ti * z / (z - 1) + derivative)
    held = control.c2d(control.tf([path.gain], stages), step)
    return loop_through(pid, plant, "A"), law * held / z ** round(path.delay / step)


def is_closed_loop_stable(loop):
    return np.abs(control.feedback(loop).poles()).max() < 1


@pytest.mark.parametrize(("sign", "step"), [(1, 0.02), (-1, 1.0), (-1, 120.0)])
@pytest.mark.parametrize(
    ("stages", "gains", "is_conditional"),
    [
        ((0.6, 60, 5, 30, False), (12, 35, 12), False),
        ((0.6, 60, 2, 50, False), (70, 12, 7), True),
        ((0.004, 0, 8, 0, True), (15, 30, 3), False),
        ((0.004, 0, 8, 0, True), (0.05, 30, 3), False),  # it swings for far longer than the controller's grid
        ((0.004, 40, 2, 0, True), (100, 16, 9), True),
    ],
)
def test_margins_of_two_stages_are_those_of_python_control(sign, step, stages, gains, is_conditional):
    gain, *times, integrating = stages
    path = ProcessPath(sign * gain / step**integrating, *(step * one for one in times), integrating)
    kp, ti, td = gains
    ours, theirs = two_stage_loops(path, Gains(sign * kp, ti * step, td * step, step), step)
    omega = np.geomspace(1e-3, np.pi, 30_000)[:-1] / step
    response, margins = theirs(np.exp(1j * omega * step)), ours.margins()
    crossover = np.argmin(np.abs(np.abs(response) - 1))
    assert margins.ms == pytest.approx(1 / np.abs(1 + response).min(), rel=0.01)
    assert margins.phase == pytest.approx(np.degrees(np.angle(-response[crossover])), abs=0.1)
    assert margins.delay == pytest.approx(np.angle(-response[crossover]) / omega[crossover], rel=0.01)
    assert [is_closed_loop_stable(share * margins.gain * theirs) for share in (0.99, 1.01)] == [True, False]
    assert bool(ours.least_gain()) == is_conditional
    if is_conditional:
        assert [is_closed_loop_stable(share * ours.least_gain() * theirs) for share in (0.98, 1.02)] == [False, True]
        assert ours.ms(weakest=0.9 * ours.least_gain()) == math.inf


@given(st.floats(-1.5, 1.8), st.floats(2, 100), st.floats(0, 10), st.sampled_from([0.0, 3.0, 25.0]))
def test_stability_around_an_integrator_agrees_with_the_closed_loops_poles(kp_exponent, ti, td, lag):
    ours, theirs = two_stage_loops(ProcessPath(0.01, lag, 4, 0, True), Gains(10**kp_exponent, ti, td, 1.0), 1.0)
    radius = np.abs(control.feedback(theirs).poles()).max()
    if abs(radius - 1) > 1e-4:
        assert ours.stable == (radius < 1)
