"""A model's verdict and intervals, in every command that rests on the model."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import drumloop
from drumloop.analysis.box import Box
from drumloop.analysis.trust import TIMES, Trust
from drumloop.config.files import write_settings
from drumloop.models.evidence import Evidence, Intervals
from drumloop.simulation.plant import load_plant

PLANT = {"kind": "fopdt", "gain": -0.1, "time_constant": 40.0, "delay": 20.0, "sample_time": 1.0}
INTERVALS = {"gain": 0.035, "time_constant": 15.0, "delay": 9.0, "response_time": 12.0}
COMMANDS = {
    "tune": ["--report", "report.html"],
    "sweep": ["load-step", "--controller", "pid", "--runs", 3, "--out", "."],
    "compare": ["load-step", "--controller", "pid", "--seeds", 1, "--limit", "iae=1e6", "--out", "."],
    "plc": ["pid", "--block", "fb41"],
}


def identified(verdict, intervals=INTERVALS, **more):
    return PLANT | more | {"identified": {"verdict": verdict, "reason": "It <drifts>.", "intervals": intervals}}


@pytest.mark.parametrize(("command", "status"), [("tune", 0), ("sweep", 0), ("compare", 1), ("plc", 1)])
def test_each_command_leads_with_a_weak_verdict_and_none_signs_it_off(cli, tmp_path, monkeypatch, command, status):
    monkeypatch.chdir(tmp_path)
    write_settings("plant.toml", identified("weak"), "")
    outcome = cli(command, *COMMANDS[command], "--plant", "plant.toml")
    first, second, *_ = outcome.out.splitlines()
    assert all(text in first for text in ("is weak", "gain -0.1 ± 0.035", "delay 20 ± 9 s", "It <drifts>."))
    assert "step test" in second and outcome.status == status
    if command != "plc":
        page = (tmp_path / "report.html").read_text()
        assert "gain -0.1 ± 0.035" in page and "&lt;drifts&gt;" in page and "PASS" not in page
    data = cli(command, *([] if command == "tune" else COMMANDS[command]), "--plant", "plant.toml", "--json").json
    assert data["identified"]["A"]["verdict"] == "weak" and data["identified"]["A"]["intervals"]["delay"] == 9
    assert not data.get("passed")


def test_a_good_model_is_signed_off_and_a_written_plant_has_no_verdict():
    for plant, has_verdict in ((identified("good"), True), (PLANT, False)):
        compared = drumloop.compare("load-step", plant, "pid", seeds=1, limits={"iae": 1e6})
        for result in (compared, drumloop.plc("pid", "fb41", plant=plant)):
            assert result.passed and ("identified" in result.to_dict()) == has_verdict


def test_the_chinese_report_gives_the_verdict(tmp_path):
    result = drumloop.compare("load-step", identified("unusable"), "pid", seeds=1, lang="zh", out=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert not result.passed and all(text in page for text in ("不能签核：模型不可用", "纯滞后 20 ± 9 s", "阶跃试验"))


def test_the_predictors_word_holds_unless_the_plant_files_is_worse(exact):
    learnt = exact("pid")[1].model.learnt

    def trust(plant, verdict):
        brand = replace(learnt.first, identified=verdict and Evidence(verdict, "", Intervals(delay=3.0)))
        found = Trust.of(load_plant(plant), replace(learnt, brands={"only": brand})).brands["A"].evidence
        return found.verdict, found.intervals.delay

    assert trust(PLANT, "weak") == trust(identified("good"), "weak") == ("weak", 3)
    assert trust(identified("good"), "good") == ("good", 3)
    assert trust(identified("weak"), "good") == trust(identified("weak"), None) == ("weak", 9)


def test_one_weak_brand_is_named_and_stops_the_sign_off():
    brands = {name: {"identified": {"verdict": verdict}} for name, verdict in (("A", "good"), ("B", "weak"))}
    trust = Trust.of(load_plant(PLANT | {"brands": brands}))
    assert not trust.allows_sign_off and "brand B is weak" in trust.sentences()[1]


@given(st.floats(0, 0.09), st.lists(st.floats(0, 100), min_size=4, max_size=4), st.sampled_from([0.0, 10.0]))
def test_the_box_reaches_both_ends_of_every_interval(gain, times, second):
    intervals = dict(zip((*TIMES, "response_time"), times, strict=True), gain=gain)
    plant = load_plant(identified("weak", intervals, second_time_constant=second))
    path, box = plant.first.path, Box.around(plant, "A", Trust.of(plant).brands["A"])
    assert box.gain[1] - 1e-9 <= -0.1 - gain <= -0.1 + gain <= box.gain[0] + 1e-9 < 0
    for name in TIMES:
        reached, value = [getattr(one, name) for one in box.corners(path)], getattr(path, name)
        assert min(reached) <= max(value - intervals[name], 0) + 1e-6
        assert max(reached) >= value + intervals[name] - 1e-6


def test_a_sweep_spans_the_intervals_unless_it_is_told_otherwise():
    plant = identified("weak", INTERVALS | {"second_time_constant": 6.0}, second_time_constant=10.0)
    ranges = drumloop.sweep("load-step", "pid", plant, runs=1, delay=(1, 1.1)).to_dict()["ranges"]
    wanted = {
        "gain": (0.65, 1.35),
        "time_constant": (0.625, 1.375),
        "second_time_constant": (0.4, 1.6),
        "delay": (1, 1.1),
    }
    assert all(ranges[name] == pytest.approx(ends) for name, ends in wanted.items())


def test_a_delay_of_zero_is_swept_in_seconds_and_its_worst_case_replays(tmp_path):
    plant = identified("unusable", {"gain": 5.0, "delay": 8.0}, delay=0.0)
    swept = drumloop.sweep("load-step", "pid", plant, runs=20, out=tmp_path)
    assert 6 < swept.to_frame()["extra_delay"].max() <= 8 and swept.to_frame()["gain"].min() > 0
    assert "sign is unknown" in next(swept.summary())
    assert drumloop.simulate(tmp_path / "worst-case.toml", "pid", plant).to_dict()["iae"] == swept.largest.iae
