import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import drumloop
from drumloop.control.build import load_controller
from drumloop.simulation.conditions import Conditions
from drumloop.simulation.loop import run
from drumloop.simulation.metrics import score
from drumloop.simulation.scenario import load_scenario

SHORTEST = {"kind": "fopdt", "gain": -2.0, "time_constant": 60.0, "delay": 30.0}
BRANDS = {"A": (0.1, 20, 35), "B": (0.0757, 26, 42), "C": (0.1241, 16, 28)}  # the gains are at each preset


def loop(values, period, gain, time_constant, delay, probe_lag=0.0, step=1.0):
    """The sampled loop in closed form: the plant's z-transform between a hold and a mean, summed over its aliases."""
    count, angle = round(period / step), np.geomspace(1e-4 * period / (time_constant + delay), np.pi, 4000)
    back = np.exp(-1j * (angle + 2 * np.pi * np.arange(count)[:, None]) / count)
    whole, part = divmod(delay / step, 1)
    pole, newer = np.exp(-step / time_constant), np.exp(-(1 - part) * step / time_constant)
    plant = gain * back ** (whole + 1) * (1 - newer + (newer - pole) * back) / (1 - pole * back)
    if probe_lag:
        plant *= -np.expm1(-step / probe_lag) * back / (1 - np.exp(-step / probe_lag) * back)
    mean = (1 - back**count) / (1 - back) / count
    back, smoothing = np.exp(-1j * angle), max(values["derivative_filter"], period / 2)
    derivative = values["td"] * (1 - back) / (smoothing * (1 - back) + period / 2 * (1 + back))
    return values["kp"] * (1 + period / values["ti"] / (1 - back) + derivative) * (plant * mean**2).sum(axis=0)


def ms_of(*arguments):
    """Infinite where the loop encircles -1."""
    distance = 1 + loop(*arguments)
    return 1 / np.abs(distance).min() if abs(np.unwrap(np.angle(distance))[-1]) < np.pi else np.inf


def ms_over_drum_box(values, period):
    return max(ms_of(values, period, gain, 20, delay, 4) for gain in (0.08, 0.12) for delay in range(25, 46, 4))


@settings(max_examples=6)
@given(st.sampled_from([-30.0, -0.5, 0.02, 4.0]), st.floats(-1, 3.5), st.floats(-1.3, 0.7), st.floats(1.2, 2.0))
def test_the_ms_limit_holds_and_is_used_on_any_plant(gain, lag_exponent, ratio_exponent, limit):
    path = {"gain": gain, "time_constant": 10**lag_exponent, "delay": 10 ** (lag_exponent + ratio_exponent)}
    tuning = drumloop.tune({"kind": "fopdt", **path}, ms=limit)
    found = ms_of(tuning.values, tuning.period, *path.values(), 0.0, tuning.plant.sample_time)
    assert 0.97 * limit < found <= limit
    assert tuning.ms == pytest.approx(found, rel=1e-3)
    assert tuning.derivative_filter >= tuning.period / 2


@pytest.mark.parametrize(("time_constant", "delay"), [(3.0, 0.0), (2.0, 1.0), (0.3, 0.1)])
def test_a_long_period_does_not_hide_a_fragile_loop(time_constant, delay):
    tuning = drumloop.tune(SHORTEST | {"time_constant": time_constant, "delay": delay, "sample_time": 1.0})
    assert tuning.ms <= 1.6 and "ms" in tuning.binding


def test_no_point_of_a_grid_is_better_under_the_same_limit(exact):
    plant, pid = exact("pid")
    tuning = drumloop.tune(plant, predictor=pid.model.learnt)
    conditions, errors = Conditions(plant, load_scenario("load-step").fitted_to(plant), 0), []
    for ti in np.linspace(30, 62, 9).tolist():
        for td in np.linspace(6, 20, 8).tolist():
            shape = {"kp": 1.0, "ti": ti, "td": td, "derivative_filter": 2.5}
            unit, sizes = loop(shape, 5, 0.1, 60, 30)[::4], np.arange(1, 14, 0.05)
            breaks = np.abs(1 + np.outer(sizes, unit)).min(axis=1) < 1 / 1.6
            best = shape | {"kp": float(sizes[breaks.argmax() - 1])}
            errors.append(score(run(conditions, exact({"kind": "pid", **best})[1])).iae)
    assert tuning.candidates["tuned"].iae["load-step"] <= 1.01 * min(errors)


def test_the_written_file_gives_the_reported_figures_in_compare(cli, tmp_path):
    found = cli("tune", "--plant", "drum", "--controller", "pid", "--out", tmp_path / "mine", "--json").json
    settings = load_controller(tmp_path / "mine")
    assert [getattr(settings, key) for key in ("kp", "ti", "td", "period")] == [
        found[key] for key in ("kp", "ti", "td", "period")
    ]
    [row] = drumloop.compare("load-step", controllers=tmp_path / "mine").results
    assert row["iae"] == pytest.approx(found["candidates"]["tuned"]["iae"]["load-step"])
    assert list(found["candidates"]) == ["tuned", "present", "SIMC", "lambda", "AMIGO", "Ziegler-Nichols"]
    assert row["iae"] <= min(one["iae"]["load-step"] for one in found["candidates"].values() if one["ms"] <= 1.6)
    for brand, path in BRANDS.items():
        assert 1.55 < ms_of(found["brands"][brand], found["period"], *path, 4) <= 1.6
        assert ms_over_drum_box(found["brands"][brand], found["period"]) < 4


def test_one_set_of_gains_stays_one_set_and_keeps_the_limit_on_every_brand():
    tuning = drumloop.tune(controller={"kind": "pid", "kp": 2.0, "ti": 40.0, "low": 10.0}, pi=True)
    assert (tuning.settings.brands, tuning.settings.low, tuning.td) == ({}, 10.0, 0.0)
    assert 1.58 < max(ms_of(tuning.values, 5, *path, 4) for path in BRANDS.values()) <= 1.6
    assert tuning.candidates["present"].values["kp"] == 2.0
    assert tuning.candidates["tuned"].iae["load-step"] < 0.6 * tuning.candidates["present"].iae["load-step"]


def test_the_reading_filter_is_kept_and_counts_in_ms():
    plant = {"kind": "fopdt", "gain": 0.7, "time_constant": 20.0, "delay": 35.0, "sample_time": 1.0}
    present = {"kind": "pid", "kp": 0.25, "ti": 50.0, "reading_filter": 15.0, "period": 1.0}
    tuning = drumloop.tune(plant, present, pi=True)
    angle, pole = np.geomspace(1e-4 / 55, np.pi, 4000), np.exp(-1 / 15)
    filtered = loop(tuning.values, 1.0, 0.7, 20, 35) * (1 - pole) / (1 - pole * np.exp(-1j * angle))
    assert tuning.settings.reading_filter == tuning.to_dict()["reading_filter"] == 15
    assert 1.55 < 1 / np.abs(1 + filtered).min() <= 1.6


def test_robust_holds_ms_over_the_whole_box():
    tuning = drumloop.tune(robust=True)
    assert 1.5 < ms_over_drum_box(tuning.values, tuning.period) <= 1.6
    assert tuning.settings.brands == {}


def test_stability_over_the_box_binds_before_a_loose_ms():
    tuning = drumloop.tune(SHORTEST, ms=4, delay_range=(60, 10), gain_range=(-1.5, -3))
    assert tuning.binding == ("box",)
    assert ms_of(tuning.values, tuning.period, -3, 60, 60) < 10


def test_kf_lands_near_the_inverse_of_the_gain(tmp_path):
    present = {"kind": "elman-ff", "kp": 3.0, "ti": 30.0, "kf": 4.0, "limit": 25.0}
    tuning = drumloop.tune(controller=present, scenarios="production-hour", pi=True, report=tmp_path / "page")
    assert 9 < tuning.kf < 11.5
    assert tuning.limit <= 25
    page = (tmp_path / "page").read_text()
    assert all(text in page for text in (">Kf<", ">limit on Ms<", ">stable over the box<", ">imaginary<"))


def test_a_feedforward_limit_is_never_widened_unasked():
    big = {"duration": 700.0, "events": [{"kind": "step", "signal": "inlet_moist", "at": 50.0, "size": 4.5}]}
    assert drumloop.tune("fopdt", "pid-ff", big).limit == 30
    assert drumloop.tune("fopdt", {"kind": "pid-ff", "limit": 60.0}, big).limit > 30


@pytest.mark.parametrize("kind", ["smith", "linear-mpc"])
def test_controllers_with_a_model_keep_the_limit_on_the_plant_file(exact, kind, tmp_path):
    plant, too_keen = exact("pid")[0], exact("pid", gain=0.07)[1].model.learnt
    tuning = drumloop.tune(plant, kind, predictor=too_keen, out=tmp_path / "tuned.toml")
    assert tuning.margins["A"].ms <= 1.6 < tuning.candidates["present"].ms
    assert tuning.ms > 1.5
    assert load_controller(tmp_path / "tuned.toml").kind == kind


def test_the_travel_limit_holds_on_fresh_seeds():
    tuning = drumloop.tune(travel=30, per_brand=False)
    fresh = drumloop.compare({"based_on": "load-step", "seed": 500}, controllers=tuning.settings)
    assert 25 < fresh.results[0]["travel"] <= 30
    assert (tuning.problem, "travel" in tuning.binding) == (None, True)


def test_a_travel_limit_that_cannot_be_met_is_named_and_nothing_is_written(cli, tmp_path):
    outcome = cli("tune", "--one-set", "--travel", 2, "--out", tmp_path / "tuned.toml")
    assert outcome.status == 1
    assert "limit on valve travel cannot be met" in outcome.out
    assert not list(tmp_path.iterdir())


def test_an_unstable_present_setting_is_shown_as_such_and_does_not_stretch_the_check(tmp_path):
    present = {"kind": "pid", "kp": 80.0, "ti": 0.0, "period": 1.0}
    tuning = drumloop.tune({"based_on": "fopdt", "name": "<b>line</b>"}, present, report=tmp_path / "page.html")
    assert tuning.candidates["present"].ms == np.inf
    assert tuning.outcomes[0].scenario.duration < 1500
    assert 10 < tuning.kp < 15
    page = (tmp_path / "page.html").read_text()
    assert "unstable" in page
    assert "<b>line" not in page


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--ms", 1.0], "--ms"),
        (["--ms", "nan"], "--ms"),
        (["--travel", 0], "--travel"),
        (["--gain-range", -0.1, 0.1], "--gain-range"),
        (["--delay-range", 25, 1e6], "--delay-range"),
        (["--controller", "simple-pid"], "Python"),
        (["--controller", "linear-mpc", "--per-brand"], "--per-brand"),
        (["--plant", "fopdt", "--scenario", "flow-step"], "inlet_flow"),
        (["--out", "."], "folder"),
        (["--out", "same", "--report", "same"], "--report"),
    ],
)
def test_bad_input_names_its_cause(cli, arguments, named):
    outcome = cli("tune", *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert named in outcome.err


def test_the_present_file_is_never_overwritten(cli, tmp_path):
    mine = tmp_path / "mine.toml"
    mine.write_text('kind = "pid"')
    assert cli("tune", "--controller", mine, "--out", mine).status == 2
    assert mine.read_text() == 'kind = "pid"'


def test_a_plant_without_lag_gets_gains_that_can_be_typed_in():
    tuned = drumloop.tune({"kind": "fopdt", "gain": -0.1, "time_constant": 0.3, "delay": 0.0, "sample_time": 1.0})
    assert tuned.ti >= 0.2 and -20 < tuned.kp < -0.1
