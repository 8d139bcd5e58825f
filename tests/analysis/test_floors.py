"""The floors and the dead time, against closed forms and known plants."""

import numpy as np
import pytest
from scipy.signal import lfilter

from drumloop.analysis.dead_time import find_dead_time
from drumloop.analysis.floors import find_floors
from drumloop.analysis.oscillation import memory

COUNT = 15_000


def kicks(seed):
    return np.random.default_rng(seed).normal(size=COUNT)


def closed(load, gain, delay, setpoint=0.0, pole=0.9):
    """The valve and the outlet of a lag with `delay` samples of dead time, under a PI that cancels the lag."""
    slow = np.r_[1, -1, np.zeros(delay)]
    slow[delay + 1] += gain
    error = lfilter([1, -1], slow, setpoint - load)
    return lfilter(gain / (1 - pole) * np.array([1, -pole]), [1, -1], error), setpoint - error


@pytest.mark.parametrize(("pole", "delay"), [(0.5, 0), (0.9, 4), (0.98, 20)])
def test_the_floor_of_a_first_order_wander(pole, delay):
    error = lfilter([1], [1, -pole], kicks(0))
    exact = np.sqrt((1 - pole ** (2 * delay + 2)) / (1 - pole**2))
    assert find_floors(error, {}, delay, memory(error)).feedback == pytest.approx(exact, rel=0.05)


@pytest.mark.parametrize("gain", [0.02, 0.06, 0.15])
def test_the_floor_does_not_depend_on_the_tune(gain):
    """A random walk drifts by the root of the samples that pass before a move can show."""
    _, outlet = closed(np.cumsum(kicks(1)), gain, delay=8)
    floors = find_floors(outlet, {}, 8, memory(outlet))
    assert floors.feedback == pytest.approx(3.0, rel=0.05)
    assert floors.present > 1.2 * floors.feedback


@pytest.mark.parametrize(("warning", "left"), [(12, 0), (5, 4)])
def test_feedforward_removes_what_is_seen_early_enough(warning, left):
    measured = np.cumsum(kicks(2))
    load = np.r_[np.zeros(warning), measured[:-warning]] + 0.5 * np.cumsum(kicks(3))
    _, outlet = closed(load, 0.05, delay=8)
    floors = find_floors(outlet, {"idle": kicks(4), "inlet": measured}, 8, memory(outlet))
    assert floors.signals == ("inlet",)
    assert floors.feedback == pytest.approx(np.sqrt(9 * 1.25), rel=0.06)
    assert floors.feedforward == pytest.approx(np.sqrt(9 * 0.25 + left), rel=0.08)


def test_a_short_log_has_no_floor():
    assert find_floors(kicks(0)[:200], {}, 30, 1) is None


@pytest.mark.parametrize("delay", [1, 5, 30])
def test_setpoint_steps_show_the_dead_time(delay):
    setpoint = np.repeat(3 * kicks(5)[:15], 1000)
    valve, outlet = closed(lfilter([0.05], [1, -0.99], kicks(6)), 0.3 / (delay + 1), delay, setpoint)
    assert find_dead_time(valve, outlet, [], memory(outlet - setpoint)) == pytest.approx(delay, abs=0.1 * delay)


def test_a_valve_that_only_echoes_the_outlet_shows_no_dead_time():
    outlet = lfilter([1], [1, -0.9], kicks(7))
    assert find_dead_time(-0.5 * outlet, outlet, [], memory(outlet)) is None
