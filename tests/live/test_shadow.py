"""Shadow runs fed straight from a virtual line, which is quicker than through a server."""

from dataclasses import replace

import numpy as np
import pytest

import drumloop
from drumloop.control.build import load_controller
from drumloop.live.companion import Companion
from drumloop.live.connection import Reading
from drumloop.live.judging import Verdict, replay_on, trial_of
from drumloop.live.polling import Sample
from drumloop.live.shadowing import Rules, Shadow
from drumloop.live.tags import TagFile
from drumloop.live.versions import Store
from drumloop.live.virtual import VirtualLine
from drumloop.live.window import Window
from drumloop.runs.commissioning import commissioned
from drumloop.simulation.plant import load_plant
from drumloop.simulation.scenario import load_scenario
from drumloop.training.gates import Gates

DRUM = load_plant("drum")
NAMES = ["valve", "outlet_moist", "setpoint", "brand", "mode", *DRUM.signals]
TAGS = TagFile(url="modbus://127.0.0.1", name="tags.toml", tags=dict.fromkeys(NAMES, 0))


@pytest.fixture(scope="module")
def predictor():
    return commissioned(DRUM, with_network=False)


def samples(seconds, *events, wander=False, controller=None):
    scenario = load_scenario({"duration": seconds + 1.0, "wander": wander, "events": list(events)})
    line = VirtualLine(DRUM, scenario, 3, controller and drumloop.Stepper(controller))
    for _ in range(seconds):
        yield Sample(line.values["time"], {name: Reading(line.values[name]) for name in NAMES})
        line.advance()


def shadow_of(source, controller="linear-mpc", window=900.0, promote=False):
    def companion(one):
        return Companion(one, load_controller(controller), DRUM.recipe, TAGS)

    notices = []
    run = Shadow(source, TAGS, companion, Rules(Gates(), window, 0.3, promote, 60.0), notices.append)
    run.notices = notices
    return run


def follow(run, stream):
    rows = [run.step(sample) for sample in stream]
    return {name.removeprefix("shadow_"): np.array(cells) for name, *cells in zip(run.columns, *rows, strict=True)}


def shifted(predictor, by):
    return replace(
        predictor, brands={name: replace(one, outlet=one.outlet + by) for name, one in predictor.brands.items()}
    )


@pytest.mark.parametrize("controller", ["pid", "smith", "pid-ff", "elman-ff", "linear-mpc"])
def test_advice_that_is_never_taken_does_not_wind_up(predictor, controller):
    load = {"kind": "step", "signal": "load", "at": 50.0, "size": 0.6}
    shown = follow(shadow_of(predictor, controller, 7200.0), samples(1200, load))
    early, late = shown["move"][300:600].mean(), shown["move"][900:].mean()
    assert late < -0.1  # the leaf is too wet, and the valve is not moving
    assert late == pytest.approx(early, abs=0.15)
    assert shown["valve"][300:].min() >= 40  # one period of the valve's travel


def test_beside_the_same_pid_the_advice_is_what_the_line_does(predictor):
    stream = list(samples(500, wander=True, controller="pid-ff"))
    shown = follow(shadow_of(predictor, "pid-ff"), stream)
    assert shown["valve"][5:] == pytest.approx([one.good("valve") for one in stream[5:]], abs=1e-3)


def test_a_python_controller_is_refused(predictor):
    with pytest.raises(drumloop.InputError, match="winding up"):
        shadow_of(predictor, "simple-pid")


def test_the_error_shown_is_the_one_that_replay_scores(predictor):
    stream, window = list(samples(900, wander=True, controller="pid")), Window(NAMES, 1.0, 900.0)
    for sample in stream:
        window.add(sample, True)
    columns = replay_on(predictor, window.log(["brand", "mode"]), Gates()).columns
    shown = follow(shadow_of(predictor), stream)["predicted"][columns["time"].astype(int)]
    assert shown[60:] == pytest.approx(columns["predicted"][60:], abs=1e-3)


def test_faults_are_told_and_neither_they_nor_a_stop_count_towards_the_verdict(predictor):
    events = [{"kind": "dropout", "at": 100.0, "lasts": 100.0}, {"kind": "stop", "at": 400.0, "lasts": 200.0}]
    stream = [one for one in samples(1800, *events, controller="pid") if not 800 < one.time < 900]
    run = shadow_of(predictor)
    shown = follow(run, stream[:1150])
    assert (shown["status"][150], shown["status"][500], run.verdict) == ("missing", "stopped", None)
    assert [notice for notice in run.notices if "outlet_moist" in notice][:2] == [
        "Alarm: outlet_moist is missing.",
        "Cleared: outlet_moist.",
    ]
    follow(run, stream[1150:])
    assert run.verdict.passed


def test_a_probe_that_stays_dead_is_an_alarm_that_it_cannot_judge(predictor):
    stream = list(samples(1000, {"kind": "dropout", "at": 100.0, "lasts": 800.0}, controller="pid"))
    run, alarms = shadow_of(predictor), []
    for part in (stream[:600], stream[600:850], stream[850:]):
        follow(run, part)
        alarms.append(run.alarm)
    assert alarms[0] is None and alarms[1].startswith("Cannot judge") and alarms[2] is None


def test_an_unknown_brand_or_a_lost_valve_is_a_status(predictor):
    changes = {20: {"brand": Reading("Z")}, 40: {"valve": Reading(None, "bad")}, 50: {"outlet_moist": Reading("n/a")}}
    stream = [one._replace(readings=one.readings | changes.get(one.time, {})) for one in samples(80)]
    status = follow(shadow_of(predictor), stream)["status"]
    assert status[[20, 21, 40, 41, 50, 79]].tolist() == ["unknown-brand", "ok", "no-valve", "ok", "missing", "ok"]


def test_a_wrong_predictor_fails_its_verdict(predictor):
    brands = {
        name: replace(one, paths=tuple(replace(path, gain=-path.gain) for path in one.paths))
        for name, one in predictor.brands.items()
    }
    follow(run := shadow_of(replace(predictor, brands=brands)), samples(950, wander=True, controller="pid"))
    assert not run.verdict.passed and any("fails" in notice for notice in run.notices)


def test_a_running_shadow_tries_a_new_candidate_on_later_samples_only(predictor, tmp_path):
    store, stream = Store(tmp_path), list(samples(3300, wander=True, controller="pid"))
    store.add(shifted(predictor, 1.0), "added")
    run = shadow_of(store, promote=True)
    follow(run, stream[:1000])
    assert store.index().present == 1
    store.add(predictor, "added")
    follow(run, stream[1000:1890])
    assert store.index().find(2).trial is None
    follow(run, stream[1890:])
    assert (store.index().present, run.version) == (2, 2)
    store.roll_back()
    (tmp_path / "0001.npz").write_bytes(b"damaged")
    follow(run, (one._replace(time=one.time + 3300) for one in stream[:700]))
    assert run.version == 2 and any("0001.npz is damaged" in notice for notice in run.notices)


@pytest.mark.parametrize(
    ("passed", "mae", "free_run", "won"),
    [
        (True, 0.09, 0.5, True),
        (True, 0.1, 0.1, True),
        (True, 0.1, 0.39, False),
        (True, 0.11, 0.1, False),
        (False, 0.05, 0.1, False),
    ],
)
def test_a_candidate_has_to_pass_and_to_beat_the_present_version(passed, mae, free_run, won):
    present = Verdict(1, True, (), 0.1, 0.3, 0.0, 0.0, 0.4)
    assert trial_of(Verdict(2, passed, (), mae, 0.3, 0.0, 0.0, free_run), present).won == won


def test_the_window_is_bounded_through_any_stop_or_outage():
    window = Window(["valve"], 1.0, 100.0)
    for moment in [*range(1000), *range(10**6, 10**6 + 2000)]:
        window.add(Sample(float(moment), {"valve": Reading(50.0)}), running=moment < 1000)
    assert (len(window.log([])), window.running) == (500, 0)


def test_tags_that_do_not_fit_the_predictor_are_named(predictor, tag_file):
    for tags, settings, cause in ((NAMES[:-1], {}, "ambient_temp"), (NAMES, {"period": 7.0}, "period = 1")):
        with pytest.raises(drumloop.InputError, match=cause):
            drumloop.shadow(tag_file("modbus://127.0.0.1", dict.fromkeys(tags, 0), **settings), predictor)


@pytest.mark.parametrize(("name", "controller"), [("second-order", "linear-mpc"), ("integrating", "pid-ff")])
def test_a_healthy_loop_of_two_stages_passes_in_shadow_without_an_alarm(name, controller):
    plant = load_plant(name)
    names = ["valve", "outlet_moist", "setpoint", *plant.signals]
    tags = TagFile(url="modbus://127.0.0.1", name="tags.toml", tags=dict.fromkeys(names, 0))
    line = VirtualLine(plant, load_scenario({"duration": 4000.0, "wander": True}), 3, drumloop.Stepper("pid", plant))

    def companion(one):
        return Companion(one, load_controller(controller), plant.recipe, tags)

    run = Shadow(commissioned(plant, False), tags, companion, Rules(Gates(), 3900.0, 0.3, False, 60.0), print)
    for _ in range(4500):
        run.step(Sample(line.values["time"], {name: Reading(line.values[name]) for name in names}))
        line.advance()
    assert run.verdict.passed and run.drift < 0.3 and not run.alarm
