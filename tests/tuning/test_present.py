"""`tune` from gains that a line runs today."""

import math

import pytest

import drumloop
from drumloop.control.build import load_controller

PATH = {"kind": "fopdt", "gain": 0.7, "time_constant": 20.0, "delay": 35.0, "sample_time": 1.0, "band": 0.5}
QUIET = PATH | {"valve": {"high": 15.0}, "outlet": {"noise": 0.1}}
# A load that changes within a dead time is beyond any feedback.
RESTLESS = QUIET | {"load": {"spread": 0.4, "correlation_time": 60.0}}
DRIFTING = QUIET | {"load": {"spread": 0.4, "correlation_time": 2000.0}}
TODAY = {"kind": "pid", "kp": 0.25, "ti": 50.0, "reading_filter": 5.0, "period": 1.0}


def weak(plant, gain=0.1):
    return plant | {"identified": {"verdict": "weak", "intervals": {"gain": gain, "delay": 3.0}}}


def travel_ratios(tuning):
    tuned, present = (tuning.candidates[name].travel for name in ("tuned", "present"))
    return [tuned[name] / present[name] for name in tuned]


def test_gains_that_only_help_a_made_up_step_are_not_given(tmp_path):
    tuning = drumloop.tune(weak(RESTLESS), TODAY, out=tmp_path / "tuned.toml")
    written = load_controller(tmp_path / "tuned.toml")
    assert tuning.kept and tuning.passed and "searched" in tuning.candidates
    assert {key: getattr(written, key) for key in TODAY} == TODAY
    assert "retuning gains under 5%" in tuning.sentences()[0]


def test_a_drifting_load_is_worth_retuning_for_within_three_times_the_travel():
    tuning = drumloop.tune(weak(DRIFTING), TODAY | {"kp": 0.12})
    fresh = {"based_on": "production-hour", "seed": 500}
    new, old = drumloop.compare(fresh, DRIFTING, [tuning.settings, TODAY | {"kp": 0.12}]).results
    assert not tuning.kept and tuning.passed
    assert new["std"] < 0.9 * old["std"] and 2 < new["travel"] / old["travel"] <= 3


def test_the_limit_on_travel_can_be_lifted():
    assert max(travel_ratios(drumloop.tune(QUIET, TODAY))) <= 3
    assert max(travel_ratios(drumloop.tune(QUIET, TODAY, travel=math.inf))) > 5


def test_a_weak_model_does_not_slow_a_lively_loop_to_a_crawl():
    lively = TODAY | {"kp": 0.6, "ti": 35.0}
    tuning = drumloop.tune(weak(QUIET, gain=0.3), lively, pi=True)
    tuned, present = tuning.candidates["tuned"], tuning.candidates["present"]
    assert tuned.ms <= 1.6 < present.ms
    assert tuned.iae["load-step"] < 1.2 * present.iae["load-step"]


def test_a_loop_that_leaves_offsets_standing_is_mended_though_production_hides_them():
    tuning = drumloop.tune(weak(RESTLESS | {"load": {"spread": 0.4, "correlation_time": 150.0}}), TODAY | {"ti": 900.0})
    assert not tuning.kept and tuning.ti < 200


def test_a_model_of_unknown_sign_leaves_sound_gains_alone_and_cannot_mend_others(tmp_path):
    plant = weak(QUIET, gain=1.0)
    tuning = drumloop.tune(plant, TODAY, report=tmp_path / "page.html")
    assert (tuning.kept, tuning.passed, tuning.kp, tuning.ti) == (True, True, 0.25, 50)
    assert "even the sign is unknown" in (tmp_path / "page.html").read_text()
    with pytest.raises(drumloop.InputError, match="sign is unknown"):
        drumloop.tune(plant, TODAY | {"kp": 1.5})


def test_plc_says_what_to_do_with_a_filter_that_changes(tmp_path):
    (tmp_path / "old.toml").write_text('kind = "pid"\nkp = 0.2\nti = 60\nreading_filter = 10')
    notes = " ".join(drumloop.plc(TODAY, "fb41", plant=PATH, old=tmp_path / "old.toml").notes)
    assert "first-order lag of 5 s" in notes and "is 10 s. Set that lag to 5 s" in notes
