from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import drumloop
from drumloop.config.files import read_toml
from drumloop.models.path import ProcessPath
from drumloop.simulation.plant import load_plant

EXPORTS = Path(__file__).parents[1] / "logs" / "exports"
CHINESE = ("gbk-title-units.csv", "time-per-tag.xlsx")


@pytest.mark.parametrize("path", sorted(EXPORTS.iterdir()), ids=lambda path: path.name)
def test_every_export_gives_its_plant(path):
    found = drumloop.identify(path, *(("蒸汽阀开度", "出口含水率") if path.name in CHINESE else ()))
    assert (found.gain, found.delay, found.verdict) == (approx(0.1, rel=0.03), approx(35, abs=1.5), "good")


@given(st.sampled_from([-3.0, 0.02, 40.0]), st.floats(2, 60), st.floats(0, 70), st.sampled_from([0.08, 1.0, 60.0]))
def test_a_clean_step_test_is_fitted_exactly(stepped, gain, lag, delay, dt):
    found = drumloop.identify(stepped(gain, lag * dt, delay * dt, noise=0, dt=dt))
    assert (found.gain, found.time_constant) == approx((gain, lag * dt), rel=2e-3)
    assert found.delay == approx(delay * dt, abs=0.05 * dt)
    assert load_plant(found.plant).first.gain == found.gain


def test_a_step_made_before_the_log_needs_input_before():
    time = np.arange(900.0)
    log = {"time": time, "q": np.full(900, 50.0), "t": 23 + 40 * -np.expm1(-np.maximum(time - 15.5, 0) / 150)}
    assert "--input-before" in drumloop.identify(log, "q", "t").reason
    found = drumloop.identify(log, "q", "t", input_before=0)
    assert (found.gain, found.time_constant, found.delay) == approx((0.8, 150, 15.5), rel=1e-3)


def test_spikes_gaps_and_a_frozen_probe_leave_the_fit_alone(stepped):
    log = stepped()
    outlet = log["outlet_moist"]
    outlet[[200, 410, 640]] += 6
    outlet[480:520], outlet[780:880] = np.nan, outlet[780]
    log["valve"][330:360] = np.nan
    found = drumloop.identify(log)
    assert (found.gain, found.delay) == approx((0.1, 35), rel=0.02) and found.rmse < 0.04
    assert {"spikes", "frozen readings"} <= {entry.reason for entry in found.dropped}


@pytest.mark.parametrize("controller", ["pid", "pid-ff"])
def test_a_closed_loop_log_gives_the_valve_and_the_disturbances(logged, controller):
    found = drumloop.identify(logged(4, controller=controller))
    assert (found.gain, found.delay, found.verdict) == (approx(0.1, rel=0.1), approx(39, abs=3), "good")
    assert found.brands["A"].paths["inlet_flow"].gain == approx(-8.5 / 4000, rel=0.12)
    plant = load_plant(found.plant)
    assert (plant.first.setpoint, plant.band, plant.outlet.noise) == approx((19.5, 0.5, 0.06), rel=0.15)


def test_each_brand_gets_its_own_paths(logged):
    found = drumloop.identify(logged(6, events=[{"kind": "brand", "at": 12000.0, "to": "C"}]))
    brands = load_plant(found.plant).brands
    assert (brands["A"].delay, brands["C"].delay, brands["C"].setpoint) == approx((39.5, 32.5, 19), rel=0.05)


def test_a_log_that_cannot_show_the_plant_is_never_good(logged, stepped):
    test, noise = stepped(), np.random.default_rng(1).normal(19, 0.1, 1050)
    logs = {
        "no dither": logged(dither=0.0),
        "no dither, with feedforward": logged(dither=0.0, controller="pid-ff"),
        "a constant valve": test | {"valve": np.full(1050, 50.0)},
        "a disturbance in step with the valve": test | {"inlet_moist": test["valve"] / 5},
        "an outlet of noise": test | {"outlet_moist": noise},
        "too short": {name: values[100:215] for name, values in test.items()},
        "ten rows": {name: values[145:155] for name, values in test.items()},
    }
    for name, log in logs.items():
        found = drumloop.identify(log)
        assert found.verdict != "good" and found.step_test.length > found.step_test.hold > 0, name


def test_the_command_writes_a_plant_only_from_a_usable_log(cli, stepped, tmp_path):
    log, out = tmp_path / "log.csv", tmp_path / "plant.toml"
    pl.DataFrame(stepped() | {"valve": np.full(1050, 50.0)}).write_csv(log)
    done = cli("identify", log, "--out", out, "--json")
    assert (done.status, done.json["verdict"], done.json["gain"], out.exists()) == (1, "unusable", None, False)
    pl.DataFrame(stepped()).rename({"valve": "<b>steam"}).write_csv(log)
    assert cli("identify", log).status == 2
    assert cli("identify", log, "--input", "<b>steam", "--out", log).status == 2
    assert cli("identify", log, "--input", "<b>steam", "--out", out).status == 0
    assert load_plant(out).first.gain == approx(0.1, rel=0.02)
    assert "<b>steam" not in (tmp_path / "plant.identify.html").read_text()


@pytest.mark.parametrize("seed", range(6))
def test_a_fading_step_before_a_ramp_is_not_taken_for_a_long_delay(seed):
    valve = 40 + np.arange(3000) / 150
    outlet = 18 + ProcessPath(0.1, 60, 30).response(valve - 50, 1.0) + np.random.default_rng(seed).normal(0, 0.03, 3000)
    found = drumloop.identify({"valve": valve, "outlet_moist": outlet}, dt=1)
    assert (found.gain, found.time_constant, found.delay) == approx((0.1, 60, 30), rel=0.15)


def test_a_sine_test_that_starts_with_a_step_is_an_open_loop():
    valve = 50 + 50 * np.sin(np.arange(900) * np.pi / 150)
    outlet = 22 + ProcessPath(0.7, 150, 16).response(valve, 1.0) + np.random.default_rng(0).normal(0, 0.1, 900)
    found = drumloop.identify({"valve": valve, "outlet_moist": outlet}, dt=1)
    assert (found.gain, found.delay, found.verdict) == (approx(0.7, rel=0.03), approx(16, abs=1), "good")


def test_identify_replaces_its_own_unedited_file(stepped, tmp_path):
    out = tmp_path / "plant.toml"
    drumloop.identify(stepped(), out=out)
    out.write_bytes(out.read_text().replace("\n", "\r\n").encode())
    drumloop.identify(stepped(gain=0.2), out=out)
    assert (read_toml(out)["gain"], list(tmp_path.iterdir())) == (approx(0.2, rel=0.02), [out])


@pytest.mark.parametrize(
    "edit",
    [lambda text: text + "# checked\n", lambda text: text.replace("high = 100", "high = 80"), lambda _: "band = 1"],
)
def test_identify_leaves_a_users_file_alone(stepped, tmp_path, edit):
    out = tmp_path / "plant.toml"
    drumloop.identify(stepped(), out=out)
    out.write_text(theirs := edit(out.read_text()))
    with pytest.raises(drumloop.InputError, match="would be lost"):
        drumloop.identify(stepped(), out=out)
    assert out.read_text() == theirs


def test_a_plant_file_without_a_checksum_is_kept_as_a_copy(stepped, tmp_path):
    out = tmp_path / "plant.toml"
    out.write_text(theirs := "# From drumloop identify. Verdict: good.\nband = 0.3\n")
    assert drumloop.identify(stepped(), out=out).backup.read_text() == theirs
    assert read_toml(out)["gain"] == approx(0.1, rel=0.02)


@pytest.mark.parametrize("disturbances", [(), ["WT100"]])
def test_stops_are_found_under_any_name_of_the_flow(stepped, disturbances):
    test, random = stepped(), np.random.default_rng(1)
    running = np.repeat([True, False], [1050, 400])
    log = {
        "valve": np.append(test["valve"], np.full(400, 50)),
        "outlet_moist": np.append(test["outlet_moist"], random.normal(3, 0.03, 400)),
        "WT100": np.where(running, random.normal(4000, 20, 1450), 0),
    }
    found = drumloop.identify(log, disturbances=disturbances, dt=1)
    assert (found.gain, found.delay) == (approx(0.1, rel=0.03), approx(35, abs=1.5))


def test_a_flow_that_the_valve_shuts_off_shows_no_stop():
    valve, random = np.repeat([0.0, 50, 0, 50, 0], 300), np.random.default_rng(0)
    outlet = ProcessPath(2, 5, 3).response(valve, 1) + random.normal(0, 0.1, 1500)
    log = {"valve": valve, "outlet_moist": outlet, "flow": valve * random.normal(1, 0.01, 1500)}
    assert drumloop.identify(log, dt=1).gain == approx(2, rel=0.01)
