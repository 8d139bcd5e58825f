"""Obvious ways to learn a drum that fail, each beside the way that works."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import drumloop
from drumloop.identification.columns import Columns
from drumloop.identification.paths import fit_first_order
from drumloop.identification.preparing import Preparation, prepare
from drumloop.logs.filters import wavelet_denoise
from drumloop.logs.split import split_in_time
from drumloop.models.assemble import free_run, steady_outlet
from drumloop.models.path import ProcessPath
from drumloop.models.predictor import Predictor
from drumloop.training.forms import Form, taps_of, untrained
from drumloop.training.search import Candidate, TrainingSplit, choose

WHOLE = Form(layers=(6,), standalone=True, whitened=False, weight_decay=0.1, iterations=20, patience=20)


@pytest.fixture(scope="module")
def course():
    """A slow brand in open loop, at 5 s."""
    random = np.random.default_rng(0)
    valve = np.repeat(random.uniform(40, 60, 250), 6)
    outlet = 19 + ProcessPath(0.1, 26, 42).response(valve - 50, 5.0) + random.normal(0, 0.02, 1500)
    fit = drumloop.identify({"valve": valve, "outlet_moist": outlet}, dt=5, loop="open").fits["A"]
    split = split_in_time(np.ones(1500, dtype=bool), 5.0)
    return TrainingSplit(
        fit.rows, split.training, split.validation, Predictor(("valve",), 5, 5, {"A": fit.whole.model}), False
    )


@pytest.fixture(scope="module")
def carried(course):
    return course.train("carried", WHOLE)


def gain_of(candidate):
    return (steady_outlet(candidate.predictor, [53.0]) - steady_outlet(candidate.predictor, [47.0])) / 6


def test_resetting_the_hidden_state_leaves_a_plain_net(course, carried):
    rows, model = course.rows, carried.predictor.first
    weights = model.network.weights.copy()
    weights[1:-1] = 0
    reset = replace(carried.predictor, brands={"A": replace(model, network=replace(model.network, weights=weights))})
    assert rows.rms(rows.free_run(reset) - rows.outlet) > 5 * carried.error


def test_a_fixed_context_on_raw_inputs_misses_the_dead_time(course):
    raw, aligned = (course.train("fixed", replace(WHOLE, context=0.85, aligned=one)) for one in (False, True))
    assert raw.error > 2.5 * aligned.error


def test_a_60_s_window_learns_only_part_of_the_gain(course, carried):
    short, long = (course.train("BP", replace(WHOLE, context=0.0, aligned=False, window=one)) for one in (12, 30))
    assert gain_of(short) < 0.085
    assert (gain_of(long), gain_of(carried)) == approx((0.1, 0.1), rel=0.1)


def test_output_error_in_closed_loop_gives_a_low_gain():
    dither = {"kind": "swings", "signal": "dither", "every": 30.0, "size": 3.0, "binary": True}
    scenario = {"duration": 43200.0, "wander": True, "events": [dither]}
    log = drumloop.simulate(scenario, "pid").to_frame().select("time", "valve", "outlet_moist")
    found = drumloop.identify(log)
    assert found.brands["A"].closed_loop and found.gain == approx(0.1, rel=0.1)
    rows = found.fits["A"].rows
    assert fit_first_order(rows, 300, np.zeros(len(rows), dtype=bool), white=True).paths[0].gain < 0.08


def test_the_lowest_error_does_not_win_with_a_useless_gain(course, carried):
    model = carried.predictor.first
    deaf = replace(model, network=replace(model.network, readout=0.07 * model.network.readout))
    judged = course.judged("deaf", WHOLE, replace(carried.predictor, brands={"A": deaf}))
    paths = Candidate("paths", None, course.linear, 1.0)
    assert "gain is 0.0" in judged.fault and carried.fault is None
    assert choose([paths, replace(judged, error=1e-3), carried]) is carried


def test_an_upset_beyond_the_quantiles_is_scaled_and_not_clipped(course, trained):
    network, _ = untrained(Form(), course.rows, course.linear.first, np.random.default_rng(0))
    upset = replace(course.rows, inputs=np.full_like(course.rows.inputs, 70.0))
    assert taps_of(network, upset, course.linear.first) == approx(2, rel=0.05)
    inputs, least = np.array([trained.predictor.first.nominal] * 2), trained.predictor.statistics["inlet_flow"].low
    inputs[:, 1] = least, 0.92 * least
    assert np.diff(free_run(trained.predictor, inputs, restarts=np.ones(2, dtype=bool))) > 0.4


def test_no_filter_reads_the_future_and_the_target_stays_raw(drum_log):
    def stretch(rows):
        log = drumloop.clean(drum_log.head(rows))
        return prepare(log, Columns.find(log), Preparation(low_pass=True, wavelet=True)).dataset.stretches[0]

    early, late = stretch(900), stretch(1200)
    assert early.inputs == approx(late.inputs[:, :900])
    assert early.outlet == approx(drum_log["outlet_moist"][:900].to_numpy())
    # A centred mean looks far better than a causal filter, because it holds the noise that is to be predicted.
    noise = np.random.default_rng(0).normal(size=4000)
    centred, causal = np.convolve(noise, np.ones(5) / 5, "same"), wavelet_denoise(noise)
    assert abs(np.corrcoef(causal[:-1], noise[1:])[0, 1]) < 0.05 < 0.4 < np.corrcoef(centred[:-1], noise[1:])[0, 1]
