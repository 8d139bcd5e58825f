from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from pytest import approx

import drumloop
from drumloop.models.predictor_file import load_predictor, save_predictor
from drumloop.training.gates import Gates
from drumloop.training.result import Score
from drumloop.training.search import Candidate


@pytest.fixture(scope="module")
def unseen(logged):
    return logged(1, seed=2)


def test_the_predictor_beats_its_baselines_and_passes_on_a_new_log(trained, unseen):
    brand, done = trained.brands["A"], drumloop.replay(trained, unseen)
    assert list(brand.scores) == ["predictor", "last value", "FOPDT", "ARX", "BP net with window", "BP net"]
    assert trained.predictor.has_network and not brand.beaten_by
    assert done.passed and done.mae < done.last_value.mae / 4 and done.right_way > 0.9
    assert len(done.worst) == 10 and abs(done.worst[0].error) == done.max_error
    assert not drumloop.replay(trained, unseen, mae=0.01).passed


def test_a_baseline_that_wins_only_in_free_run_is_named(trained):
    brand = trained.brands["A"]
    scores = {"predictor": Score(0.1, 0.1, 0.3), "ARX": Score(0.2, 0.2), "FOPDT": Score(0.2, 0.2, 0.2)}
    assert replace(brand, scores=scores).conclusion.endswith("with no offset estimate, it loses to: FOPDT.")


def test_replay_uses_nothing_from_within_the_horizon(trained, unseen):
    later = pl.col("time") > 2000
    changed = unseen.with_columns(pl.col("valve", "inlet_moist", "outlet_moist") + 0.2 * later)
    one, other = (drumloop.replay(trained, log) for log in (unseen, changed))
    known = (one.columns["time"] <= 2000 + one.horizons["A"]) & (one.columns["time"] > 1000)
    assert one.columns["predicted"][known] == approx(other.columns["predicted"][known], abs=1e-4)
    assert one.columns["predicted"][-1] != other.columns["predicted"][-1]


@pytest.mark.parametrize(("flipped", "complaint"), [(0, "other way round"), (1, "right way in only")])
def test_replay_notices_a_wrong_sign(trained, unseen, flipped, complaint):
    linear = trained.predictor.without_network()
    paths = list(linear.first.paths)
    paths[flipped] = replace(paths[flipped], gain=-paths[flipped].gain)
    wrong = replace(linear, brands={"A": replace(linear.first, paths=tuple(paths))})
    assert complaint in " ".join(drumloop.replay(wrong, unseen).failures)


def test_gates_score_what_was_predicted():
    errors = Gates().score(np.array([1.1, 0.6, np.nan, 1.0]), np.ones(4))
    assert errors[:4] == approx((0.5 / 3, 0.4, 1 / 3, -0.1))
    assert len(Gates().failures(errors)) == 1


def test_preset_follows_the_water_balance(trained):
    assert drumloop.preset(trained, 19.5, {"inlet_flow": 4000, "inlet_moist": 11}).valve == approx(50, abs=2)
    assert drumloop.preset(trained, 19.5, {"inlet_flow": 4000, "Inlet_Moist": 11.5}).valve == approx(45, abs=2)
    assert not drumloop.preset(trained, 40).reached
    with pytest.raises(drumloop.InputError, match="inlet_flow"):
        drumloop.preset(trained, 19.5, {"inlet_flo": 4000})


def test_a_stepper_runs_on_the_file(trained, unseen, tmp_path):
    save_predictor(trained.predictor, tmp_path / "mine")
    assert len(load_predictor(tmp_path / "mine").provenance["hash"]) == 64
    stepper, rest = drumloop.Stepper("elman-ff", predictor=tmp_path / "mine"), unseen.row(0, named=True)
    assert stepper.step(19.5, rest).valve == approx(rest["valve"], abs=2)


def test_a_whole_network_is_chosen_for_a_far_from_linear_process():
    valve = np.repeat(np.random.default_rng(0).uniform(1, 5, 60), 15)
    upper, lower, levels = 2.0, 2.0, []
    for flow in valve:
        levels.append(lower)
        upper, lower = upper + 0.06 * (flow - 2 * upper**0.5), min(lower + 0.12 * (upper**0.5 - lower**0.5), 2.8)
    trained = drumloop.train({"u": valve, "y": np.array(levels)}, "u", "y", dt=1, forms="standalone", units=3)
    scores = trained.brands["A"].scores
    assert scores["predictor"].free_run_rmse < 0.7 * scores["FOPDT"].free_run_rmse


def test_the_preparing_options_and_other_forms_run(drum_log):
    log = drum_log.select("time", "valve", "outlet_moist", "inlet_flow", batch=pl.col("time") // 1200)
    options = {"split_by": "batch", "dynamic_weight": 2.5, "low_pass": True, "wavelet": True}
    brand = drumloop.train(log, forms=["two-layer", "classic"], units=4, **options).brands["A"]
    assert [one.name for one in brand.candidates[1:]] == ["two layers of 4", "classic, 4 units"]
    assert brand.scores["predictor"].mae < 0.7 * brand.scores["last value"].mae


def test_loss_curves_are_named(trained):
    def symptoms(*validation):
        losses = tuple((1 / (step + 1), loss) for step, loss in enumerate(validation))
        return Candidate("net", None, trained.predictor, 1.0, None, losses, int(np.argmin(validation))).symptoms

    assert symptoms(4, 2, 1, 1) == []
    assert symptoms(4, 1, 2, 3) == ["overfitting"]
    assert symptoms(4, 2, 3, 2, 3, 2, 3, 1) == ["oscillation"]


def test_bad_input_gets_one_message_and_no_file(cli, stepped, trained, tmp_path):
    log, out, good = tmp_path / "log.csv", tmp_path / "out.npz", tmp_path / "good.npz"
    pl.DataFrame(stepped()).head(499).write_csv(log)
    save_predictor(trained.predictor, good)
    (tmp_path / "cut.npz").write_bytes(good.read_bytes()[:900])
    for arguments, message in [
        (("train", log, "--out", out), "500"),
        (("train", log, "--out", out, "--form", "lstm"), "--form"),
        (("replay", good, log), "inlet_flow"),
        (("replay", tmp_path / "cut.npz", log), "damaged"),
        (("preset", good, "--setpoint", 19, "--at", "inlet_flow"), "NAME=VALUE"),
    ]:
        done = cli(*arguments)
        assert (done.status, out.exists()) == (2, False) and message in done.err


@pytest.mark.parametrize(
    ("plant", "cause"),
    [({"gain": -0.1}, "would push the wrong way"), ({"time_constant": 6e4, "delay": 3e4}, "samples are 1000 s apart")],
)
def test_another_plants_predictor_is_refused(trained, plant, cause):
    plant = {"kind": "fopdt", "gain": 0.1, "time_constant": 20.0, "delay": 35.0} | plant
    with pytest.raises(drumloop.InputError, match=cause):
        drumloop.compare("load-step", plant, "pid", trained.predictor)


def test_an_input_in_another_unit_fails_the_replay(trained, drum_log):
    done = drumloop.replay(trained, drum_log.with_columns(drum_log["inlet_flow"] / 1000), band=100)
    assert not done.passed and any("inlet_flow is about" in one and "Check its unit" in one for one in done.failures)


def test_the_predictor_has_the_paths_and_the_verdict_that_identify_finds(drum_log, trained):
    found, model = drumloop.identify(drum_log), trained.predictor.first
    assert model.paths == found.fits["A"].whole.paths and model.paths[0] == found.path
    assert model.identified == found.brands["A"].evidence
