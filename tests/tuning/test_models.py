"""`tune` on second-order and integrating plants, and on models that come with intervals."""

import control
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

import drumloop

TWO_LAGS = {"kind": "fopdt", "gain": -0.6, "time_constant": 120.0, "second_time_constant": 60.0, "delay": 10.0}
LEVEL = {"kind": "fopdt", "model": "integrating", "gain": 0.004, "time_constant": 0.0, "delay": 8.0}
HOT_END = {"kind": "fopdt", "gain": 2.35, "time_constant": 300.0, "delay": 8.0}
SAMPLED = {"sample_time": 1.0}


class TrueLoop:
    """By python-control's sampling, at 1 s. The delay is whole samples."""

    def __init__(self, plant):
        last = [1, 0] if plant.get("model") == "integrating" else [plant.get("second_time_constant", 0), 1]
        held = control.c2d(control.tf([plant["gain"]], np.polymul([plant["time_constant"], 1], last)), 1.0)
        self.z = np.exp(1j * np.maximum(np.linspace(0, np.pi, 4097), 1e-5))
        self.plant = held(self.z) * self.z ** -plant["delay"]

    def sensitivity(self, kp, ti, td, smoothing):
        tustin = 2 * (self.z - 1) / (self.z + 1)
        return 1 / (1 + kp * (1 + self.z / (self.z - 1) / ti + td * tustin / (smoothing * tustin + 1)) * self.plant)

    def ms(self, *gains):
        return np.abs(self.sensitivity(*gains)).max()

    def iae(self, *gains):
        return np.abs(np.fft.irfft(self.plant * self.sensitivity(*gains) / (1 - 1 / self.z))).sum()

    def least_iae(self, start):
        def gains(logarithms):
            kp, ti, td = start * np.exp(logarithms)
            return kp, ti, td, max(td / 10, 0.5)

        limit = {"type": "ineq", "fun": lambda at: 1.6 - np.abs(self.sensitivity(*gains(at)))[:600]}
        found = minimize(
            lambda at: np.log(self.iae(*gains(at))), [0, 0, 0], bounds=[(-0.7, 0.7)] * 3, constraints=limit
        )
        assert self.ms(*gains(found.x)) < 1.61
        return np.exp(found.fun)


def identified(plant, verdict="good", **intervals):
    return plant | SAMPLED | {"identified": {"verdict": verdict, "intervals": intervals}}


@pytest.mark.parametrize(
    ("plant", "by_hand"),
    [
        (TWO_LAGS, (-14, 70, 26)),
        (LEVEL, (15, 28, 3.5)),
        (LEVEL | {"time_constant": 40.0}, (15, 55, 20)),
        (HOT_END, (8, 25, 3.5)),
    ],
)
def test_a_good_tight_model_comes_near_the_best_pid(plant, by_hand):
    tuning = drumloop.tune(identified(plant, gain=0.02 * abs(plant["gain"]), delay=0.3))
    true, gains = TrueLoop(plant), tuning.values.values()
    assert tuning.period == 1
    assert tuning.ms == pytest.approx(true.ms(*gains), rel=2e-3) and tuning.ms <= 1.6
    assert true.iae(*gains) < 1.1 * true.least_iae(by_hand)


@settings(max_examples=4)
@given(st.booleans(), st.sampled_from([-30.0, 0.02]), st.floats(-1, 3.5), st.floats(-1.3, 0.7), st.floats(1.2, 2.0))
def test_the_ms_limit_is_used_on_any_two_stages(integrating, gain, lag_exponent, ratio_exponent, limit):
    lag = 10**lag_exponent
    own = {"model": "integrating", "gain": gain / lag} if integrating else {"second_time_constant": lag / 2}
    plant = {"kind": "fopdt", "gain": gain, "time_constant": lag, "delay": lag * 10**ratio_exponent} | own
    tuning = drumloop.tune(plant, ms=limit)
    assert tuning.passed and 0.98 * limit < tuning.ms <= limit


def test_a_second_lag_that_may_be_dead_time_is_allowed_for():
    model, truth = TWO_LAGS | {"second_time_constant": 20.0, "delay": 3.0}, TWO_LAGS | {"second_time_constant": 13.0}
    trusting = drumloop.tune(model | SAMPLED)
    wary = drumloop.tune(identified(model, second_time_constant=7.0, delay=7.0, response_time=0.5))
    assert TrueLoop(truth).ms(*wary.values.values()) <= 1.8 < 3 < TrueLoop(truth).ms(*trusting.values.values())
    assert "intervals" in wary.binding and 1.75 < wary.to_dict()["brands"]["A"]["interval_ms"] <= 1.8


def test_two_lags_of_which_only_the_sum_is_known_are_safe_at_any_split():
    model = TWO_LAGS | {"time_constant": 94.0, "second_time_constant": 94.0}
    tuning = drumloop.tune(identified(model, time_constant=106, second_time_constant=106, delay=18, response_time=12))
    for second in (0.0, 30.0, 60.0, 91.0):
        truth = model | {"time_constant": 182 - second, "second_time_constant": second, "delay": 28.0}
        assert TrueLoop(truth).ms(*tuning.values.values()) <= 1.8


def test_a_weak_model_survives_a_truth_far_outside_its_intervals(tmp_path):
    model = {"kind": "fopdt", "gain": 0.055, "time_constant": 29.0, "delay": 32.0}
    weak = identified(model, "weak", gain=0.012, time_constant=7.0, delay=1.0)
    tuning = drumloop.tune(weak, {"kind": "pid", "period": 1.0}, out=tmp_path / "tuned.toml")
    assert TrueLoop(model | {"gain": 0.1, "time_constant": 22.0, "delay": 37.0}).ms(*tuning.values.values()) < 2.2
    assert "The model was weak" in (tmp_path / "tuned.toml").read_text()


def test_a_controller_with_a_model_keeps_the_limit_over_the_intervals_too():
    tuning = drumloop.tune(identified(HOT_END | {"time_constant": 20.0}, "weak", gain=0.7), "smith")
    assert tuning.ms < 1.4 and 1.55 < tuning.interval_ms["A"] <= 1.6


def test_gains_that_noise_would_drive_into_the_valves_limits_are_not_given():
    tuning = drumloop.tune(LEVEL | SAMPLED | {"time_constant": 25.0, "preset": 10.0, "outlet": {"noise": 0.5}})
    assert "noise" in tuning.binding and "With a quiet probe" in " ".join(tuning.sentences())
    tuned, present, simc = (tuning.candidates[name].iae["load-step"] for name in ("tuned", "present", "SIMC"))
    assert tuning.passed and tuned < 1.05 * present and tuned < simc / 5


def test_a_noisy_heater_gets_quick_gains_where_they_lower_the_peak_and_is_told_the_price():
    heater = {"kind": "fopdt", "gain": 100.0, "time_constant": 380.0, "second_time_constant": 12.0, "delay": 6.0}
    plant = heater | SAMPLED | {"valve": {"high": 1.0}, "outlet": {"noise": 0.23}}
    tuning, true = drumloop.tune(plant), TrueLoop(heater)
    assert true.iae(*tuning.values.values()) < 1.2 * true.least_iae((0.3, 35, 9))
    assert f"--travel {tuning.calm_travel:.3g}" in " ".join(tuning.sentences())


def test_a_limit_on_travel_can_calm_two_lags_as_far_as_a_pi():
    plant = TWO_LAGS | SAMPLED | {"outlet": {"noise": 0.05}}
    travel = 1.1 * drumloop.tune(plant, pi=True).candidates["tuned"].travel["load-step"]
    assert drumloop.tune(plant, travel=travel).passed


def test_a_loop_that_needs_its_gain_says_so(tmp_path):
    tuning = drumloop.tune(LEVEL | SAMPLED | {"time_constant": 80.0, "delay": 1.0}, report=tmp_path / "page.html")
    assert 0 < tuning.to_dict()["least_gain"] < 0.5
    assert "also unstable below" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(("intervals", "mend"), [({"gain": 3.0}, "gain_range"), ({"delay": 1e5}, "delay_range")])
def test_a_model_that_says_nothing_is_refused_until_the_user_bounds_it(intervals, mend):
    plant = identified(HOT_END | {"time_constant": 30.0}, "unusable", **intervals)
    with pytest.raises(drumloop.InputError, match=f"unusable.*step test.*{mend}"):
        drumloop.tune(plant)
    assert drumloop.tune(plant, gain_range=(1, 4), delay_range=(0, 20)).passed
