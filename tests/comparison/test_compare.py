import subprocess
import sys

import polars as pl
import pytest

import drumloop

QUICK = ("--controller", "pid", "--seeds", "2")
FOPDT = 'kind = "fopdt"\ngain = 1\ntime_constant = 10\n'


def test_compare_gives_a_row_per_scenario_and_controller(cli, tmp_path):
    done = cli("compare", "flow-step", "load-step", "--seeds", 2, "--out", tmp_path / "r", "--json")
    rows = done.json["results"]
    assert done.status == 0 and len(rows) == 12 and "simple-pid" not in {row["controller"] for row in rows}
    assert {"scenario", "controller", "iae", "std", "peak", "out_of_band", "travel", "alarms"} <= set(rows[0])
    assert pl.read_csv(tmp_path / "r/scores.csv")["iae"].to_list() == pytest.approx([row["iae"] for row in rows])
    page = (tmp_path / "r/report.html").read_text(encoding="utf-8")
    assert "simulated" in page and drumloop.__version__ in page and "<svg" in page and "src=" not in page


def test_the_same_seed_gives_the_same_numbers_in_any_company():
    alone = drumloop.compare("flow-swings", controllers="elman-mpc", seeds=2).results
    together = drumloop.compare(["brand-switch", "flow-swings"], controllers=["pid", "elman-mpc"], seeds=2).results
    assert alone[0] == together[-1]
    runs = [drumloop.simulate("flow-swings", "elman-mpc", seed=seed).scores.iae for seed in (0, 1)]
    assert runs[0] != runs[1] and sum(runs) / 2 == pytest.approx(alone[0]["iae"], rel=1e-12)


def test_scenarios_that_a_plant_cannot_have_are_skipped(cli, tmp_path):
    done = cli("compare", "flow-step", "load-step", "--plant", "fopdt", *QUICK, "--out", tmp_path)
    assert done.status == 0 and done.out.count("Skipped flow-step") == 1


def test_simulate_writes_a_row_per_sample(cli, tmp_path):
    assert cli("simulate", "flow-step", "--controller", "pid", "--out", tmp_path / "run").status == 0
    run = pl.read_csv(tmp_path / "run")
    assert run["time"].to_list() == list(range(700))
    assert {"setpoint", "valve", "outlet_moist", "inlet_flow", "brand", "outlet_moist_true"} <= set(run.columns)


def test_init_copies_files_that_run_and_keeps_edits(cli, tmp_path):
    assert f"--plant {tmp_path / 'plants' / 'drum.toml'}" in cli("init", tmp_path).out
    edited = tmp_path / "scenarios/production-hour.toml"
    edited.write_text(edited.read_text().replace("3900.0", "1000.0"))
    assert cli("init", tmp_path, "--json").json["written"] == []
    files = [tmp_path / name for name in ("scenarios/flow-swings.toml", "controllers/pid.toml", "plants/drum.toml")]
    assert len(drumloop.simulate(*files)["time"]) == 1000


def test_a_file_saved_by_notepad_reads_the_same(tmp_path):
    (tmp_path / "p.toml").write_bytes(f"{FOPDT}delay = 2\n".replace("\n", "\r\n").encode("utf-8-sig"))
    assert drumloop.to_control(tmp_path / "p.toml").dcgain() == pytest.approx(1)


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("--plant", FOPDT + "dealy = 3", "unknown key dealy. Did you mean 'delay'"),
        ("--plant", FOPDT + "delay = -3", "delay is -3"),
        ("--plant", FOPDT + "delay = nan", "delay is nan"),
        ("--plant", FOPDT + 'delay = "3 s"', "delay is '3 s'"),
        ("--plant", FOPDT, "delay is missing"),
        ("--plant", FOPDT + "delay = 3\n[valve]\nlow = 90\nhigh = 10", "valve: low (90) must be below high (10)"),
        ("--plant", FOPDT + "delay = 3\nsample_time = 1e-7", "A run holds"),
        ("--plant", FOPDT + "delay = 1,5", "not valid TOML"),
        ("--plant", 'based_on = "drum"\n[brands.B]\nsetpoint = 40', "outside the valve's limits"),
        ("--plant", 'based_on = "drum"\nbrands = 3', "brands is 3"),
        ("--plant", FOPDT + "delay = 3\n[signals.status]", "signals.status: that name is taken"),
        ("--plant", FOPDT + "delay = 3\n[signals.mode]", "signals.mode: that name is taken"),
        ("--plant", "version = 2", "Upgrade drumloop"),
        ("--controller", 'kind = "elman-mpc"\nhorizon = 20', "horizon (20 s) must reach past the delay"),
        ("--controller", 'kind = "elman-ff"\nhorizon = 20', "horizon (20 s) must reach past the delay"),
        ("--controller", 'kind = "pid"\nkp = -4\nti = 30', "wrong way"),
        ("--controller", 'kind = "pid"\nkp = 4', "give both kp and ti"),
        ("--controller", 'kind = "pid"\nperiod = 2.5', "whole number"),
        ("--controller", 'kind = "pid"\n[brands.Z]\nkp = 1\nti = 1', "no such brand"),
        ("--controller", 'kind = "pdi"', "kind must be one of"),
        ("--controller", 'kind = "python"\nfactory = "absent.py:X"', "cannot load"),
        ("--controller", 'based_on = "bad.toml"', "leads back"),
        ("--", 'duration = 100\nscore_from = 60\n[[events]]\nkind = "stop"', "nothing can be scored"),
        ("--", 'duration = 100\n[[events]]\nkind = "step"\nsignal = "inlet_flow"\nshare = -8', "as -0.08"),
        ("--", "duration = 1e12", "A run holds"),
        ("--", 'duration = 100\n[[events]]\nkind = "step"\nsignal = "load"', "events[1]: give either size or share"),
        ("--", 'duration = 100\n[[events]]\nkind = "step"\nsignal = "lod"\nsize = 1', "no signal 'lod'"),
    ],
)
def test_bad_settings_get_one_message_and_no_output(cli, tmp_path, option, text, message):
    (tmp_path / "bad.toml").write_text(text)
    done = cli("compare", "--json", "--seeds", 1, "--out", tmp_path / "report", option, tmp_path / "bad.toml")
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err and not (tmp_path / "report").exists()


def test_an_unknown_name_gets_the_nearest(cli):
    assert "Did you mean 'flow-step'" in cli("compare", "flow-stop").err


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import drumloop.cli.main", ["numpy", "numba", "pydantic", "polars", "matplotlib"]),
        ("import drumloop; drumloop.compare('load-step', controllers='pid', seeds=1)", ["torch", "casadi", "control"]),
    ],
)
def test_heavy_libraries_load_only_where_they_are_used(code, unwanted):
    check = f"{code}; import sys; print([name for name in {unwanted} if name in sys.modules])"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_a_controller_that_cannot_work_on_an_integrator_is_skipped_with_one_line(tmp_path):
    result = drumloop.compare("load-step", "integrating", ["smith", "pid"], seeds=1, out=tmp_path)
    assert list(result.controllers) == ["pid"] and list(result.to_dict()["unsuited"]) == ["smith"]
    assert sum("smith" in part for part in result.summary() if isinstance(part, str)) == 1
    assert "settles by itself: smith" in (tmp_path / "report.html").read_text()
    for chosen in (
        {"controllers": "smith"},
        {"controllers": "pid", "old": "smith"},
        {"controllers": "smith", "old": "pid"},
    ):
        with pytest.raises(drumloop.InputError, match="smith needs a plant that settles"):
            drumloop.compare("load-step", "integrating", seeds=1, **chosen)
