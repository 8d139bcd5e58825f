from dataclasses import replace

import numpy as np
import pytest

import drumloop
from drumloop.analysis.box import Box
from drumloop.analysis.margins import ms_in
from drumloop.control.build import DEFAULT_CONTROLLERS, build_controller, load_controller
from drumloop.runs.commissioning import commissioned
from drumloop.simulation.plant import load_plant

EVERY_CONTROLLER = [*DEFAULT_CONTROLLERS, "simple-pid"]


@pytest.mark.parametrize("controller", EVERY_CONTROLLER)
def test_a_stepper_makes_the_simulators_moves(controller):
    faults = [{"kind": "dropout", "at": 300.0, "lasts": 50.0}, {"kind": "frozen", "signal": "inlet_flow", "at": 500.0}]
    run = drumloop.simulate({"based_on": "brand-switch", "wander": True, "events": faults}, controller)
    stepper, applied, moves = drumloop.Stepper(controller), 50.0, []
    for row in run.to_frame().drop("outlet_moist_true").iter_rows(named=True):
        moves.append(stepper.step(row["setpoint"], row | {"valve": applied}))
        applied = moves[-1].valve
    assert [move.valve for move in moves] == pytest.approx(run["valve"], abs=1e-4)
    assert [move.status for move in moves] == run["status"].tolist()


@pytest.mark.parametrize(
    "plant",
    [
        {"gain": -2.5, "time_constant": 0.4, "delay": 0.2},
        {"gain": 0.002, "time_constant": 3000.0, "delay": 150.0, "outlet": {"noise": 0.0005}},
        {"gain": 40.0, "time_constant": 4.0, "delay": 20.0, "signals": {"feed": {"gain": -3.0, "delay": 30.0}}},
        {"gain": 1.0, "time_constant": 10.0, "delay": 0.0},
    ],
)
def test_every_controller_works_unedited_on_another_plant(plant):
    plant = load_plant({"kind": "fopdt", **plant})
    comparison = drumloop.compare(["setpoint-step", "load-step"], plant, EVERY_CONTROLLER, seeds=1)
    for outcome in comparison.outcomes:
        for name, curve in outcome.excerpt.outlet.items():
            assert abs(curve.values[-1] - outcome.excerpt.setpoint.values[-1]) < 0.1 * plant.band, name
            assert outcome.mean(name).alarms == 0, name
            assert outcome.mean(name).iae < 2 * plant.band * 3 * plant.first.path.response_time, name


@pytest.mark.parametrize("controller", DEFAULT_CONTROLLERS)
def test_the_loop_on_the_true_drum_has_an_ms_of_about_1_6(controller):
    """By a sine on the load of a drum without noise or stiction: the closed loop's answer over the open loop's."""
    from drumloop.simulation.conditions import Conditions
    from drumloop.simulation.loop import run
    from drumloop.simulation.scenario import load_scenario

    drum = load_plant("drum")
    settings = load_controller({"based_on": controller, "guard": {"enabled": False}})
    built = build_controller(settings, drum.recipe, commissioned(drum, True))
    quiet = load_plant({"based_on": "drum", "valve": {"stiction": 0.0}, "outlet": {"resolution": 0.0}})
    nudge = {"kind": "step", "signal": "load", "at": 500.0, "lasts": 5.0, "size": 0.3}
    scenario = load_scenario({"duration": 3000.0, "mismatch": {"noise": 0.0}, "events": [nudge]}).fitted_to(quiet)
    conditions = Conditions(quiet, scenario, 0)
    closed = np.fft.rfft(run(conditions, built).trace.outlet[450:] - 19.5)
    opened = np.fft.rfft(conditions.process().disturbed[450:] - 11)
    assert np.abs(closed / opened)[1:150].max() == pytest.approx(1.6, abs=0.1)


def test_a_users_own_controller_plugs_in(tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Mine:\n"
        "    def __init__(self, context):\n"
        "        self.valve, self.gain = context.valve, context.options['gain']\n"
        "    def step(self, setpoint, readings):\n"
        "        self.valve += self.gain * (setpoint - readings['outlet_moist'])\n"
        "        return self.valve\n"
    )
    (tmp_path / "mine.toml").write_text('kind = "python"\nfactory = "mine.py:Mine"\noptions = { gain = 0.3 }')
    assert drumloop.simulate("setpoint-step", tmp_path / "mine.toml")["outlet_moist_true"][-1] == pytest.approx(
        20.5, abs=0.1
    )


def test_wiring_mistakes_are_named(at_rest):
    with pytest.raises(drumloop.InputError, match="lack inlet_flow"):
        drumloop.Stepper("elman-ff").step(19.5, {"valve": 50.0, "outlet_moist": 19.5})


def test_a_predictor_needs_its_signals_on_the_plant(drum_predictor):
    with pytest.raises(drumloop.InputError, match="reads 'inlet_flow'"):
        drumloop.Stepper("elman-ff", "fopdt", drum_predictor)


@pytest.mark.parametrize(
    "plant",
    [
        {"gain": 1.0, "time_constant": 60.0, "delay": 30.0},
        {"gain": -250.0, "time_constant": 60.0, "delay": 30.0},
        {"gain": 0.77, "time_constant": 152.0, "delay": 15.7, "outlet": {"noise": 0.09, "resolution": 0.32}},
        {"gain": 0.93, "time_constant": 0.33, "delay": 0.26, "sample_time": 0.08, "outlet": {"noise": 1.5}},
    ],
)
def test_commissioning_finds_the_plant_with_a_quiet_or_a_noisy_probe(plant):
    plant = load_plant({"kind": "fopdt", **plant})
    learnt, true = commissioned(plant, with_network=False).first.paths[0], plant.first.path
    assert (learnt.gain, learnt.response_time) == pytest.approx((true.gain, true.response_time), rel=0.1)


@pytest.mark.parametrize("controller", DEFAULT_CONTROLLERS)
def test_the_defaults_stay_stable_over_the_drums_range_of_gain_and_delay(drum, controller):
    built = drumloop.Stepper(controller).controller
    assert max(ms_in(Box.around(drum, brand), built, drum, brand) for brand in drum.brands) < 3.5


@pytest.mark.parametrize("garbage", [-9999.0, None, 32767])
def test_a_failed_valve_reading_raises_an_alarm_and_is_not_believed(noisy, garbage):
    stepper = drumloop.Stepper("elman-mpc")
    stepper.step(19.5, noisy())
    moves = [stepper.step(19.5, noisy() | {"valve": garbage}) for _ in range(60)]
    assert moves[0][1:] == ("missing", {"valve": "missing"}) and all(abs(move.valve - 50) < 4 for move in moves)


@pytest.mark.parametrize("controller", EVERY_CONTROLLER)
def test_every_controller_takes_over_without_a_bump(at_rest, controller):
    stepper = drumloop.Stepper(controller)
    move = stepper.step(19.5, at_rest | {"valve": 40.0, "outlet_moist": 18.5, "brand": ""})
    gains = stepper.controller.resolved["brands"]["A"]
    one_step = gains["kp"] * 5 / gains["ti"] if "kp" in gains else 0.5
    assert move.valve == pytest.approx(40 + one_step, abs=1e-3)


@pytest.mark.parametrize(("body", "status"), [("print('hello'); return 50", 0), ("return 1 / 0", 2), ("return 'x'", 2)])
def test_a_users_prints_and_errors_do_not_spoil_the_output(cli, tmp_path, body, status):
    code = (
        f"class Mine:\n    def __init__(self, context): pass\n    def step(self, setpoint, readings):\n        {body}\n"
    )
    (tmp_path / "mine.py").write_text(code)
    (tmp_path / "mine.toml").write_text('kind = "python"\nfactory = "mine.py:Mine"')
    done = cli("simulate", "load-step", "--controller", tmp_path / "mine.toml", "--out", tmp_path / "run.csv", "--json")
    assert done.status == status and ("Mend its code" in done.err if status else done.json["rows"] == 700)


def test_readings_may_go_by_the_plants_own_tags(noisy):
    tags = {"valve": "FV1.OUT", "outlet_moist": "MT2.PV", "inlet_flow": "WT1.PV", "brand": "RECIPE"}
    plant = {
        "based_on": "drum",
        "valve": {"label": "FV1.OUT"},
        "outlet": {"label": "MT2.PV"},
        "signals": {"inlet_flow": {"label": "WT1.PV"}},
        "log": {"brand": "RECIPE", "disturbances": ["inlet_flow=WT1.PV"], "dt": 1},
    }
    predictor = commissioned(load_plant("drum"), with_network=False)
    from_the_log = replace(predictor, provenance={"columns": tags, "brand": "RECIPE"})
    rows = [noisy(inlet_flow=-4000 * (k > 20)) | {"brand": "AB"[k > 30]} for k in range(60)]
    tagged = [{tags.get(name, name): value for name, value in row.items()} for row in rows]
    moves = [
        [stepper.step(19.5, row) for row in readings]
        for stepper, readings in (
            (drumloop.Stepper("pid-ff", "drum", predictor), rows),
            (drumloop.Stepper("pid-ff", plant, predictor), tagged),
            (drumloop.Stepper("pid-ff", "drum", from_the_log), tagged),
        )
    ]
    assert moves[0] == moves[1] == moves[2] and moves[0][-1].status == "stopped"
