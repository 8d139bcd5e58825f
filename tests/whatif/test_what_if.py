import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.signal import lfilter, lsim

import drumloop
from drumloop.control.feedforward import LeadLagSettings
from drumloop.logs.read import read_log
from drumloop.models.path import ProcessPath
from drumloop.models.predictor import BrandModel, Predictor

BRANDS = {
    "light": {"gain": 0.1, "time_constant": 20.0, "delay": 30.0, "setpoint": 18.0, "preset": 50.0},
    "dark": {"gain": 0.14, "time_constant": 26.0, "delay": 36.0, "setpoint": 20.0, "preset": 56.0},
}
INLET = {"gain": 1.0, "time_constant": 20.0, "delay": 45.0}
SIGNALS = {"inlet_flow": {"nominal": 3600.0, "gain": 0.0}, "inlet_moist": {"nominal": 12.0, **INLET}}
PLANT = {"kind": "fopdt", "sample_time": 1.0, "band": 0.5, "brands": BRANDS, "signals": SIGNALS}
EACH, TRANSIT = 3000, 50
TAKE_OVER = slice(1500, 1700)


def brand_model(gain, time_constant, delay, setpoint, preset):
    paths = ProcessPath(gain, time_constant, delay), ProcessPath(0.0, 1.0, 0.0), ProcessPath(**INLET)
    return BrandModel(setpoint, (preset, 3600.0, 12.0), paths)


PREDICTOR = Predictor(("valve", *SIGNALS), 5.0, 1.0, {name: brand_model(**one) for name, one in BRANDS.items()})
SLOW_PI = {"kind": "pid", "name": "slow", "kp": 0.5, "ti": 40.0}


def line(controller, gain_factor=1.0):
    """Two batches in a true closed loop. An operator starts each, and takes over once in the first."""
    random, age = np.random.default_rng(0), np.tile(np.arange(EACH), 2) - 400
    brands = np.repeat(list(BRANDS), EACH)
    flow = np.where((age >= 0) & (age < 2400), 3600 + random.normal(0, 20, len(age)), 0.0)
    inlet = lfilter([0.5 * np.sqrt(2 / 120)], [1, 1 / 120 - 1], random.normal(size=len(age)))
    load = lfilter([1 - np.exp(-1 / 20)], [1, -np.exp(-1 / 20)], np.roll(inlet, 46)) + random.normal(0, 0.05, len(age))
    leaf, manual = np.roll(flow, TRANSIT) > 0, age < 120
    manual[TAKE_OVER] = True
    stepper, valves, wetted, rows = drumloop.Stepper(controller, PLANT, PREDICTOR), [50.0] * 40, 0.0, []
    for k, name in enumerate(brands):
        brand = BRANDS[name]
        outlet = brand["setpoint"] + wetted + load[k] if leaf[k] else 3.0
        row = {"outlet_moist": outlet, "inlet_flow": flow[k], "inlet_moist": 12 + inlet[k], "brand": name}
        move = stepper.step(brand["setpoint"], row | {"valve": valves[-1]}, manual[k])
        valves.append(brand["preset"] + 3 * (age[k] > 120) if manual[k] else move.valve)
        drive = gain_factor * brand["gain"] * (valves[-1 - int(brand["delay"])] - brand["preset"])
        wetted += (drive - wetted) * (1 - np.exp(-1 / brand["time_constant"]))
        rows.append(row | {"time": float(k), "valve": valves[-1], "setpoint": brand["setpoint"]})
    return pl.DataFrame(rows).with_columns(mode=np.where(manual, "MAN", "AUTO"))


def replayed(log, controllers="pid-ff", plant=PLANT, predictor=PREDICTOR, **options):
    return drumloop.compare(log=log, plant=plant, controllers=controllers, predictor=predictor, **options)


def row(rows, controller):
    return next(one for one in rows if one["controller"] == controller)


def edited(log, column, rows, value):
    values = log[column].to_numpy().copy()
    values[rows] = value
    return log.with_columns(pl.Series(column, values))


def identified(verdict="weak", **intervals):
    evidence = {"verdict": verdict, "intervals": intervals}
    return PLANT | {"brands": {name: one | {"identified": evidence} for name, one in BRANDS.items()}}


@pytest.fixture(scope="module")
def day():
    return line(SLOW_PI)


@pytest.fixture(scope="module")
def found(day):
    return replayed(day, ["pid", "pid-ff", "simple-pid"], old=SLOW_PI, spike=np.inf)


def test_as_logged_is_what_assess_says(day, found):
    today = drumloop.assess(day, spike=np.inf)
    for key in ("std", "out_of_band", "off_spec", "off_spec_mass", "cpk", "travel"):
        assert row(found.results, "as logged")[key] == approx(getattr(today, key), rel=1e-9)
    for name, rows in found.brands.items():
        assert row(rows, "as logged")["off_spec"] == approx(today.brands[name]["off_spec"], rel=1e-9)
    assert list(found.brands) == list(BRANDS) and {one["scenario"] for one in found.results} == {"log"}


@pytest.mark.parametrize("controller", ["pid", "pid-ff", "simple-pid"])
def test_on_a_linear_line_the_replay_is_the_closed_loop(found, controller):
    true = line(controller)
    leaf = (found.day.made.masses > 0) & (true["outlet_moist"].to_numpy() > 3)
    for column in ("valve", "outlet_moist"):
        assert found.signals(controller)[column].to_numpy()[leaf] == approx(true[column].to_numpy()[leaf], abs=1e-6)


def test_the_old_controller_gives_the_log_back_and_is_never_the_best(day, found):
    assert found.signals("slow")["valve"].to_numpy() == approx(day["valve"].to_numpy(), abs=1e-6)
    assert found.best == "pid-ff" and row(found.results, "pid-ff")["std"] < 0.5 * row(found.results, "slow")["std"]
    assert replayed(line("pid-ff"), "pid", old="pid-ff").best == "as logged"


@settings(max_examples=9)
@given(
    st.sampled_from(["first-order", "second-order", "integrating"]),
    st.sampled_from([0.1, -0.02]),
    st.floats(2, 30),
    st.integers(0, 20),
)
def test_the_reading_changes_by_the_paths_response_to_the_difference(model, gain, lag, delay):
    second = 8.0 if model == "second-order" else 0.0
    plant = {"kind": "fopdt", "model": model, "gain": gain, "time_constant": lag, "second_time_constant": second}
    path = ProcessPath(gain, lag, delay, second, model == "integrating")
    predictor = Predictor(("valve",), 2.0, 1.0, {"A": BrandModel(10.0, (50.0,), (path,))})
    time = np.arange(900.0)
    log = {"time": time, "valve": 50 + np.sin(time / 70), "outlet_moist": 10 + 0.2 * np.sin(time / 40)}
    plant |= {"delay": float(delay), "setpoint": 10.0, "sample_time": 1.0}
    new = replayed(log, "pid", plant, predictor, setpoint=10.0).signals("pid")
    difference = np.append(np.zeros(delay), new["valve"] - log["valve"])[: len(time)]
    stage = [1, 0] if path.integrating else [second, 1] if second else [1]
    _, expected, _ = lsim(([gain], np.polymul([lag, 1], stage)), difference, time, interp=False)
    assert np.ptp(expected) > 0.05
    assert new["outlet_moist"].to_numpy() - log["outlet_moist"] == approx(expected, abs=1e-5)


def test_a_controller_never_sees_the_future(day, found):
    later = slice(1200, None)
    other = edited(day, "inlet_moist", later, 13.0)
    other = edited(other, "outlet_moist", later, day["outlet_moist"].to_numpy()[later] + 0.3)
    same = replayed(other, spike=np.inf).signals("pid-ff")["valve"] == found.signals("pid-ff")["valve"]
    assert same[:1200].all() and not same[1200:1210].all()


def test_in_manual_the_logged_command_stands_and_the_hand_back_has_no_bump(day, found):
    valve, manual = found.signals("pid")["valve"].to_numpy(), (day["mode"] == "MAN").to_numpy()
    assert (valve[manual] == day["valve"].to_numpy()[manual]).all()
    error = abs(found.signals("pid")["outlet_moist"][TAKE_OVER.stop] - 18.0)
    assert np.abs(valve[TAKE_OVER.stop : TAKE_OVER.stop + 5] - 53.0).max() < 1.5 * error


def test_a_line_that_has_no_controller_yet_gets_one_unless_its_mode_says_manual(day):
    by_hand = day.with_columns(valve=50.0 + 6 * (pl.col("brand") == "dark"), mode=pl.lit("MAN"))
    assert replayed(by_hand).best == "as logged"
    assert replayed(by_hand.drop("mode")).best == "pid-ff"


def test_without_a_mode_a_valve_that_waits_for_leaf_is_not_taken_for_manual(day):
    manual = replayed(day.drop("mode")).day.manual
    assert manual[TAKE_OVER].mean() > 0.9 and not manual[EACH + 400 : EACH + 520].any()


def test_a_brand_that_would_have_done_worse_is_named(day):
    hot = {"kind": "pid", "brands": {"dark": {"kp": 12.0, "ti": 20.0}}}
    result = replayed(day, hot)
    assert result.losing_brands == ["dark"] and "On dark" in " ".join(result.to_dict()["verdict"])


@pytest.mark.parametrize("value", [np.nan, -9999.0])
def test_where_the_logged_valve_is_unknown_nothing_is_claimed(day, value):
    new = replayed(edited(day, "valve", slice(800, 1300), value)).signals("pid-ff")
    assert new["outlet_moist"][1100:1300].to_numpy() == approx(day["outlet_moist"][1100:1300].to_numpy(), abs=1e-4)
    assert new["valve"].is_finite().all() and np.ptp(new["valve"][1310:1490].to_numpy()) > 1


@pytest.mark.parametrize("column", ["outlet_moist", "inlet_moist", "inlet_flow", "setpoint"])
def test_a_gap_in_any_signal_leaves_the_rest_of_the_day_as_it_was(day, found, column):
    result = replayed(edited(day, column, slice(800, 1000), np.nan), spike=np.inf)
    assert result.signals("pid-ff")["valve"].is_between(30, 70).all()
    assert row(result.brands["dark"], "pid-ff")["std"] == approx(row(found.brands["dark"], "pid-ff")["std"], rel=0.02)


def test_a_frozen_probe_stays_frozen_and_is_not_scored(day):
    result = replayed(edited(day, "outlet_moist", slice(800, 1200), 18.9), "pid")
    assert np.ptp(result.outcomes["pid"].trace.change[801:1200]) == 0
    assert result.signals("pid")["outlet_moist"][801:1200].is_null().all()


def test_an_interlock_shuts_the_valve_for_every_controller(day):
    stopped = (day["inlet_flow"] == 0).to_numpy()
    shut = edited(day, "valve", stopped, 0.0).with_columns(mode=pl.lit("AUTO"))
    valve = replayed(shut).signals("pid-ff")["valve"].to_numpy()
    assert (valve[stopped] == 0).all() and valve[EACH + 400] == approx(56, abs=5)


def test_a_controller_that_cannot_see_the_belt_is_held_while_it_is_empty(day):
    plant = PLANT | {"signals": {}}
    result = replayed(day.with_columns(mode=pl.lit("AUTO")), "pid", plant, PREDICTOR.valve_only())
    assert result.signals("pid")["valve"].max() < 70


def test_the_range_holds_the_truth_where_the_gain_is_within_its_interval():
    log, true = line(SLOW_PI, gain_factor=1.5), drumloop.assess(line("pid-ff", gain_factor=1.5)).brands["light"]
    wide = row(replayed(log, plant=identified(gain=0.06, delay=3.0)).brands["light"], "pid-ff")
    narrow = row(replayed(log, plant=identified(gain=0.005, delay=1.0)).brands["light"], "pid-ff")
    assert narrow["std_high"] < true["std"] < wide["std_high"] and wide["std_low"] < wide["std"]


def test_the_models_verdict_comes_first_and_a_gain_that_it_cannot_promise_is_not_promised(day):
    lines = list(replayed(day, plant=identified(gain=0.3, delay=30.0)).summary())
    assert "is weak" in lines[0] and any("too uncertain to tell" in str(one) for one in lines)
    assert "would have done better" in replayed(day, plant=identified("good", gain=0.005)).to_dict()["verdict"][0]


def test_it_says_when_the_predictor_learnt_from_this_log_and_takes_its_columns(day):
    columns = {"valve": "OUT", "outlet_moist": "PV", "inlet_flow": "WT", "inlet_moist": "MT"}
    log = day.rename(columns | {"brand": "recipe"})
    provenance = {"hash": read_log(log).hash, "columns": columns, "brand": "recipe"}
    predictor = replace(PREDICTOR, provenance=provenance)
    result = replayed(log, predictor=predictor)
    assert result.learnt_from_log and "this very log" in " ".join(result.to_dict()["verdict"])
    assert list(result.brands) == list(BRANDS) and not replayed(log[:-1], predictor=predictor).learnt_from_log


def test_a_controller_without_a_network_is_not_ranked_as_an_elman_one(day, monkeypatch):
    monkeypatch.setattr(LeadLagSettings, "uses_network", True)  # which saves compiling another law
    result = replayed(day, ["pid", "pid-ff"])
    assert row(result.results, "pid-ff")["iae"] < row(result.results, "pid")["iae"]
    assert result.leader == "pid" and result.without_network == ["pid-ff"]
    assert "pid-ff (no network)" in result._repr_html_()


def test_a_coarser_log_and_an_unknown_brand_are_named(day, found):
    result = replayed(day[::5].with_columns(pl.col("brand").replace("dark", "new")))
    said = " ".join(result.to_dict()["verdict"])
    assert "a row every 5 s" in said and "no model of new" in said
    assert row(result.brands["light"], "pid-ff")["std"] == approx(row(found.brands["light"], "pid-ff")["std"], rel=0.15)


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_page_opens_with_the_picture_and_keeps_names_as_text(day, tmp_path, lang):
    name = "=1<script>"
    mine = {"based_on": "pid-ff", "name": name}
    day.write_csv(tmp_path / "day.csv")
    replayed(tmp_path / "day.csv", mine, identified(gain=0.01), out=tmp_path, lang=lang)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page and page.index("<svg") < page.index('class="headline"') < page.index("<table")
    words = re.sub(r"<style.*?</style>|<[^>]*>", " ", page, flags=re.S)
    assert bool(re.search(r" (the|of|and|off-spec) ", words)) == (lang == "en")
    assert pl.read_csv(tmp_path / "scores.csv")["controller"].to_list() == ["as logged", f"'{name}"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenarios": "load-step"}, "do not apply to a log"),
        ({"limits": {"std": 0.1}}, "do not apply to a log"),
        ({"log": None, "brand": "recipe"}, "is about a log, and there is none"),
        ({"inptu": "valve"}, "Did you mean 'input'"),
        ({"controllers": {"based_on": "pid", "name": "as logged"}}, "another name"),
        ({"plant": {"kind": "fopdt", "gain": 2.0, "time_constant": 9.0, "delay": 9.0}}, "not of one line"),
        ({"input": "inlet_flow", "disturbances": "inlet_moist"}, "outside the 0 to 100"),
    ],
)
def test_bad_input_is_refused_with_its_mend(day, options, message):
    with pytest.raises(drumloop.InputError, match=message):
        replayed(**{"log": day} | options)


def test_a_signal_that_a_controller_needs_must_be_in_the_log(day):
    with pytest.raises(drumloop.InputError, match="no column for inlet_moist, which pid-ff reads"):
        replayed(day.drop("inlet_moist"))


def test_the_command_reads_the_log_as_identify_did(cli, drum_log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    drum_log.rename({"valve": "OUT", "outlet_moist": "PV"}).write_csv("log.csv")
    drumloop.identify("log.csv", "OUT", "PV", ["inlet_flow", "inlet_moist"], out="line.toml")
    done = cli("compare", "--log", "log.csv", "--plant", "line.toml", "--controller", "pid-ff", "--json")
    assert done.status == 0 and [one["controller"] for one in done.json["results"]] == ["as logged", "pid-ff"]
    assert done.json["best"] == "pid-ff" and (tmp_path / "drumloop-report" / "report.html").exists()
