"""Logs of everyday loops whose true plants are known. None comes from our simulator."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.signal import lfilter

import drumloop
from drumloop.simulation.plant import load_plant

FAULTS = Path(__file__).parent / "faults"


def identified(name, *columns, **options):
    return drumloop.identify(FAULTS / name, *columns, **options)


def interval(found, name="valve"):
    return found.brands[found.brand].intervals[name]


def test_a_heat_up_at_any_limit_is_kept_and_shows_the_delay():
    found = identified("saturated-at-255.csv", "power", "temp")
    assert found.delay == approx(8, abs=0.5) and found.gain / found.time_constant == approx(2.35 / 300, rel=0.05)
    assert found.verdict == "weak" and "450 s" in found.reason and not found.dropped


def test_a_plant_that_changes_inside_a_test_is_not_good():
    found = identified("loop-inside-a-test.csv", "power", "temp")
    assert found.verdict == "weak" and found.delay == approx(8, abs=0.5)
    assert all(abs(found.gain - true) < interval(found).gain for true in (4, 2.86))


@pytest.mark.parametrize(
    ("name", "options", "true"),
    [("starts-warm.csv", {}, (1.2, 500, 30)), ("dropouts.csv", {"input_before": 0}, (0.7, 150, 30))],
)
def test_a_warm_start_and_dropouts_leave_the_fit_alone(name, options, true):
    found = identified(name, "power", "temp", **options)
    assert (found.verdict, found.model) == ("good", "first-order")
    assert (found.gain, found.time_constant, found.delay) == approx(true, rel=0.01)


def test_rounded_stamps_give_the_answer_of_exact_ones():
    exact, whole = (
        identified(name, "drive", "temp", input_before=0) for name in ("exact-stamps.csv", "whole-seconds.csv")
    )
    assert (whole.verdict, whole.gain) == (exact.verdict, approx(exact.gain, rel=0.01))
    assert interval(whole).gain == approx(interval(exact).gain, rel=0.15)


def test_a_disturbance_may_have_a_second_lag():
    found = identified("second-lag-disturbance.csv.gz")
    (valve, _), (name, disturbance) = found.brands["A"].paths.items()
    assert (found.verdict, found.model, disturbance.model) == ("good", "first-order", "second-order")
    assert (
        abs(found.gain - 0.1) < interval(found, valve).gain and abs(disturbance.gain - 1) < interval(found, name).gain
    )


@pytest.mark.parametrize("name", ["short-drifting.csv", "weak.csv"])
def test_a_gain_that_drift_has_bent_is_weak_in_the_plant_file_too(name):
    found = identified(name)
    stored = load_plant(found.plant).first.identified
    assert (found.verdict, stored.verdict, stored.intervals) == ("weak", "weak", interval(found))


def test_two_lags_are_found_unless_one_is_asked_for():
    found, forced = (identified("two-lags.csv", "TV", "TT", model=model) for model in ("auto", "First-Order"))
    assert (found.model, found.verdict, load_plant(found.plant).first.path) == ("second-order", "good", found.path)
    assert (found.gain, found.time_constant, found.second_time_constant) == approx((0.6, 120, 60), rel=0.03)
    assert (forced.model, forced.second_time_constant, forced.gain) == ("first-order", 0, approx(0.6, rel=0.05))
    assert forced.rmse > 1.2 * found.rmse


@pytest.mark.parametrize(
    ("name", "columns", "slope", "response_time"),
    [("level.csv", ("LV", "LT"), 0.004, 8), ("kettle.csv", ("heater", "temp"), 0.025, 100)],
)
def test_an_integrator_gives_its_slope(name, columns, slope, response_time):
    found = identified(name, *columns)
    assert (found.model, found.verdict, found.gain) == ("integrating", "good", approx(slope, rel=0.02))
    assert found.path.response_time == approx(response_time, abs=1.5)
    assert load_plant(found.plant).first.path == found.path and found.to_dict()["second_time_constant"] == 0


def test_a_relay_is_advised_to_be_switched_and_for_longer_than_its_log():
    log = pl.read_csv(FAULTS / "kettle.csv")
    log = log.head(int(np.argmax(log["heater"].to_numpy() > 0)) + 45)
    found = drumloop.identify(log, "heater", "temp")
    assert found.verdict != "good" and (found.step_test.size, found.step_test.on_off) == (1, True)
    assert found.step_test.length > log["time"][-1] and "on and off" in str(found.step_test)


def test_a_sticking_valve_is_named_and_its_twin_is_good():
    sticky, healthy = (identified(f"{name}-flow.csv.gz", "FV", "FT") for name in ("sticky", "healthy"))
    assert "sticks" in sticky.reason and sticky.brands["A"].stiction == approx(3, rel=0.15)
    assert sticky.step_test.hold < 60 and sticky.step_test.size > 6
    assert (healthy.verdict, healthy.gain, healthy.brands["A"].stiction) == ("good", approx(7, rel=0.01), None)


def lagged(drive, lag=20, delay=10):
    keep = np.exp(-1 / lag)
    return lfilter([0] * (delay + 1) + [1 - keep], [1, -keep], drive)


def random_test(hold):
    random = np.random.default_rng(3)
    return np.repeat(random.uniform(-10, 10, 2400 // hold), hold), random.normal(0, 0.05, 2400)


@pytest.mark.parametrize("hold", [2, 20])
def test_a_random_input_on_a_nonlinear_plant_is_an_open_loop(hold):
    valve, noise = random_test(hold)
    found = drumloop.identify({"valve": valve, "outlet_moist": lagged(valve + 0.1 * valve**2) + noise}, dt=1)
    assert (found.verdict, found.brands["A"].closed_loop, found.gain) == ("weak", False, approx(1, rel=0.05))
    assert "level" in found.reason


def test_a_gain_that_changes_with_direction_is_named():
    valve, noise = random_test(120)
    moves = np.diff(valve, prepend=0)
    outlet = lagged(np.cumsum(np.where(moves > 0, 1.2, 0.8) * moves)) + noise
    assert "direction" in drumloop.identify({"valve": valve, "outlet_moist": outlet}, dt=1).reason


def test_an_unlogged_upset_is_named_and_leaves_the_gain_right():
    valve, noise = random_test(300)
    found = drumloop.identify(
        {"valve": valve, "outlet_moist": lagged(valve + 6 * (np.arange(2400) > 1000)) + noise}, dt=1
    )
    assert (found.verdict, found.gain) == ("weak", approx(1, rel=0.02))
    assert "upset" in found.reason and "101" in found.reason


@pytest.mark.parametrize(("column", "option"), [("SP", None), ("TIC1.SP", None), ("wanted", "wanted")])
def test_setpoint_changes_are_a_test_signal(column, option):
    """A slow integral controller, whose valve makes no move that its readings do not foretell."""
    setpoint, random = np.repeat([0.0, 2, -2, 1, -1, 2], 500), np.random.default_rng(0)
    keep, rate = np.exp(-1 / 20), 0.01
    plant, controller = (np.append(np.zeros(11), 1 - keep), [1, -keep]), ([rate], [1, -1])
    loop = np.polynomial.polynomial.polyadd(np.convolve(plant[1], controller[1]), rate * plant[0])
    noise = random.normal(0, 0.1, 3000)
    valve = lfilter(rate * np.array(plant[1]), loop, setpoint - noise)
    log = {"TIC1.OUT": 50 + valve, "TIC1.PV": lagged(valve) + noise}
    found = drumloop.identify(log | {column: setpoint}, "TIC1.OUT", "TIC1.PV", setpoint=option, dt=1, loop="closed")
    assert (found.verdict, found.gain, found.path.response_time) == ("good", approx(1, rel=0.02), approx(30, rel=0.1))


def test_an_unknown_model_is_refused(stepped):
    with pytest.raises(drumloop.InputError, match="first-order, second-order, integrating"):
        drumloop.identify(stepped(), model="third-order")
