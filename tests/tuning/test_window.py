import math

import numpy as np
import pytest

from drumloop.tuning.window import Bound, gain_windows

S = 1j * np.geomspace(1e-4, 30, 3000)


def pi_on_an_integrator(ti):
    """With a slope and a delay of 1."""
    return np.array([(1 + 1 / (ti * S)) * np.exp(-S) / S])


def test_both_ends_of_the_window_touch_the_limit():
    loops = pi_on_an_integrator(10.0)
    [(foot, top)] = gain_windows([Bound(loops, 1.6)], integrating=True)
    peaks = [1 / np.abs(1 + gain * loops).min() for gain in (0.9 * foot, foot, top, 1.01 * top)]
    assert peaks[0] > 1.6 >= peaks[1] and 1.59 < peaks[2] <= 1.6 < peaks[3]


def test_an_integral_quicker_than_the_delay_is_stable_at_no_gain():
    assert gain_windows([Bound(pi_on_an_integrator(0.9), math.inf)], integrating=True) == []
    [window] = gain_windows([Bound(pi_on_an_integrator(1e3), math.inf)], integrating=True)
    assert window == pytest.approx((0, math.pi / 2), rel=0.01)
