"""The fit's parts, against exact likelihoods and numerical derivatives."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.signal import lfilter

import drumloop
from drumloop.identification.dataset import Dataset
from drumloop.identification.first_order import first_order_problem
from drumloop.identification.rows import Stretch
from drumloop.identification.spectrum import Spectrum
from drumloop.logs.filters import bursts
from drumloop.models.path import ProcessPath


def rows_of(valve, outlet):
    return Dataset(("valve",), [Stretch(valve[None], outlet)], 1.0).all_rows("A", 1, lead_in=True)


def test_the_transform_makes_a_random_walk_independent():
    walk = np.tril(np.ones((60, 60)))
    transform = Spectrum(rows_of(np.zeros(60), np.arange(60.0))).transform(np.eye(60))
    frequency = np.pi * np.arange(1, 60) / 60
    assert transform.T @ walk @ walk.T @ transform == approx(np.diag((2 * np.sin(frequency / 2)) ** -2.0), abs=1e-9)


def test_the_spectrum_of_an_autoregression_is_found():
    noise = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=20_000))
    spectrum = Spectrum(rows_of(np.zeros(20_000), noise))
    found = spectrum.fit(spectrum.transform(noise[None])[0] ** 2)
    true, shown = np.abs(1 - 0.9 * np.exp(-1j * spectrum.frequency)) ** -2.0, spectrum.frequency > 0.05
    assert found.variance[shown] == approx(true[shown], rel=0.12)


@pytest.mark.parametrize("integrating", [False, True])
def test_the_derivatives_are_those_of_the_run(integrating):
    rows = rows_of(np.random.default_rng(0).normal(size=200), np.arange(200.0))
    problem = first_order_problem(rows, 20, np.zeros(200, dtype=bool))
    problem = replace(problem, two_stage=problem.present, integrating=integrating)
    parameters = np.array([-2.0, 9.0, 3.4, 1.5, 0, 0])
    for index in np.flatnonzero(problem.free):
        step = 1e-6 * np.eye(6)[index]
        slope = (problem.run(parameters + step) - problem.run(parameters - step)) / 2e-6
        assert problem.derivatives(parameters)[index] == approx(slope, abs=1e-6)


@settings(max_examples=10)
@given(st.sampled_from([-0.3, 50.0]), st.floats(0.2, 0.9), st.floats(1, 20), st.sampled_from([0.1, 1.0, 60.0]))
def test_a_clean_test_of_two_lags_is_fitted_closely(gain, ratio, delay, dt):
    true = ProcessPath(gain, 40 * dt, delay * dt, 40 * ratio * dt)
    valve = np.repeat([50.0, 56, 44, 53, 50], 200)
    found = drumloop.identify({"valve": valve, "outlet_moist": true.response(valve, dt, 50)}, dt=dt)
    assert (found.model, found.gain) == ("second-order", approx(gain, rel=2e-3))
    assert (found.path.response_time, found.delay) == approx((true.response_time, true.delay), abs=0.3 * dt)


def test_intervals_hold_on_short_tests_with_drift():
    """The worst case: a drift that moves the gain by 5%, and is too slight to be seen beside the noise."""
    valve, held = np.repeat([0.0, 1, 0], [40, 130, 130]), 0
    for seed in range(30):
        random = np.random.default_rng(seed)
        noise = random.normal(0, 0.03, 300) + np.cumsum(random.normal(0, 0.006, 300))
        found = drumloop.identify(
            {"valve": valve, "outlet_moist": ProcessPath(1, 25, 10).response(valve, 1) + noise}, dt=1
        )
        held += abs(found.gain - 1) <= found.brands["A"].intervals["valve"].gain < 0.5
    assert held >= 0.8 * 30


@given(st.integers(1, 40), st.floats(-0.3, 0.3))
def test_a_burst_is_found_on_any_slope_and_a_step_is_not_one(length, slope):
    values, expected = slope * np.arange(200.0), np.zeros(200, dtype=bool)
    expected[50 : 50 + length] = True
    values += 5 * (np.arange(200) >= 140) - 9 * expected
    assert (bursts(values, 2.0, 40) == expected).all()


def test_a_quick_process_that_jumps_with_its_valve_has_no_bursts():
    random = np.random.default_rng(0)
    valve = np.repeat(random.choice([0.0, 1], 60), 20)
    found = drumloop.identify({"valve": valve, "outlet_moist": np.roll(valve, 8) + random.normal(0, 0.01, 1200)}, dt=1)
    assert (found.gain, found.rmse) == (approx(1, rel=0.01), approx(0.01, abs=0.06))


def test_the_plot_has_the_residual_and_no_line_across_a_gap(stepped):
    log = stepped()
    log["valve"][500:560] = np.nan
    axes = drumloop.identify(log).plot().axes
    assert axes[1].get_ylabel() == "residual"
    for line in (*axes[0].lines, axes[1].lines[-1], *axes[2].lines):
        assert np.nanmax(np.diff(line.get_xdata())) < 2


def test_a_drift_that_matches_a_disturbances_integral_gives_it_no_path(stepped):
    log, feed = stepped(), np.random.default_rng(0).normal(0, 1, 1050)
    log["outlet_moist"] += 0.02 * np.cumsum(feed)
    found = drumloop.identify(log | {"feed": 100 + feed}, disturbances="feed")
    assert found.brands["A"].paths["feed"].time_constant <= 1050 / 2
    assert found.plant["setpoint"] == approx(log["outlet_moist"].mean(), abs=0.5)
