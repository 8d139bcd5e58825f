import json

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

import drumloop

TRANSIT, DELAY, LAG = 60, 30, 20.0
TARGETS = {"light": 18.0, "dark": 20.0}


def wander(random, count, spread, lag):
    return lfilter([spread * np.sqrt(2 / lag)], [1, 1 / lag - 1], random.normal(size=count))


def line(kp=0.1, ti=30.0, stiction=0.0, inlet_spread=0.4, highest=100.0, seed=0):
    """Four batches at 1 s with stops between them. Each starts in manual, with a head that is 1.5 too wet."""
    random, each = np.random.default_rng(seed), 3600
    age = np.tile(np.arange(each), 4) - 300
    brand = np.repeat(["light", "dark"] * 2, each)
    setpoint = np.array([TARGETS[name] for name in brand])
    flow = np.where((age >= 0) & (age < 3000), 3600 + random.normal(0, 20, len(age)), 0.0)
    inlet = wander(random, len(age), inlet_spread, 120)
    load = (
        np.roll(inlet, TRANSIT) + wander(random, len(age), 0.08, 200) + 1.5 * ((age >= TRANSIT) & (age < TRANSIT + 60))
    )
    leaf, manual = np.roll(flow, TRANSIT) > 0, (age < 300) | (age >= 3000)
    noise = random.normal(0, 0.15, len(age)) + 6.0 * (np.arange(len(age)) % 997 == 500)
    stems, valve, true, integral, lagged = [0.0] * DELAY, [], [], 0.0, 0.0
    for k in range(len(age)):
        lagged += (stems[-DELAY] - lagged) / LAG
        true.append(lagged + load[k])
        error = 0.0 if manual[k] else -np.clip(true[-1] + noise[k], -3, 3)
        integral = 0.0 if manual[k] else min(integral + kp * error / ti, highest)
        valve.append(min(integral + kp * error, highest))
        stems.append(valve[-1] if abs(valve[-1] - stems[-1]) > stiction else stems[-1])
    columns = {
        "time": np.arange(len(age)) * 1.0,
        "valve": 50 + np.array(valve),
        "outlet_moist": np.where(leaf, setpoint + true + noise, 3.0),
        "setpoint": setpoint,
        "inlet_flow": flow,
        "inlet_moist": 12 + inlet,
        "brand": brand,
        "batch": np.repeat(["b1", "b2", "b3", "b4"], each),
        "mode": np.where(manual, "MAN", "AUTO"),
    }
    return pl.DataFrame(columns), np.where(leaf, true, np.nan), (age >= 240) & (age < 2970)


@pytest.fixture(scope="module")
def healthy():
    return line()


@pytest.fixture(scope="module")
def found(healthy):
    return drumloop.assess(healthy[0])


def test_the_figures_are_those_of_the_product_not_of_the_probe(healthy, found):
    frame, true, steady = healthy
    assert found.std == pytest.approx(true[steady].std(), rel=0.04)
    assert found.raw_std > 1.05 * found.std
    assert found.out_of_band == pytest.approx(np.mean(np.abs(true[steady]) > 0.5), abs=0.02)
    assert found.off_spec == pytest.approx(np.mean(np.abs(true[np.isfinite(true)]) > 0.5), abs=0.02)
    assert found.mass == pytest.approx(4 * 3000, rel=0.01)
    assert found.ppk == pytest.approx((0.5 - abs(found.offset)) / (3 * found.std))
    assert found.manual_share == pytest.approx(0.1)
    assert found.travel == pytest.approx(frame["valve"].diff().abs().sum())
    assert (found.oscillation, found.stiction, found.limit_share) == (None, None, 0)


def test_each_batch_has_its_head_and_tail_apart(found):
    assert [(one["batch"], one["brand"]) for one in found.batches] == list(
        zip(["b1", "b2", "b3", "b4"], ["light", "dark"] * 2, strict=True)
    )
    for one in found.batches:
        assert one["mean"] == pytest.approx(TARGETS[one["brand"]], abs=0.1)
        assert 0.9 * 60 / 3000 < one["off_spec_head"] <= 1.05 * 3 * TRANSIT / 3000
        assert sum(one[f"off_spec_{part}"] for part in ("head", "steady", "breaks", "tail")) == pytest.approx(
            one["off_spec"]
        )
    assert sum(one["off_spec_mass"] for one in found.brands.values()) == pytest.approx(found.off_spec_mass)


def test_off_spec_is_weighted_by_the_flow(healthy, found):
    heavy = pl.col("inlet_flow") * pl.when(pl.col("batch") == "b1").then(2).otherwise(1)
    shares = [one["off_spec"] for one in found.batches]
    weighted = drumloop.assess(healthy[0].with_columns(heavy)).off_spec
    assert weighted == pytest.approx(np.average(shares, weights=[2, 1, 1, 1]), rel=0.01)


@pytest.mark.parametrize("missing", [["batch"], ["mode"], ["inlet_flow", "batch"], ["setpoint", "brand"]])
def test_a_plainer_log_gives_the_same_answer(healthy, found, missing):
    plain = drumloop.assess(healthy[0].drop(missing))
    assert plain.std == pytest.approx(found.std, rel=0.04)
    assert plain.manual_share == pytest.approx(found.manual_share, abs=0.025)
    assert len(plain.batches) == 4


def test_the_setpoint_may_be_a_value_for_each_brand(healthy, found):
    assert drumloop.assess(healthy[0].drop("setpoint"), setpoint=TARGETS).off_spec == found.off_spec


def test_a_frozen_probe_is_not_good_control(healthy, found):
    frozen = pl.when(pl.col("time").is_between(1000, 2800)).then(18.0).otherwise("outlet_moist")
    result = drumloop.assess(healthy[0].with_columns(outlet_moist=frozen))
    assert "frozen readings" in [entry["reason"] for entry in result.dropped]
    assert result.std == pytest.approx(found.std, rel=0.05)


def test_feedforward_is_advised_from_the_signal_that_matters(found):
    assert (found.recommendation, found.feedforward_signals) == ("feedforward", ["inlet_moist"])
    assert found.feedforward_floor < 0.5 * found.feedback_floor < 0.5 * found.std


@pytest.mark.parametrize(
    ("fault", "action", "words"),
    [
        ({"kp": 0.9, "ti": 20.0}, "retune", "oscillates"),
        ({"kp": 0.25, "stiction": 1.0, "inlet_spread": 0.2}, "mend-valve", "sticks"),
        ({"highest": -0.1}, "mend-valve", "range"),
        ({"inlet_spread": 0.1}, "leave", "within its band"),
    ],
)
def test_each_state_of_a_loop_gets_its_advice(fault, action, words):
    result = drumloop.assess(line(**fault)[0])
    assert result.recommendation == action and words in result.to_dict()["advice"]


def test_retuning_is_advised_only_if_the_dead_time_is_known():
    outlet = wander(np.random.default_rng(0), 20_000, 1.0, 200)
    log = {"time": np.arange(20_000.0), "valve": 50 - 0.1 * outlet, "outlet_moist": 19 + outlet}
    unknown, known = drumloop.assess(log), drumloop.assess(log, delay=10)
    assert (unknown.recommendation, unknown.delay_source) == ("step-test", "assumed")
    assert (known.recommendation, known.delay_source, known.feedforward_floor) == ("retune", "given", None)


def test_the_page_keeps_names_as_text(healthy, tmp_path):
    frame = healthy[0].with_columns(pl.col("brand") + "<script>$x$", batch="=" + pl.col("batch"))
    drumloop.assess(frame, out=tmp_path)
    page = (tmp_path / "assessment.html").read_text(encoding="utf-8")
    assert page.count("<svg") == 3 and "<script>" not in page and "light&lt;script&gt;$x$" in page
    assert "'=b1" in (tmp_path / "batches.csv").read_text(encoding="utf-8")


ODD = {
    "flat": lambda noise: (np.full(500, 50.0), np.full(500, 19.0)),
    "still valve": lambda noise: (np.full(500, 50.0), 19 + noise),
    "still outlet": lambda noise: (50 + noise, np.full(500, 19.0)),
    "short": lambda noise: (50 - noise[:30], 19 + noise[:30]),
    "gappy": lambda noise: (np.where(noise > 1, np.nan, 50 - noise), np.where(noise < -1, np.nan, noise)),
    "noiseless": lambda noise: (np.sin(np.arange(500) / 5), np.cos(np.arange(500) / 5)),
}


@pytest.mark.parametrize("name", ODD)
def test_an_odd_log_gets_a_page_and_no_accusation(name, tmp_path):
    valve, outlet = ODD[name](np.random.default_rng(0).normal(size=500))
    result = drumloop.assess({"u": valve, "y": outlet}, "u", "y", dt=1.0, out=tmp_path)
    assert result.stiction is None and result.out_of_band is None
    assert json.dumps(result.to_dict(), allow_nan=False) and "nan" not in result._repr_html_().split("<svg")[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--band 0", "--band is 0"),
        ("--delay -1", "--delay is -1"),
        ("--input-range 9 1", "lower limit first"),
        ("--setpoint target", "no column 'target'"),
        ("--setpoint nan", "--setpoint"),
        ("--batch lot", "--batch"),
        ("--output brand", "holds text"),
        ("--out log.csv", "is a file"),
    ],
)
def test_bad_input_gets_one_message(cli, healthy, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    healthy[0].head(1000).write_csv("log.csv")
    outcome = cli("assess", "log.csv", *arguments.split())
    assert outcome.status == 2 and message in outcome.err


def test_a_log_with_no_steady_running_is_refused(healthy):
    with pytest.raises(drumloop.InputError, match="steady running"):
        drumloop.assess(healthy[0].head(310))
