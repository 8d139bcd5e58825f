import control
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drumloop
from drumloop.models.dynamics import lag_delay, sample_lag
from drumloop.models.path import ProcessPath

paths = st.builds(
    ProcessPath,
    gain=st.floats(0.01, 100) | st.floats(-100, -0.01),
    time_constant=st.floats(0.3, 200),
    delay=st.floats(0, 50),
)


def exact_step(path, time):
    return path.gain * -np.expm1(-np.maximum(time - path.delay, 0) / path.time_constant)


def test_a_delay_between_samples_is_exact():
    response = ProcessPath(0.1, 60, 32).response(np.full(19, 10.0), step=5)
    assert response[[6, 7, 18]] == pytest.approx([0, 0.048771, 0.619651], abs=5e-7)


def test_nothing_moves_before_the_delay():
    response = ProcessPath(0.1, 60, 30).response(np.full(8, 10.0), step=5)
    assert not response[:7].any() and response[7] > 0


@given(paths, st.floats(0.1, 5))
def test_step_response_matches_the_closed_form(path, step):
    response = path.response(np.ones(200), step)
    assert response == pytest.approx(exact_step(path, step * np.arange(200)), abs=1e-7 * abs(path.gain))


@given(paths)
def test_lag_and_delay_convert_both_ways(path):
    lag = float(sample_lag(path.delay, path.time_constant, 2.0))
    assert lag_delay(lag, path.time_constant, 2.0) == pytest.approx(path.delay, abs=1e-6)


@given(paths)
def test_a_plant_goes_to_python_control_and_back(path):
    plant = drumloop.from_control(control.tf(path.gain, [path.time_constant, 1]), path.delay, sample_time=2.0)
    system, time = drumloop.to_control(plant), 2.0 * np.arange(80)
    assert control.step_response(system, time).outputs == pytest.approx(
        exact_step(path, time), abs=1e-6 * abs(path.gain)
    )
    back = drumloop.from_control(system).first.path
    assert (back.gain, back.time_constant, back.delay) == pytest.approx(
        (path.gain, path.time_constant, path.delay), abs=1e-5
    )


def test_measured_disturbances_convert_too():
    plant = drumloop.from_control(control.tf(2, [10, 1]), 3, signals={"feed": (control.tf(-1, [4, 1]), 6.5)})
    assert control.dcgain(drumloop.to_control(plant, "feed")) == pytest.approx(-1)


def test_the_drum_linearises_at_its_preset():
    assert control.dcgain(drumloop.to_control("drum")) == pytest.approx(0.1)
    assert control.dcgain(drumloop.to_control("drum", "inlet_flow")) == pytest.approx(-8.5 / 4000)


@pytest.mark.parametrize(
    "system",
    [
        control.tf(1, [1, 1, 1]),
        control.tf(1, [1, -1]),
        control.tf(1, [1, 0, 0]),
        control.tf(1, [1, 6, 11, 6]),
        control.tf([-1, 1], [2, 3, 1]),
        control.tf(2, 1),
        control.tf([1, -0.5], [1, -1.7, 0.72], 1),
        control.tf(1, [1, -1.1], 1),
    ],
)
def test_other_systems_are_refused(system):
    with pytest.raises(drumloop.InputError, match="not one or two stable lags"):
        drumloop.from_control(system)
