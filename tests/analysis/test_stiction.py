import numpy as np
import pytest
from scipy.signal import lfilter

from drumloop.analysis.stiction import find_stiction


def loop(seed, band=0.0, kp=0.4, ti=4.0, lag=3.0, delay=1, count=3600, level=False):
    """A PI loop at 1 s whose stem jumps to the command once that is `band` away."""
    random = np.random.default_rng(seed)
    loads = lfilter([0.05], [1, -0.995], random.normal(size=count))
    stem = integral = lagged = outlet = 0.0
    stems, valves, readings = [0.0] * delay, [], []
    for load, noise in zip(loads, random.normal(0, 0.05, count), strict=True):
        readings.append(outlet + noise)
        integral -= kp * readings[-1] / ti
        valves.append(integral - kp * readings[-1])
        stem = valves[-1] if abs(valves[-1] - stem) > band else stem
        stems.append(stem)
        lagged += (stems[-1 - delay] + load - lagged) / lag
        outlet = outlet + 0.004 * lagged if level else lagged
    return 50 + np.array(valves), 20 + np.array(readings)


KINDS = {
    "flow": {},
    "dead time": {"kp": 0.25, "ti": 30, "lag": 30, "delay": 40, "count": 20000},
    "level": {"kp": 6, "ti": 150, "lag": 5, "delay": 8, "count": 20000, "level": True},
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_sticking_valve_is_found_and_its_twin_is_cleared(kind):
    assert find_stiction(*loop(0, 3.0, **KINDS[kind]), None, 1.0) == pytest.approx(3.0, rel=0.4)
    assert find_stiction(*loop(0, 0.0, **KINDS[kind]), None, 1.0) is None


def test_an_oscillating_tune_is_not_stiction():
    valve, outlet = loop(1, kp=0.95, delay=5)
    assert 0.3 < outlet.std() < 3
    assert find_stiction(valve, outlet, None, 1.0) is None


def test_the_band_is_in_the_units_of_the_command_whatever_the_gaps():
    valve, outlet = loop(2, 3.0)
    outlet[1000:1300] = valve[2000:2003] = np.nan
    band = find_stiction(valve, outlet, np.full(3600, 20.0), 1.0)
    assert band == pytest.approx(3.0, rel=0.3)
    assert find_stiction(valve / 100, 7 - 1e4 * outlet, None, 1.0) == pytest.approx(band / 100, rel=0.05)


def test_one_slip_is_enough():
    outlet = np.repeat([-0.5, 0.5], 150) + np.random.default_rng(3).normal(0, 0.1, 300)
    valve = 40 - np.cumsum(outlet) / 40
    assert 0.5 * np.ptp(valve) < find_stiction(valve, outlet, None, 1.0) <= np.ptp(valve)


@pytest.mark.parametrize("outlet", [np.zeros(500), np.full(500, np.nan), np.arange(500.0), np.arange(3.0), np.zeros(0)])
def test_a_log_that_shows_nothing_accuses_nothing(outlet):
    assert find_stiction(np.arange(len(outlet)) // 100 * 1.0, outlet, None, 1.0) is None
