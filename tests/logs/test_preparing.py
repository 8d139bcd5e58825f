import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from drumloop import InputError
from drumloop.logs.filters import despike, fill_short_gaps, low_pass, noise_level, wavelet_denoise
from drumloop.logs.read import ReadOptions, read_log
from drumloop.logs.split import groups_of, split_by_group, split_in_time
from drumloop.logs.stretches import usable_stretches
from drumloop.logs.weights import dynamic_weights

NAN = np.nan
NOISE = np.random.default_rng(0).normal(size=3000)
ROW = np.arange(3000)


def log_of(**columns):
    return read_log(columns, ReadOptions(dt=1))


def during(start, stop, inside, outside):
    return np.where((start <= ROW) & (stop > ROW), inside, outside)


def spans(usable):
    return [(stretch.rows.start, stretch.rows.stop) for stretch in usable.stretches]


def test_spikes_go_and_a_level_that_persists_stays():
    values = np.array([18, 25, 18, 25, 10, 25, 18, 22, 22, 22, 22.1])
    assert_array_equal(despike(values), [18, NAN, 18, NAN, NAN, NAN, 18, NAN, NAN, 22, 22.1])


def test_a_spike_on_the_first_sample_does_not_latch():
    assert_array_equal(despike(np.array([99.0, 18, 18, 18, 18]))[3:], [18, 18])


def test_low_pass_follows_the_closed_form():
    step = low_pass(np.append(0, np.ones(9)), dt=0.5, cutoff=0.1)
    assert_allclose(step, 1 - np.exp(-2 * np.pi * 0.1 * 0.5 * np.arange(10)))


def test_wavelet_denoising_is_the_end_of_a_plain_denoised_window():
    trend, *details = pywt.wavedec(NOISE[37:101], "db4", level=3)
    threshold = 0.5 * np.median(np.abs(details[-1])) / 0.6745 * np.sqrt(2 * np.log(64))
    expected = pywt.waverec([trend, *(pywt.threshold(detail, threshold) for detail in details)], "db4")[-1]
    assert wavelet_denoise(NOISE)[100] == pytest.approx(expected)
    assert wavelet_denoise(NOISE).std() < 0.9 * NOISE.std()


@pytest.mark.parametrize(
    "filtered", [despike, wavelet_denoise, lambda x: low_pass(x, 1), lambda x: fill_short_gaps(x, 2)]
)
@given(cut=st.integers(1, 299), gap=st.integers(0, 299))
def test_no_filter_sees_the_future(filtered, cut, gap):
    values = np.where(gap == ROW, NAN, NOISE)[:300]
    assert_allclose(filtered(values[:cut]), filtered(values)[:cut])


def test_noise_level_ignores_steps():
    assert noise_level(0.06 * NOISE + ROW // 500) == pytest.approx(0.06, rel=0.05)


def test_moving_rows_weigh_more():
    weights = dynamic_weights(0.06 * NOISE + (ROW >= 1000), dt=1)
    assert (weights[1010:1100] == 2.5).all()
    assert np.mean(weights[1200:] == 1) > 0.95


def test_stretches_leave_out_gaps_stops_and_brand_changes():
    y = during(300, 305, NAN, during(500, 520, NAN, NOISE))
    log = log_of(y=y, flow=during(1000, 1100, 0, 4000), brand=during(0, 2000, "A", "B"))
    usable = usable_stretches(log, ["y"], flow="flow", brand="brand", settle=100)
    assert spans(usable) == [(0, 500), (520, 1000), (1200, 2000), (2101, 3000)]
    assert [stretch.brand for stretch in usable.stretches] == ["A", "A", "A", "B"]
    assert sum(entry.count for entry in usable.left_out) == (~usable.flags).sum()


@pytest.mark.parametrize(("manual", "auto"), [("MAN", "AUTO"), ("手动", "自动"), (0, 1), (1, 0)])
def test_manual_spells_over_ten_seconds_are_left_out(manual, auto):
    mode = during(100, 110, manual, during(1000, 1500, manual, auto))
    log = log_of(u=np.where(mode == manual, 50, NOISE), mode=mode)
    assert spans(usable_stretches(log, ["u"], valve="u", mode="mode")) == [(0, 1000), (1500, 3000)]


@pytest.mark.parametrize("mode", ["mode", None])
def test_a_manual_step_test_is_kept_unless_asked(mode):
    log = log_of(u=during(1000, 1200, 50, during(1200, 1500, 55, NOISE)), mode=during(1000, 1500, "man", "auto"))
    assert spans(usable_stretches(log, ["u"], valve="u", mode=mode)) == [(0, 3000)]
    strict = usable_stretches(log, ["u"], valve="u", mode=mode, keep_step_tests=False)
    assert spans(strict) == [(0, 1000), (1500, 3000)]


@pytest.mark.parametrize("limit", [100, 255, 80])
def test_a_valve_at_its_limit_is_not_taken_for_manual(limit):
    log = log_of(u=during(500, 800, limit, during(1000, 1500, 50, NOISE)))
    assert spans(usable_stretches(log, ["u"], valve="u")) == [(0, 1000), (1500, 3000)]


@pytest.mark.parametrize(("rows", "guard"), [(20_000, 120), (1000, 20)])
def test_split_in_time(rows, guard):
    training, validation, test = map(np.flatnonzero, split_in_time(np.ones(rows, dtype=bool), dt=5))
    assert validation[0] - training[-1] == test[0] - validation[-1] == guard + 1
    assert_allclose(np.array([len(training), len(validation), len(test)]) / (rows - 2 * guard), [0.7, 0.15, 0.15])


def test_split_keeps_each_shift_whole_though_names_come_round():
    log = log_of(y=NOISE, shift=np.array(["day", "night"])[ROW // 150 % 2])
    parts = split_by_group(np.ones(3000, dtype=bool), groups_of(log, "shift"))
    assert [np.flatnonzero(part)[[0, -1]].tolist() for part in parts] == [
        [0, 2099],
        [2100, 2549],
        [2550, 2999],
    ]


def test_shifts_by_the_clock_and_too_few_of_them(read):
    groups = groups_of(read("time,y", "2026-03-13 07:59:59,1", "2026-03-13 08:00:00,1"), "shift")
    assert groups.tolist() == [0, 1]
    with pytest.raises(InputError, match="3 shifts"):
        split_by_group(np.ones(2, dtype=bool), groups)
