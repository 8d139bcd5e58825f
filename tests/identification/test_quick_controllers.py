"""Logs of a PI that acts on every noisy sample, from a simulator that shares no code with ours."""

import numpy as np
import pytest
from pytest import approx
from scipy.signal import lfilter

import drumloop


def logged(lag, delay, noise, drift, samples, second_lag=1e-3, dither=4.0, seed=0):
    """A gain of 0.1 under a SIMC PI, at 1 s."""
    random, keep, kp = np.random.default_rng(seed), np.exp(-0.1 / lag), 10 * lag / (2 * delay + second_lag)
    load = lfilter([drift * np.sqrt(1 - keep**2)], [1, -keep], random.normal(size=samples))
    steps = np.repeat(random.choice([-dither, dither], samples), (lag + delay) // 2)
    valve, outlet = np.zeros(samples + delay), load + random.normal(0, noise, samples)
    first = second = integral = 0.0
    for k in range(samples):
        outlet[k] += second
        integral -= kp * outlet[k] / lag
        valve[k + delay] = integral - kp * outlet[k] + steps[k]
        first -= np.expm1(-1 / lag) * (0.1 * valve[k] - first)
        second -= np.expm1(-1 / second_lag) * (first - second)
    return {"time": np.arange(samples), "valve": 50 + valve[delay:], "outlet_moist": np.round(18 + outlet, 2)}


@pytest.mark.parametrize(
    ("lag", "delay", "noise", "drift", "samples"),
    [
        (88, 26, 0.08, 0.05, 12_000),
        (88, 26, 0.08, 0.05, 43_000),
        (187, 111, 0.08, 0.05, 30_000),
        (20, 35, 0.02, 0.1, 9000),
    ],
)
def test_the_plant_and_its_noise_are_found_and_not_the_controller(lag, delay, noise, drift, samples):
    found = drumloop.identify(logged(lag, delay, noise, drift, samples))
    assert (found.verdict, found.gain, found.delay) == ("good", approx(0.1, rel=0.07), approx(delay, rel=0.07))
    assert found.plant["outlet"]["noise"] == approx(noise, rel=0.15)


def test_a_second_lag_leaves_the_gain_right():
    found = drumloop.identify(logged(60, 30, 0.03, 0.1, 30_000, second_lag=20.0))
    assert found.model == "second-order"
    assert (found.gain, found.path.response_time, found.delay) == approx((0.1, 110, 30), rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_without_a_dither_no_plant_is_written(seed):
    found = drumloop.identify(logged(60, 30, 0.03, 0.1, 30_000, dither=0.0, seed=seed))
    assert (found.verdict, found.plant) == ("unusable", None)
