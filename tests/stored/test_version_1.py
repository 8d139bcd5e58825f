"""What users stored with the first release opens whole, and gives the numbers that it gave then.

Each case uses the public functions alone, in a copy of version-1/. make_version_1.py ran the same cases on that
release to write numbers.json. If one fails, mend the code, and never the files or the numbers.
"""

import json
import queue
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl
import pytest

import drumloop

STORED = Path(__file__).resolve().parent / "version-1"
MINE = {"plant": "plant.toml", "predictor": "predictor.npz"}  # with a predictor given, nothing is learnt anew
SCORES = ("iae", "std", "peak", "out_of_band", "travel", "alarms")
TWO_BRANDS = {"duration": 1800.0, "wander": True, "events": [{"kind": "brand", "at": 900.0, "to": "B"}]}
INLET_PROBE_LOST = {
    "duration": 900.0,
    "wander": True,
    "events": [{"kind": "dropout", "signal": "inlet_moist", "at": 200.0}],
}
MONITORS = {
    "forecast-default": "signal.csv",
    "forecast-linear": "signal.csv",
    "classify-default": "loops.csv",
    "classify-rows": "points.csv",
    "classify-cnn": "loops.csv",
    "life-default": "units.csv",
    "life-self-attention": "units.csv",
    "diagnose-default": "faults.csv",
    "diagnose-two-stage": "faults.csv",
}


@contextmanager
def serving(**options):
    """A virtual plant on a free loopback port. It yields the URL."""
    urls, stop = queue.SimpleQueue(), threading.Event()
    with ThreadPoolExecutor(1) as thread:
        server = thread.submit(drumloop.serve, port=0, lockstep=True, stop=stop, ready=urls.put, **options)
        server.add_done_callback(lambda _: urls.put(None))
        try:
            yield urls.get() or server.result()
        finally:
            stop.set()


def picked(result, *names):
    return {name: getattr(result, name) for name in names}


def simulated(controller, scenario=TWO_BRANDS):
    run = drumloop.simulate(scenario, controller, **MINE)
    traces = {name: run[name][::30].tolist() for name in ("valve", "outlet_moist_true")}
    return picked(run.scores, *SCORES) | traces | {"seed": run.seed}


def plant_paths():
    def steps(signal, brand):
        import control

        system = drumloop.to_control("plant.toml", signal, brand=brand)
        return control.step_response(system, 300).outputs[::10].tolist()

    return {f"{brand} {signal}": steps(signal, brand) for brand in "AB" for signal in ("valve", "inlet_flow")}


def plc_values(controller, block):
    """The plant is not named, so `plc` has to find it beside the controller. The bundled drum has another span."""
    sheet = drumloop.plc(controller, block, predictor="predictor.npz")
    brands = {name: dict(values) for name, values in sheet.brands.items()}
    return picked(sheet, "span", "cycle") | {"brands": brands, "simulated": sheet.check is not None}


def replayed(predictor="predictor.npz"):
    replay = drumloop.replay(predictor, "recorded.csv")
    return picked(replay, "mae", "max_error", "share_over", "bias", "rmse", "free_run_mae", "passed")


def presets():
    found = {brand: drumloop.preset("predictor.npz", 19.7, {"inlet_moist": 11.3}, brand=brand) for brand in "AB"}
    return {brand: picked(one, "valve", "predicted", "reached") for brand, one in found.items()}


def versions():
    listed = drumloop.versions("versions")
    return picked(listed, "present", "candidate") | {
        "file": listed.path.name,
        "versions": [
            picked(one, "number", "origin") | picked(one.trial, "against", "won", "account") for one in listed.versions
        ],
        "events": [[one.time.isoformat(), one.what] for one in listed.events],
        "replays": [replayed(listed.path), replayed("versions/0002.npz")],
        "present after promote": drumloop.promote("versions").present,
        "next number": drumloop.versions("versions", add="predictor.npz").candidate,
    }


def recorded_log():
    log = drumloop.clean("recorded.csv")
    frame = log.to_frame()
    means = frame.select(pl.col(pl.Float64).mean()).row(0, named=True)
    return {"dt": log.dt, "start": log.start.isoformat(), "rows": frame.height, "means": means}


def recorded_again(tags, modbus):
    with serving(plant="plant.toml", scenario="production-hour", modbus=modbus) as url:
        # The port that the file names may be anyone's today.
        text, count = re.subn(r"[a-z.]+://127\.0\.0\.1:\d+", url, Path(tags).read_text())
        assert count == 1
        Path(tags).write_text(text)
        drumloop.record(tags, "again.csv", duration=20)
    return pl.read_csv("again.csv").drop("time").to_dict(as_series=False)


def monitored(name, table):
    monitor, path = getattr(drumloop, name.partition("-")[0]), f"{name}.model"
    return {
        "predictions": monitor.predict(path, table).table.fill_nan(None).to_dict(as_series=False),
        "scores": monitor.evaluate(path, table).scores,  # these reach the stored baselines too
        "scores of the fit": monitor.load(path).record["scores"],
    }


CASES = {
    "plant": plant_paths,
    **{name: partial(simulated, f"{name}.toml") for name in ("pid", "elman-ff", "simple-pid", "elman-mpc")},
    "probe-backup": partial(simulated, "elman-ff.toml", INLET_PROBE_LOST),
    "worst-case": partial(simulated, "pid.toml", "worst-case.toml"),
    "plc-pid": partial(plc_values, "pid.toml", "pide"),
    "plc-elman-ff": partial(plc_values, "elman-ff.toml", "pid-compact"),
    "replay": replayed,
    "preset": presets,
    "versions": versions,
    "recorded-log": recorded_log,
    "tags-opcua": partial(recorded_again, "tags-opcua.toml", modbus=False),
    "tags-modbus": partial(recorded_again, "tags-modbus.toml", modbus=True),
    **{name: partial(monitored, name, table) for name, table in MONITORS.items()},
}


def assert_holds(now, then, tolerance, where):
    """A later release may add keys."""
    if isinstance(then, dict):
        for key in then:
            assert key in now, f"{where} has lost {key}"
            assert_holds(now[key], then[key], tolerance, f"{where}/{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for at, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, tolerance, f"{where}/{at}")
    elif isinstance(then, float):
        assert now == pytest.approx(then, rel=tolerance, abs=tolerance / 10), where
    else:
        assert now == then, where


@pytest.mark.parametrize("name", CASES)
def test_stored_files_give_the_numbers_of_the_first_release(name, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    then = json.loads(Path("numbers.json").read_text())[name]
    tolerance = 1e-4 if name in MONITORS else 1e-6  # the monitors' networks run in single precision
    assert_holds(CASES[name](), then, tolerance, name)


@pytest.mark.parametrize("name", ["replay", "preset", "elman-ff"])
def test_a_predictor_of_version_2_gives_those_numbers_too(name, tmp_path, monkeypatch):
    """version-2/predictor.npz is that of version-1/, as commit d977a43 saved it again."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    shutil.copy(STORED.with_name("version-2") / "predictor.npz", "predictor.npz")
    assert_holds(CASES[name](), json.loads(Path("numbers.json").read_text())[name], 1e-6, name)
