import math

import control
import numpy as np
import pytest
import simple_pid
from hypothesis import given
from hypothesis import strategies as st

import drumloop
from drumloop.control.design import SampledPath, design_pid, peak_sensitivity


@pytest.fixture
def loop(textbook_plant):
    """A PI at rest, as a function from the reading to the move. The guard would question these made-up readings."""

    def build(**settings):
        controller = {"kind": "pid", "kp": 10.0, "ti": 60.0, "period": 5.0, "guard": {"enabled": False}}
        stepper, applied = drumloop.Stepper(controller | settings, textbook_plant), [50.0]

        def step(reading, setpoint=18.0, by_hand=None):
            readings = {"outlet_moist": reading, "valve": applied[-1] if by_hand is None else by_hand}
            move = stepper.step(setpoint, readings, manual=by_hand is not None)
            applied.append(move.valve)
            return move

        step(18.0)
        return step

    return build


def test_the_valve_leaves_its_limit_at_once(loop):
    step = loop()
    assert [step(12.0).valve for _ in range(120)][-1] == 100
    assert step(18.0).valve < 100


def test_a_missing_reading_holds_the_valve_and_says_so(loop):
    step = loop()
    moves = [step(reading) for reading in (18.0, math.nan, 18.0)]
    assert [move.valve for move in moves] == pytest.approx([50, 50, 50])
    assert [move.status for move in moves] == ["ok", "missing", "ok"]


def test_automatic_takes_over_without_a_bump(loop):
    step = loop()
    assert [step(17.0, by_hand=40.0) for _ in range(5)][-1][:2] == (40, "manual")
    assert step(17.0).valve == pytest.approx(40, abs=0.84)


def test_time_is_counted_in_steps(loop):
    step = loop()
    assert [step(17.0).valve for _ in range(12)][-1] == pytest.approx(70)


def test_a_new_setpoint_gives_the_derivative_no_kick(loop):
    assert loop(td=6.0)(18.0, setpoint=18.5).valve == pytest.approx(loop()(18.0, setpoint=18.5).valve)


def test_the_law_is_simple_pids(loop):
    step = loop(td=6.0, derivative_filter=0.0)
    theirs = simple_pid.PID(10, 10 / 60, 60, setpoint=18, sample_time=None, starting_output=50)
    theirs(18.0, dt=5)
    readings = (18 + 0.2 * np.random.default_rng(0).standard_normal(100)).tolist()
    assert [step(one).valve for one in readings] == pytest.approx([theirs(one, dt=5) for one in readings])


def test_the_closed_loop_is_python_controls(textbook_plant):
    scenario = {"duration": 600.0, "events": [{"kind": "step", "signal": "setpoint", "at": 5.0, "size": 1.0}]}
    run = drumloop.simulate(scenario, {"kind": "pid", "kp": 10.0, "ti": 60.0, "period": 5.0}, textbook_plant)
    law = 10 + control.tf([10 * 5 / 60, 0], [1, -1], 5)
    expected = control.forced_response(
        control.feedback(law * drumloop.to_control(textbook_plant)), U=run["setpoint"] - 18
    )
    assert run["outlet_moist_true"] - 18 == pytest.approx(expected.outputs, abs=1e-8)


def test_each_brand_has_its_own_gains():
    own = {"kind": "pid", "kp": 4.0, "ti": 30.0, "brands": {"B": {"kp": 5.0, "ti": 40.0}}}
    gains = drumloop.Stepper(own).controller.resolved["brands"]
    assert [(one["kp"], one["ti"]) for one in gains.values()] == [(4, 30), (5, 40), (4, 30)]


@given(st.sampled_from([-3.0, 0.1]), st.floats(0.2, 0.97), st.floats(0, 12), st.floats(1.3, 2))
def test_designed_gains_are_stable_at_their_ms(gain, pole, lag, ms):
    gains, whole = design_pid(SampledPath(gain, pole, lag, 1.0), ms), int(lag)
    back = control.tf(1, [1, 0], 1)
    plant = control.tf(gain * (1 - pole) * np.array([1 - lag + whole, lag - whole]), [1, -pole, *[0] * (whole + 1)], 1)
    integral, derivative, keep = gains.per_period(1.0)
    law = gains.kp + integral / (1 - back) + derivative * (1 - back) / (1 - keep * back)
    sensitivity = control.feedback(1, law * plant)
    assert np.abs(sensitivity.poles()).max() < 1
    assert np.abs(sensitivity(np.exp(1j * np.linspace(1e-3, np.pi, 4000)))).max() == pytest.approx(ms, rel=0.02)


def test_the_reading_filter_is_a_first_order_lag(loop):
    step = loop(ti=0.0, reading_filter=20.0)
    closed_form = 50 + 10 * (1 - np.exp(-5 * np.arange(1, 9) / 20))
    assert [step(17.0).valve for _ in range(8)] == pytest.approx(closed_form)


@pytest.mark.parametrize("kind", ["pid", "smith", "pid-ff"])
def test_the_feedback_response_holds_the_reading_filter(loop, textbook_plant, kind):
    settings = {"kind": kind, "kp": 2.0, "ti": 0.0, "period": 5.0, "reading_filter": 20.0}
    step = loop(**settings)
    pulse_response = [50 - step(19.0 if k == 0 else 18.0).valve for k in range(40)]
    feedback = drumloop.Stepper(settings, textbook_plant).controller.feedback[0]
    assert pulse_response == pytest.approx(np.fft.irfft(feedback)[:40], abs=2e-3)


@pytest.mark.parametrize("kind", ["pid", "smith"])
def test_designed_gains_allow_for_the_reading_filter(textbook_plant, kind):
    built = drumloop.Stepper({"kind": kind, "reading_filter": 40.0}, textbook_plant).controller
    assert peak_sensitivity(built.feedback[0] * built.model.paths[0].response) == pytest.approx(1.6, abs=0.02)
