import csv
import math
import tomllib
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import drumloop
from drumloop.control.gains import Gains
from drumloop.deployment.blocks import BLOCKS, Law, Wiring
from drumloop.deployment.check import SimulatedBlock, block_ms
from drumloop.deployment.values import parse, plain, spelt, time
from drumloop.simulation.plant import load_plant

TEXTBOOK = {"kind": "pid", "kp": 10.0, "ti": 60.0, "td": 6.0, "period": 5.0}
COOLER = {"kind": "fopdt", "gain": -2.0, "time_constant": 40.0, "delay": 10.0, "valve": {"low": 4.0, "high": 20.0}}


def terms(result):
    return [result.values[name] for name in BLOCKS[result.block].terms]


@pytest.mark.parametrize(
    ("block", "options", "expected"),
    [
        ("fb41", {}, [10, "T#60s", "T#6s"]),
        ("fb41", {"percent": True}, [3, "T#60s", "T#6s"]),
        ("pid-compact", {}, [10, 60, 6]),
        ("logix-pid", {}, [3, 0.05, 18]),
        ("pide", {}, [3, 3.0, 0.3]),
        ("logix-pid", {"dependent": True}, [3, 1.0, 0.1]),
        ("pide", {"dependent": True}, [3, 1.0, 0.1]),
    ],
)
def test_the_manuals_conversions_hold_both_ways(block, options, expected):
    there = drumloop.plc(TEXTBOOK, block, plant="fopdt", span=30, **options)
    assert terms(there) == expected
    assert there.passed
    old = dict(zip(BLOCKS[block].terms, expected, strict=True)) | ({"D_SEL": True} if block == "fb41" else {})
    back = drumloop.plc(block=block, old=old, span=30, **options)
    assert back.gains[:3] == pytest.approx((10, 60, 6))


@given(
    st.sampled_from(list(BLOCKS)),
    st.floats(0.001, 1000),
    st.sampled_from([-1, 1]),
    st.just(0.0) | st.floats(1, 5000),
    st.just(0.0) | st.floats(1, 500),
    st.floats(0.1, 5000),
    st.booleans(),
)
def test_any_gains_come_back_within_the_rounding(name, size, sign, ti, td, span, dependent):
    block, gains = BLOCKS[name], Gains(sign * size, ti, td, td / 5)
    wiring = Wiring(span, (4.0, 20.0), 0.5, 0.0, 100.0, block.is_logix, dependent)
    written = {key: entry.value for key, entry in block.write(gains, wiring).items()}
    typed = {key: parse(key, spelt(plain(value)), value) for key, value in written.items()}
    assert block.read(typed, wiring).gains[:3] == pytest.approx(gains[:3], rel=0.011)


@pytest.mark.parametrize(
    ("block", "switch"), [("pid-compact", "InvertControl"), ("logix-pid", "CA"), ("pide", "ControlAction")]
)
def test_a_negative_gain_sets_the_direction_and_the_valves_range_scales_it(block, switch):
    result = drumloop.plc({"kind": "pid", "kp": -0.8, "ti": 30.0}, block, plant=COOLER, span=100, valve=(4, 20))
    assert result.values[switch] is True
    assert terms(result)[0] == 5  # 0.8 mA of 16
    assert result.passed


def test_a_valves_narrow_limits_limit_the_output_and_never_raise_the_gain():
    seen_in_a_log = {"based_on": "fopdt", "valve": {"low": 42.5, "high": 57.5}}
    values = drumloop.plc(TEXTBOOK, "fb41", plant=seen_in_a_log).values
    assert (values["GAIN"], values["LMN_LLM"], values["LMN_HLM"]) == (10, 42.5, 57.5)


def test_a_tuned_file_is_checked_on_its_own_plant_and_never_on_the_drum(tmp_path):
    plant = tmp_path / "oven.toml"
    plant.write_text('based_on = "fopdt"\n')
    drumloop.tune(plant=plant, controller="pid", out=tmp_path / "tuned.toml")
    assert drumloop.plc(tmp_path / "tuned.toml", "pid-compact").check.plant == "oven"
    plant.unlink()
    assert drumloop.plc(tmp_path / "tuned.toml", "pid-compact").check is None


def test_a_block_without_a_derivative_filter_is_said_to_work_the_valve():
    smooth = TEXTBOOK | {"period": 1.0, "derivative_filter": 4.0}
    for block, warned in (("pide", True), ("pid-compact", False)):
        assert any("times as far" in note for note in drumloop.plc(smooth, block, plant="fopdt").notes) == warned


@pytest.mark.parametrize("block", BLOCKS)
def test_a_bare_file_of_gains_needs_no_more_than_a_block(cli, tmp_path, block):
    (tmp_path / "mine.toml").write_text('kind = "pid"\nkp = 10\nti = 60\ntd = 6\n')
    done = cli("plc", tmp_path / "mine.toml", "--block", block, "--json")
    assert done.status == 0
    assert done.json["gains"] | {"derivative_filter": 0} == pytest.approx(Gains(10, 60, 6)._asdict(), rel=0.005)
    assert any(f"a span of {done.json['span']:g}" in note for note in done.json["notes"])


def test_gains_for_another_plant_convert_without_being_simulated_on_the_drum():
    result = drumloop.plc({"kind": "pid", "kp": -0.8, "ti": 30.0, "period": 0.5}, "fb41")
    assert (result.values["GAIN"], result.values["CYCLE"], result.check) == (-0.8, "T#500ms", None)
    assert "--plant" in result.notes[0]


def test_fb41_keeps_its_bounds_and_never_gets_a_zero_integral_time():
    values = drumloop.plc(TEXTBOOK | {"ti": 0.0, "td": 0.0}, "fb41", plant="fopdt").values
    assert (values["TI"], values["I_SEL"], values["D_SEL"], values["TM_LAG"]) == ("T#5s", False, False, "T#2s500ms")
    raised = drumloop.plc(TEXTBOOK | {"td": 3.0}, "fb41", plant="fopdt")
    assert raised.values["TD"] == "T#5s"
    assert any("td is 5 s in place of 3 s" in note for note in raised.notes)


@pytest.mark.parametrize("controller", ["pid", "smith", "pid-ff", "elman-ff", "linear-mpc", "elman-mpc", "simple-pid"])
def test_every_bundled_controller_needs_no_more_than_a_block(cli, controller):
    done = cli("plc", controller, "--block", "PID_Compact", "--json")
    assert done.status == 0
    assert list(done.json["brands"]) == ["A", "B", "C"]
    assert done.json["check"]["trials"]["as typed"]["ms"] == pytest.approx(1.6, abs=0.1)
    assert (controller in done.json["notes"][0]) == (controller != "pid")


def test_a_smith_predictors_gains_never_reach_a_plain_block():
    result = drumloop.plc({"kind": "smith", "kp": 90.0, "ti": 60.0}, "pid-compact", plant="fopdt")
    assert result.values["Gain"] < 20


def test_a_cycle_that_is_too_slow_fails_the_check(cli):
    done = cli("plc", "pid", "--block", "pide", "--plant", "fopdt", "--cycle", 40)
    assert done.status == 1
    assert "FAILED" in done.out


def test_old_values_are_kept_as_typed_and_simulated(cli, tmp_path):
    old = ["--old", "gain=2.345", "--old", "TI=t#1m30s", "--old", "DB41.TD=T#10s", "--old", "D_SEL=0"]
    done = cli("plc", "pid", "--block", "fb41", "--plant", "fopdt", *old, "--out", tmp_path / "v.csv", "--json").json
    assert done["old"] == {"all": {"GAIN": 2.345, "TI": "T#90s", "TD": "T#10s", "D_SEL": False}}
    trials = done["check"]["trials"]
    # The IAE of a load step without overshoot is its size times ti / (kp gain), less what the run cuts off.
    assert 0.7 < trials["old values"]["iae"]["load-step"] / (0.6 * 90 / (2.345 * 0.1)) < 1
    rows = list(csv.DictReader((tmp_path / "v.csv").read_text().splitlines()))
    assert (rows[1]["name"], rows[1]["old"]) == ("TI", "T#90s")


def test_a_blocks_values_become_a_controller_that_converts_back(cli, tmp_path):
    old = ["--old", "PGain=3", "--old", "IGain=3", "--old", "DGain=0.3", "--span", 30]
    assert cli("plc", "--block", "pide", *old, "--out", tmp_path / "old.toml").status == 0
    written = tomllib.loads((tmp_path / "old.toml").read_text())
    assert (written["kp"], written["ti"], written["td"]) == (10, 60, 6)
    again = drumloop.plc("pid", "logix-pid", plant="fopdt", span=30, old=tmp_path / "old.toml")
    assert [again.old["all"][name] for name in ("KP", "KI", "KD")] == [3, 0.05, 18]


@pytest.mark.parametrize(
    ("arguments", "mend"),
    [
        ("pid --block fb42", "fb41"),
        ("pid --block fb41 --dependent", "one form"),
        ("pid --block pide --valve 20 4", "lower end first"),
        ("pid --block pide --span 0", "--span"),
        ("pid --block pide --cycle nan", "--cycle"),
        ("--block pide", "Name a controller"),
        ("--block pide --old PGain=3 --old IGain=3 --old DGain=0", "--span"),
        ("--block pide --span 30 --old PGain=3,5 --old IGain=3 --old DGain=0", "point for decimals"),
        ("--block pide --span 30 --old PGain=3 --old IGain=-3 --old DGain=0", "negative"),
        ("--block pide --span 30 --old PGain=3", "IGain and DGain"),
        ("--block fb41 --old GAIN=3 --old TI=60 --old TD=T#6s", "needs its unit"),
        ("--block fb41 --old GAIN=3 --old TI=T#0s --old TD=T#6s", "I_SEL"),
        ("--block fb41 --old GIAN=3 --old TI=T#9s", "'GAIN'"),
        ("--block pide --span 9 --old PGain=3 --old IGain=3 --old DGain=0 --old PVEUMax-PVEUMin=99", "--span says 9"),
        ("pid --block logix-pid --span 30 --old KP=3 --old KI=1 --old KD=0 --old MAXS-MINS=100", "--span says 30"),
        ("pid --block logix-pid --old KP=3 --old KI=1 --old KD=0 --old MAXS-MINS=0", "from 0.001"),
        ("--block logix-pid --span 9 --dependent --old KP=3 --old KI=1 --old KD=0 --old PE=0", "--dependent says"),
        ("--block pid-compact --cycle 2 --old Gain=3 --old Ti=9 --old Td=0 --old Cycle=1", "--cycle says 2"),
        ("--block pid-compact --old Gain=3 --old Ti=9 --old Td=0 --old CtrlParams.Gain=1", "twice"),
        ("--block fb41 --old GAIN=3 --old TI=T#9s --old TD=T#1s --old PV_FAC=2", "PVPER_ON"),
        ("--block fb41 --old GAIN=3 --old TI=T#9s --old TD=T#1s --old PVPER_ON=1", "--span"),
        ("--block fb41 --old GAIN=3 --old TI=T#9s --old TD=T#1s --old LMN_HLM=0", "must be below"),
        ("pid --block fb41 --old elman-mpc", "must be a PID"),
    ],
)
def test_bad_input_names_its_mend(cli, arguments, mend):
    done = cli("plc", *arguments.split())
    assert done.status == 2
    assert mend in done.err


@pytest.mark.parametrize(("block", "span"), [("logix-pid", "MAXS - MINS"), ("pide", "PVEUMax - PVEUMin")])
def test_a_span_among_the_old_values_scales_the_old_and_the_new_gains(block, span):
    old = dict(zip(BLOCKS[block].terms, (10, 0, 0), strict=True)) | {span: 100}
    there = drumloop.plc(TEXTBOOK, block, plant="drum", old=old)  # whose probe spans 35
    assert (terms(there)[0], there.span, there.values[span]) == (10, 100, 100)
    assert drumloop.plc(block=block, plant="drum", old=old).gains.kp == 10
    assert drumloop.plc(block=block, old=old | {span: 50}).gains.kp == 20


@pytest.mark.parametrize("controller", [None, TEXTBOOK])
def test_switches_that_are_not_given_are_the_makers_defaults_and_are_printed(controller):
    fb41 = drumloop.plc(controller, "fb41", plant="fopdt", old={"GAIN": 3, "TI": "T#45s", "TD": "T#10s"})
    compact = drumloop.plc(controller, "pid-compact", plant="fopdt", old={"Gain": 3, "Ti": 45, "Td": 10})
    for said in ("D_SEL = FALSE", "TM_LAG = T#2s", "LMN_FAC = 1.0", "old TD plays no part", "a valve of 0 to 100"):
        assert said in " ".join(fb41.notes)
    assert "DWeighting = 1.0" in " ".join(compact.notes)
    if controller:
        plain_pi = drumloop.plc(controller, "pid-compact", plant="fopdt", old={"Gain": 3, "Ti": 45, "Td": 0})
        assert fb41.check.trials["old values"] == plain_pi.check.trials["old values"]
    else:
        assert (fb41.gains.td, compact.gains.td) == (0, 10)


@pytest.mark.parametrize(
    ("scaling", "gain"),
    [
        ({"PVPER_ON": True}, 3),
        ({"PVPER_ON": True, "PV_FAC": 0.3}, 10),
        ({"PVPER_ON": False, "PV_FAC": 0.3}, 10),
        ({"LMN_FAC": 2}, 5),
    ],
)
def test_fb41s_factors_scale_the_gain_both_ways(scaling, gain):
    old = {"GAIN": gain, "TI": "T#60s", "TD": "T#6s"} | scaling
    there = drumloop.plc(TEXTBOOK, "fb41", plant="fopdt", span=30, old=old)
    assert there.values["GAIN"] == gain and set(scaling) < set(there.sheet()["name"])
    assert drumloop.plc(block="fb41", span=30, old=old).gains.kp == pytest.approx(10)


def test_old_limits_and_cycle_reach_the_simulation_and_the_controller_file(tmp_path):
    old = {"Gain": 10, "Ti": 60, "Td": 0, "Cycle": 5}
    tight = old | {"OutputLowerLimit": 49, "OutputUpperLimit": 51}
    free, held = (drumloop.plc(TEXTBOOK, "pid-compact", plant="fopdt", old=one) for one in (old, tight))
    assert held.check.trials["old values"].iae["load-step"] > 2 * free.check.trials["old values"].iae["load-step"]
    assert "also change OutputUpperLimit, from 51.0 to 100.0" in " ".join(held.notes)
    drumloop.plc(block="pid-compact", old=tight, out=tmp_path / "old.toml")
    written = tomllib.loads((tmp_path / "old.toml").read_text())
    assert (written["low"], written["high"], written["period"]) == (49, 51, 5)
    again = drumloop.plc(TEXTBOOK, "pid-compact", plant="fopdt", old=tmp_path / "old.toml")
    assert again.old["all"]["OutputUpperLimit"] == 51


@pytest.mark.parametrize("block", BLOCKS)
def test_every_old_value_changes_the_result_or_is_spoken_of(tmp_path, block):
    def result(old):
        notes = drumloop.plc(block=block, old=old, out=tmp_path / "old.toml").notes
        return tomllib.loads((tmp_path / "old.toml").read_text()), notes

    old = dict(drumloop.plc(TEXTBOOK, block, plant="fopdt", span=30).values)
    old |= {"TM_LAG": "T#3s"} if block == "fb41" else {}
    for name in set(old) - {"P_SEL"}:
        other = (
            not old[name] if isinstance(old[name], bool) else "T#7s" if isinstance(old[name], str) else old[name] + 1
        )
        settings, notes = result(old | {name: other})
        is_weight = name in ("PWeighting", "DWeighting", "DOE", "PVEProportional", "PVEDerivative")
        said = "weights the setpoint" if is_weight else "smooth" if name in ("NDF", "DSmoothing") else f"old {name}"
        assert settings != result(old)[0] or said in " ".join(notes), name


def test_pid_compacts_hazards_say_what_inactive_mode_does():
    hazards = " ".join(drumloop.plc(TEXTBOOK, "pid-compact", plant="fopdt").hazards)
    assert "outputs 0 whatever" in hazards and "InvertControl changes only" in hazards and "V2" in hazards


def at_work(law, sample_time=5.0):
    options = {"laws": {"A": law}, "window": 1}
    block = SimulatedBlock(SimpleNamespace(options=options, brand="A", period=sample_time, low=0, high=100, valve=50))
    block.step(18.0, {"outlet_moist": 18.0})
    return lambda setpoint, reading: block.step(setpoint, {"outlet_moist": reading})


@pytest.mark.parametrize("velocity", [False, True])
def test_the_simulated_block_integrates_at_its_cycle_and_does_not_wind_up(velocity):
    step = at_work(Law(Gains(10, 60), 5.0, velocity=velocity), sample_time=1.0)
    assert [step(18, 17) for _ in range(60)][-1] == pytest.approx(70)
    assert [step(18, 12) for _ in range(600)][-1] == 100
    assert [step(18, 18) for _ in range(5)][-1] < 100


@pytest.mark.parametrize(("d_weight", "valve"), [(0.0, 55.0), (1.0, 61.0)])
def test_only_a_derivative_on_the_error_kicks(d_weight, valve):
    assert at_work(Law(Gains(10, 0, 6), 5.0, d_weight=d_weight))(18.5, 18) == pytest.approx(valve)


def test_a_velocity_block_loses_what_a_limit_cut_off():
    for velocity, back_at in ((False, 50), (True, 20)):
        step = at_work(Law(Gains(10, 0), 5.0, velocity=velocity))
        assert (step(18, 10), step(18, 18)) == (100, back_at)


def test_peak_sensitivity_tends_to_the_continuous_loops():
    plant = load_plant({"based_on": "fopdt", "sample_time": 0.02})
    assert block_ms(Law(Gains(10, 60), 0.02), plant, "A", 1) == pytest.approx(1.590, abs=0.002)
    assert block_ms(Law(Gains(32, 60), 0.02), plant, "A", 1) == math.inf  # past the gain margin of 3.14


def test_times_and_reals_are_spelt_as_step_7_takes_them():
    assert [plain(time(seconds)) for seconds in (0, 0.0025, 29.9, 600)] == ["T#0s", "T#3ms", "T#29s900ms", "T#600s"]
    assert [spelt(value) for value in (10.0, 0.0000123, True)] == ["10.0", "0.0000123", "TRUE"]


@pytest.mark.parametrize("block", ["fb41", "pid-compact"])
def test_the_note_on_percent_gives_the_gain_that_percent_would(block):
    cooling = TEXTBOOK | {"kp": -10.0}
    gain = terms(drumloop.plc(cooling, block, span=30, percent=True))[0]
    assert any(note.endswith(f"is then {spelt(gain)}.") for note in drumloop.plc(cooling, block, span=30).notes)


def test_the_plant_is_found_by_its_key_whatever_the_description_says(tmp_path):
    (tmp_path / "plants").mkdir()
    (plant := tmp_path / "plants" / "oven.toml").write_text('kind = "fopdt"\ngain = 2\ntime_constant = 90\ndelay = 20')
    drumloop.tune(plant, out=(tuned := tmp_path / "tuned.toml"))
    tuned.write_text(tuned.read_text().replace("Tuned for oven", "Tuned for drum"))
    assert drumloop.plc(tuned, "fb41").check.plant == "oven"


@pytest.mark.parametrize("plant", ["second-order", "integrating"])
def test_two_stages_keep_their_ms_in_a_block(plant):
    tuning = drumloop.tune(plant)
    result = drumloop.plc(tuning.settings, "fb41", plant=plant)
    assert result.passed and result.check.trials["as designed"].ms == pytest.approx(tuning.ms, rel=1e-3)
