import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from drumloop.analysis.oscillation import find_oscillation, memory


def wander(seed, lag, count=12_000):
    pole = np.exp(-1 / lag)
    return lfilter([np.sqrt(1 - pole**2)], [1, -pole], np.random.default_rng(seed).normal(size=count))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(5, 800), st.floats(0.1, 60), st.booleans())
def test_a_swing_is_found_at_its_period_under_noise_and_gaps(period, dt, square):
    wave = np.sin(2 * np.pi * np.arange(12_000) / period)
    error = (np.sign(wave) if square else wave) + 0.7 * wander(0, 1)
    error[5000:5500] = np.nan
    assert find_oscillation(error, dt) == pytest.approx(period * dt, rel=0.08)


def test_a_wander_is_not_a_swing():
    assert not any(find_oscillation(wander(seed, lag), 1.0) for seed in range(8) for lag in (0.1, 5, 50, 300))


@pytest.mark.parametrize(("damping", "swings"), [(0.05, True), (0.4, False)])
def test_only_a_poorly_damped_loop_swings(damping, swings):
    pole = np.exp(2 * np.pi / 50 * complex(-damping, np.sqrt(1 - damping**2)))
    error = lfilter([1], np.poly([pole, pole.conjugate()]).real, wander(1, 0.1))
    assert (find_oscillation(error, 1.0) is not None) == swings


def test_white_noise_does_not_shorten_the_memory():
    assert memory(wander(2, 40, 100_000) + wander(3, 0.1, 100_000)) == pytest.approx(40, rel=0.15)
    assert memory(wander(3, 0.1)) == 1
