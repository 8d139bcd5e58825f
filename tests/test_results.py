"""What every result can do, and what every public function shares."""

import json

import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

import drumloop

HOSTILE = "<script>x</script>"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, drum_log):
    folder = tmp_path_factory.mktemp("results")
    drum_log.write_csv(folder / "log.csv")
    drumloop.train(drum_log, out=folder / "predictor.npz", units=4)
    drumloop.forecast.fit(folder / "log.csv", folder / "model", target="outlet_moist", model="linear", window=5)
    drumloop.versions(folder / "models", folder / "predictor.npz")
    return folder


CALLS = {
    "compare load-step --controller pid --seeds 2 --out report": lambda: drumloop.compare(
        "load-step", controllers="pid", seeds=2, out="report"
    ),
    "compare --log log.csv --controller pid --out report": lambda: drumloop.compare(
        log="log.csv", controllers="pid", out="report"
    ),
    "simulate load-step --controller pid --out run.csv": lambda: drumloop.simulate("load-step", "pid", out="run.csv"),
    "tune --plant fopdt": lambda: drumloop.tune("fopdt"),
    "sweep load-step --controller pid --runs 5": lambda: drumloop.sweep("load-step", "pid", runs=5),
    "plc pid --block fb41 --plant fopdt": lambda: drumloop.plc("pid", "fb41", plant="fopdt"),
    "dataset conditions --runs 2 --out set.csv": lambda: drumloop.dataset("conditions", runs=2, out="set.csv"),
    "clean log.csv": lambda: drumloop.clean("log.csv"),
    "assess log.csv --out today": lambda: drumloop.assess("log.csv", out="today"),
    "identify log.csv": lambda: drumloop.identify("log.csv"),
    "train log.csv --units 4 --out p.npz": lambda: drumloop.train(
        "log.csv", out="p.npz", report="p.train.html", units=4
    ),
    "replay predictor.npz log.csv": lambda: drumloop.replay("predictor.npz", "log.csv"),
    "preset predictor.npz --setpoint 19.6": lambda: drumloop.preset("predictor.npz", 19.6),
    "forecast predict model log.csv --out p.csv": lambda: drumloop.forecast.predict("model", "log.csv", "p.csv"),
    "forecast evaluate model log.csv": lambda: drumloop.forecast.evaluate("model", "log.csv"),
    "versions models": lambda: drumloop.versions("models"),
}


def serves_a_notebook(result):
    frame, figure = result.to_frame(), result.plot()
    assert isinstance(frame, pl.DataFrame) and frame.height and result.to_pandas().shape == frame.shape
    assert isinstance(figure, Figure) and figure._repr_svg_().startswith("<svg")
    assert "<p>" in result._repr_html_() and json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.parametrize("command", CALLS)
def test_to_dict_is_what_json_prints_and_the_result_serves_a_notebook(cli, folder, monkeypatch, command):
    monkeypatch.chdir(folder)
    result = CALLS[command]()
    assert result.to_dict() == cli(*command.split(), "--json").json
    serves_a_notebook(result)


def test_the_other_results_serve_a_notebook(folder, tmp_path):
    serves_a_notebook(drumloop.init(tmp_path))
    serves_a_notebook(drumloop.forecast.load(folder / "model"))
    serves_a_notebook(drumloop.serve(port=0, speed=1000, duration=5, modbus=True))


def test_pandas_frames_go_in_and_come_out(stepped):
    frame = pd.DataFrame(stepped())
    pd.testing.assert_frame_equal(drumloop.clean(frame).to_pandas(), frame)
    assert drumloop.identify(frame).to_pandas().loc[0, "gain"] == pytest.approx(0.1, rel=0.02)


def test_a_users_text_stays_text_in_a_notebook(stepped):
    shown = drumloop.clean(stepped() | {HOSTILE: stepped()["valve"]})._repr_html_()
    assert "&lt;script&gt;" in shown and HOSTILE not in shown


def test_a_message_names_the_keyword_or_the_option(cli):
    with pytest.raises(drumloop.InputError, match=r"^seeds= is 0\. Give 1 to"):
        drumloop.compare(seeds=0)
    assert cli("compare", "--seeds", 0).err.startswith("error: --seeds is 0. Give 1 to")


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Give --date-order, or --dt 5.", "Give date_order=, or dt=5."),
        ("--limit std: no such figure", "limits= std: no such figure"),
        ("--out run.csv is a folder.", "out=run.csv is a folder."),
        ("There is no column '--x'.", "There is no column '--x'."),
        ("Start with: drumloop versions DIR --add PREDICTOR", "Start with: drumloop versions DIR --add PREDICTOR"),
    ],
)
def test_only_options_are_spelt_as_keywords(written, shown):
    assert str(drumloop.InputError(written)) == shown


def test_a_misspelt_keyword_is_named(stepped):
    with pytest.raises(drumloop.InputError, match=r"no option 'dateorder'\. Did you mean 'date_order'"):
        drumloop.identify(stepped(), dateorder="dmy")


def test_progress_rises_to_the_whole():
    seen = []
    drumloop.compare("load-step", controllers="pid", seeds=4, progress=lambda *step: seen.append(step))
    assert [share for label, share in seen if label == "Simulating"] == [0, 0.25, 0.5, 0.75, 1]


def test_a_cancelled_job_stops_and_writes_nothing(drum_log, tmp_path):
    with pytest.raises(drumloop.Cancelled):
        drumloop.train(drum_log, out=tmp_path / "p.npz", progress=lambda label, share: label != "Training" or not share)
    with pytest.raises(drumloop.Cancelled):
        drumloop.tune(out=tmp_path / "tuned.toml", progress=lambda label, share: not share)
    assert not list(tmp_path.iterdir())


def test_a_cancelled_sweep_keeps_its_runs():
    swept = drumloop.sweep("load-step", "pid", runs=100, progress=lambda label, share: share < 0.02)
    assert (swept.runs, swept.stopped_by, swept.passed) == (2, "Cancelled", False)
