import control
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drumloop
from drumloop.simulation.conditions import Conditions
from drumloop.simulation.plant import load_plant
from drumloop.simulation.scenario import load_scenario

BY_HAND = {"kind": "manual"}


def step(signal, size):
    return BY_HAND, {"kind": "step", "signal": signal, "size": size}


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([BY_HAND | {"size": 10.0}], [0, 0.662, 0.901, 0.967, 0.970]),
        (step("inlet_flow", -320.0), [0, 0.333, 0.648, 0.735, 0.739]),
        (step("inlet_moist", 1.0), [0, 0.330, 0.798, 0.982, 1.000]),
        (step("steam_press", 0.03), [0, 0.174, 0.228, 0.243, 0.244]),
    ],
)
def test_the_drums_open_loop_steps(open_loop, events, expected):
    assert open_loop("drum", *events)[[30, 60, 90, 150, 1200]] - 19.5 == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize(("brand", "preset", "setpoint"), [("A", 50.0, 19.5), ("B", 59.0, 20.0), ("C", 44.3, 19.0)])
def test_each_brand_starts_at_rest(open_loop, drum, brand, preset, setpoint):
    assert drum.recipe.brands[brand].preset == pytest.approx(preset, abs=0.05)
    assert open_loop("drum", BY_HAND, duration=200.0, brand=brand) == pytest.approx(setpoint, abs=1e-9)


def test_the_valve_sticks_within_its_dead_band(open_loop):
    assert open_loop("drum", BY_HAND | {"size": 0.29}, duration=200.0) == pytest.approx(19.5, abs=1e-9)


@pytest.mark.parametrize(("flow_change", "delay"), [(-2000.0, 45), (1000.0, 28), (4000.0, 25)])
def test_the_delay_follows_the_flow_within_its_limits(open_loop, flow_change, delay):
    steady = open_loop("drum", *step("inlet_flow", flow_change), duration=200.0)
    moved = open_loop("drum", *step("inlet_flow", flow_change), BY_HAND | {"at": 100.0, "size": 2.0}, duration=200.0)
    assert np.flatnonzero(np.abs(moved - steady) > 1e-9)[0] == 100 + delay + 1


@given(st.floats(-5, 5).filter(lambda gain: abs(gain) > 0.01), st.floats(1, 50), st.floats(0, 30), st.floats(0, 9))
def test_fopdt_matches_python_control(open_loop, gain, time_constant, delay, own_delay):
    feed = {"gain": 0.5, "time_constant": 7.0, "delay": own_delay}
    plant = {"kind": "fopdt", "gain": gain, "time_constant": time_constant, "delay": delay, "sample_time": 1.0}
    plant |= {"signals": {"feed": feed}}
    outlet = open_loop(plant, BY_HAND | {"size": 3.0}, step("feed", 2.0)[1], duration=120.0)
    by_valve, by_feed = (
        control.step_response(drumloop.to_control(plant, name), np.arange(120.0)).outputs for name in ("valve", "feed")
    )
    assert outlet == pytest.approx(3 * by_valve + 2 * by_feed, abs=1e-7)


def test_on_fopdt_the_load_enters_with_the_valve(open_loop):
    plant = {"kind": "fopdt", "gain": 0.1, "time_constant": 60.0, "delay": 30.5}
    assert open_loop(plant, *step("load", 1.0)) == pytest.approx(open_loop(plant, BY_HAND | {"size": 10.0}))


def test_a_delay_can_vary_on_fopdt(open_loop):
    plant = {"kind": "fopdt", "gain": 1.0, "time_constant": 60.0, "delay": 30.0}
    later = open_loop(plant, BY_HAND | {"size": 1.0}, step("extra_delay", 7.25)[1])
    assert later == pytest.approx(open_loop(plant | {"delay": 37.25}, BY_HAND | {"size": 1.0}))


def test_an_edit_on_top_of_a_bundled_plant_reaches_every_brand():
    assert [brand.gain for brand in load_plant({"based_on": "drum", "gain": 0.11}).brands.values()] == [0.11] * 3


@pytest.mark.parametrize("edit", [{"signals": {"inlet_moist": {"nominal": 12.0}}}, {"nominal": {"inlet_moist": 12.0}}])
def test_a_plant_wide_nominal_reaches_every_brand(edit):
    brands = load_plant({"based_on": "drum", **edit}).recipe.brands
    assert [brand.nominal["inlet_moist"] for brand in brands.values()] == [12.0] * 3
    assert brands["A"].preset == pytest.approx(40.28, abs=0.01)  # the opening of 40 that adds one point less


def test_a_brand_keeps_what_it_leaves_out_of_a_path_or_the_nominals():
    own = {"paths": {"inlet_moist": {"gain": 1.2}}}
    plant = load_plant({"based_on": "drum", "nominal": {"inlet_flow": 4200.0}, "brands": {"B": own}})
    path, nominal = plant.path(plant.brands["B"], "inlet_moist"), plant.recipe.brands["B"].nominal
    assert (path.gain, path.time_constant, path.delay) == (1.2, 25.0, 15.0)
    assert (nominal["inlet_flow"], nominal["inlet_moist"]) == (4200.0, 11.5)


def test_the_uptake_drifts_only_in_production():
    plant = load_plant("ratio-drum")
    quiet, production = (
        Conditions(plant, load_scenario({"duration": 1e6, "wander": wander}), 0).process().gain
        for wander in (False, True)
    )
    assert (quiet == 0.7).all()
    assert (production.mean(), production.std()) == pytest.approx((0.7, 0.7 * 0.04), rel=0.1)
