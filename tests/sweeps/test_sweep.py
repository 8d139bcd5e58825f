import gc

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drumloop
from drumloop.analysis.trust import Trust
from drumloop.simulation.plant import load_plant
from drumloop.simulation.scenario import load_scenario
from drumloop.sweeps import running as sweeping
from drumloop.sweeps.uncertainty import Draws, Uncertainty

FIXED = dict.fromkeys(("gain", "time_constant", "delay", "noise"), (1, 1)) | {
    "stiction": (0.3, 0.3),
    "late": (0, 0),
}


def test_with_no_uncertainty_it_repeats_compare():
    swept = drumloop.sweep("flow-step", "pid-ff", runs=12, **FIXED)
    compared = drumloop.compare("flow-step", controllers="pid-ff", seeds=12).outcomes[0]
    assert swept.scores[:, 0].tolist() == compared.seeds("pid-ff", "iae").tolist()
    assert swept.percentiles["iae"]["p50"] == np.median(compared.seeds("pid-ff", "iae"))


def test_a_pi_loops_load_error_does_not_depend_on_the_plant():
    """Without overshoot the IAE is the integral of the error, which is load * ti / (kp * gain)."""
    pi, long = {"kind": "pid", "kp": 2.0, "ti": 60.0}, {"based_on": "load-step", "duration": 6000.0}
    plant = {"kind": "fopdt", "gain": 0.1, "time_constant": 60.0, "delay": 30.0}
    swept = drumloop.sweep(long, pi, plant, runs=50, stiction=(0, 0))
    gains = 0.1 * swept.draws.mismatches(0, 50)[:, 0]
    assert swept.scores[:, 0] == pytest.approx(0.6 * 60 / (2 * gains), rel=1e-3)


@pytest.mark.parametrize(("plant", "scenario"), [("drum", "flow-swings"), ("fopdt", "load-step")])
def test_the_worst_case_replays_exactly(cli, tmp_path, plant, scenario):
    common = ("--controller", "pid-ff", "--plant", plant, "--json")
    swept = cli("sweep", scenario, *common, "--runs", 40, "--out", tmp_path).json
    replayed = cli("simulate", tmp_path / "worst-case.toml", *common, "--out", tmp_path / "run.csv").json
    assert replayed["iae"] == swept["percentiles"]["iae"]["max"] == swept["worst"]["scores"]["iae"]
    runs = pl.read_csv(tmp_path / "runs.csv")
    assert swept["percentiles"]["peak"]["p95"] == pytest.approx(runs["peak"].quantile(0.95, "linear"))
    assert swept["chance_out_of_band"] == (runs["peak"] > 0.5).mean()
    assert "The worst run" in (tmp_path / "report.html").read_text()


@given(st.integers(0, 200), st.integers(1, 50), st.integers(0, 2**32))
def test_a_run_depends_on_its_number_alone(start, count, seed):
    scenario = load_scenario({"duration": 10.0, "seed": seed})
    draws = Draws(scenario, Uncertainty.of(load_plant("drum"), scenario, Trust()))
    whole, (low, high) = draws.mismatches(0, start + count), np.transpose(list(draws.uncertainty.ranges.values()))
    assert (draws.mismatches(start, start + count) == whole[start:]).all()
    assert ((low <= whole) & (whole <= high)).all()


def test_corners_meet_every_pairing_of_the_ends():
    swept = drumloop.sweep("load-step", "pid", runs=4, corners=True, **FIXED | {"gain": (0.5, 2), "delay": (1, 1.5)})
    assert swept.draws.mismatches(0, 4)[:, [0, 2]].tolist() == [[0.5, 1], [0.5, 1.5], [2, 1], [2, 1.5]]
    assert (swept.worst.mismatch.gain, swept.worst.mismatch.delay) == (2, 1.5)


def test_late_readings_cost_the_feedforward_only():
    def median(controller, late):
        return drumloop.sweep("flow-step", controller, runs=5, **FIXED | {"late": (late, late)}).percentiles["iae"][
            "p50"
        ]

    assert median("pid", 30) == median("pid", 0)
    assert median("pid-ff", 30) > 1.4 * median("pid-ff", 0)


def test_the_chance_has_its_exact_interval():
    swept = drumloop.sweep("setpoint-step", "pid", runs=10)
    assert (swept.chance_out_of_band, *swept.chance_interval) == pytest.approx((1, 0.025**0.1, 1))


def test_two_processes_give_the_same_numbers(monkeypatch):
    monkeypatch.setattr(sweeping, "TASK_SECONDS", 0.005)
    one, two = (drumloop.sweep("flow-step", "linear-mpc", runs=60, jobs=jobs) for jobs in (1, 2))
    assert (one.scores == two.scores).all()
    assert (one.percentiles, one.worst) == (two.percentiles, two.worst)


def test_runs_beyond_those_kept_still_count(monkeypatch):
    whole = drumloop.sweep("load-step", "pid", runs=200)
    monkeypatch.setattr(sweeping, "KEPT_RUNS", 10)
    capped = drumloop.sweep("load-step", "pid", runs=200)
    assert capped.scores.tolist() == whole.scores[:10].tolist()
    assert (capped.worst, capped.largest, capped.left_band) == (whole.worst, whole.largest, whole.left_band)
    assert whole.worst_run >= 10


def test_a_run_leaves_nothing_behind():
    def generators():
        gc.collect()
        return sum(type(one) is np.random.Generator for one in gc.get_objects())

    drumloop.sweep("production-hour", "pid-ff", runs=5)
    before = generators()
    drumloop.sweep("production-hour", "pid-ff", runs=20)
    assert generators() == before


def test_ctrl_c_keeps_what_has_finished(cli, tmp_path, monkeypatch):
    score_runs = sweeping._score_runs

    def interrupted(plant, scenarios, controllers):
        if scenarios[0].seed > 20:
            raise KeyboardInterrupt
        return score_runs(plant, scenarios, controllers)

    monkeypatch.setattr(sweeping, "TASK_SECONDS", 0.002)
    with monkeypatch.context() as patch:
        patch.setattr(sweeping, "_score_runs", interrupted)
        outcome = cli(
            "sweep", "load-step", "--controller", "pid", "--runs", 1000, "--jobs", 1, "--out", tmp_path, "--json"
        )
    assert (outcome.status, outcome.json["stopped_by"]) == (1, "Ctrl-C")
    assert 20 < outcome.json["runs"] == len(pl.read_csv(tmp_path / "runs.csv")) < 1000
    assert outcome.json["percentiles"] == drumloop.sweep("load-step", "pid", runs=outcome.json["runs"]).percentiles


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--runs", 0], "--runs"),
        (["--jobs", 0], "--jobs"),
        (["--seed", -1], "--seed"),
        (["--gain", 1.2, 0.8], "--gain"),
        (["--time-constant", 0, 1], "--time-constant"),
        (["--delay", 25, 45], "factors"),
        (["--late", 0, "inf"], "--late"),
        (["--corners", "--runs", 10], "64 corners"),
    ],
)
def test_bad_input_names_its_cause(cli, arguments, named):
    outcome = cli("sweep", "load-step", "--controller", "pid", *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert named in outcome.err


def test_a_second_lag_is_varied_on_its_own():
    plant = {"kind": "fopdt", "gain": 0.6, "time_constant": 60.0, "second_time_constant": 20.0, "delay": 10.0}
    pid, steps = {"kind": "pid", "kp": 3.0, "ti": 60.0, "period": 1.0}, {"based_on": "load-step", "scales": False}
    swept = drumloop.sweep(steps, pid, plant, runs=1, second_time_constant=(2, 2), **FIXED)
    longer = drumloop.sweep(
        steps,
        pid,
        plant | {"second_time_constant": 40.0, "sample_time": 1.0},
        runs=1,
        second_time_constant=(1, 1),
        **FIXED,
    )
    assert swept.largest.peak == pytest.approx(longer.largest.peak)
    assert drumloop.sweep(steps, pid, plant, runs=1).to_dict()["ranges"]["second_time_constant"] == [0.8, 1.2]
    with pytest.raises(drumloop.InputError, match="no second lag"):
        drumloop.sweep("load-step", "pid", "fopdt", second_time_constant=(1, 2))
