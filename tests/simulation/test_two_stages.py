"""Second-order and integrating plants, against python-control's continuous responses."""

from functools import partial

import control
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drumloop
from drumloop.live.virtual import VirtualLine
from drumloop.models.assemble import free_run
from drumloop.models.path import ProcessPath
from drumloop.models.predictor import BrandModel, Predictor
from drumloop.simulation.plant import load_plant
from drumloop.simulation.scenario import load_scenario

BY_HAND = {"kind": "manual"}
gains, lags, delays = st.floats(0.01, 5) | st.floats(-5, -0.01), st.floats(0.5, 50), st.floats(0, 30)
paths = (
    st.builds(ProcessPath, gains, lags, delays, lags)
    | st.builds(lambda gain, lag, delay: ProcessPath(gain, lag, delay, lag), gains, lags, delays)
    | st.builds(ProcessPath, gains, st.just(0.0) | lags, delays, integrating=st.just(True))
)


def transfer_function(path):
    last = [1, 0] if path.integrating else [path.second_time_constant, 1]
    return control.tf(path.gain, np.convolve([path.time_constant, 1], last))


def exact_step(path, time):
    late = time[time > path.delay] - path.delay
    system = control.ss(transfer_function(path))
    first = control.forced_response(system, [0, late[0]], [1, 1], squeeze=False).states[:, -1]
    rest = control.forced_response(system, late - late[0], np.ones(len(late)), first).outputs
    return np.append(np.zeros(len(time) - len(late)), rest)


@pytest.fixture(scope="module")
def open_loop(open_loop):
    return partial(open_loop, duration=120.0)


def plant_of(path, **more):
    return {"kind": "fopdt", "sample_time": 1.0, **path.to_dict(), **more}


def close_to(expected, share=1e-6):
    return pytest.approx(expected, abs=share * np.abs(expected).max())


@given(paths, delays)
def test_the_valve_a_signal_and_the_load_each_step_as_they_should(open_loop, path, own_delay):
    feed = ProcessPath(0.5, 7.0, own_delay, 0.0 if path.integrating else 3.0, path.integrating)
    keys = {key: value for key, value in feed.to_dict().items() if key != "model"}
    plant = plant_of(path, setpoint=40.0, signals={"feed": keys | {"nominal": 9.0}})
    events = [{"kind": "step", "signal": name, "size": 2.0} for name in ("feed", "load")]
    time = np.arange(120.0)
    expected = (3 + 2 / path.gain) * exact_step(path, time) + 2 * exact_step(feed, time)
    assert open_loop(plant, BY_HAND | {"size": 3.0}, *events) - 40 == close_to(expected)


@given(paths)
def test_a_plant_goes_to_python_control_and_back(path):
    for system in (transfer_function(path), control.ss(transfer_function(path))):
        plant = drumloop.from_control(system, path.delay, sample_time=2.0)
        assert plant.first.path.model == path.model
    sampled, time = drumloop.to_control(plant), 2.0 * np.arange(80)
    assert control.step_response(sampled, time).outputs == close_to(exact_step(path, time))
    back = drumloop.from_control(sampled).first.path
    assert (back.model, back.gain) == (path.model, pytest.approx(path.gain, rel=1e-5))
    assert (back.slower, back.faster, back.delay) == pytest.approx((path.slower, path.faster, path.delay), 1e-3, 1e-3)


def test_a_system_that_python_control_sampled_keeps_its_lags():
    path = drumloop.from_control(control.c2d(control.tf(2, [300, 40, 1]), 1.5)).first.path
    assert (path.gain, path.time_constant, path.second_time_constant, path.delay) == pytest.approx((2, 30, 10, 0))


def test_a_signal_must_integrate_if_the_valve_does():
    with pytest.raises(drumloop.InputError, match="both or neither"):
        drumloop.from_control(control.tf(1, [1, 0]), 3.0, signals={"feed": control.tf(1, [4, 1])})


@given(paths.filter(lambda path: path.integrating or path.slower > 10))
def test_a_predictor_follows_the_true_path(path):
    predictor = Predictor(("valve",), 1.0, 1.0, {"A": BrandModel(7.0, (50.0,), (path,))})
    outlet = free_run(predictor, np.append(50.0, np.full(119, 51.0))[:, None])
    assert outlet - 7 == close_to(exact_step(path, np.arange(120.0)), 0.01)


@pytest.mark.parametrize("model", [{"model": "integrating"}, {"second_time_constant": 20.0}])
def test_brands_rest_where_they_should_and_change_without_a_jump(open_loop, model):
    other = {"gain": 0.3, "time_constant": 9.0, "preset": 60.0, "nominal": {"feed": 3.0}}
    plant = {
        "kind": "fopdt",
        "gain": 0.1,
        "delay": 5.0,
        "time_constant": 20.0,
        "setpoint": 8.0,
        "sample_time": 1.0,
        **model,
    }
    plant |= {"brands": {"A": {}, "B": other}, "signals": {"feed": {"gain": 0.2, "time_constant": 4.0}}}
    assert open_loop(plant, BY_HAND, brand="B") == pytest.approx(8.0)
    changing = open_loop(plant, BY_HAND | {"size": 5.0}, {"kind": "brand", "at": 30.0, "to": "B"})
    assert np.abs(np.diff(changing, 2)).max() < 0.2


def test_a_mismatch_stretches_both_lags(open_loop):
    path, stretched = ProcessPath(1.0, 20.0, 4.0, 6.0), ProcessPath(1.0, 30.0, 4.0, 9.0)
    outlet = open_loop(plant_of(path), BY_HAND | {"size": 1.0}, mismatch={"time_constant": 1.5})
    assert outlet == close_to(exact_step(stretched, np.arange(120.0)))


@pytest.mark.parametrize("path", [ProcessPath(0.1, 9.0, 6.5, 4.0), ProcessPath(0.1, 2.0, 6.5, integrating=True)])
def test_a_served_plant_goes_on_past_its_scenario(open_loop, path):
    feed = {"gain": 0.3, "nominal": 1.0}
    plant = load_plant(plant_of(path, signals={"feed": feed}))
    events = [{"kind": "step", "signal": "feed", "size": 1.0}]
    line, outlet = VirtualLine(plant, load_scenario({"duration": 5.0, "events": events}), 0), []
    line.set_valve(53.0)
    for _ in range(60):
        outlet.append(line.values["outlet_moist"])
        line.advance()
    assert outlet == close_to(open_loop(plant, BY_HAND | {"size": 3.0}, *events, duration=60.0))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "first-order", "second_time_constant": 3.0}, "no second_time_constant"),
        ({"model": "integrating", "second_time_constant": 3.0}, "no second_time_constant"),
        ({"model": "second-order"}, "needs a time_constant and a second"),
        ({"model": "third-order"}, "'second-order'"),
        ({"brands": {"A": {}, "B": {"model": "integrating"}}}, "brands.A.model must be"),
        ({"model": "integrating", "signals": {"feed": {"second_time_constant": 3.0}}}, "path of feed"),
        ({"based_on": "drum", "kind": "drum", "model": "integrating"}, "a drum does not integrate"),
    ],
)
def test_a_model_that_contradicts_the_file_is_named(settings, message):
    with pytest.raises(drumloop.InputError, match=message):
        load_plant({"kind": "fopdt", "gain": 0.1, "time_constant": 20.0, "delay": 30.0} | settings)
