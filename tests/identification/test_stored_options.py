"""A plant file remembers how its log was read."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import drumloop
from drumloop.simulation.plant import load_plant


@pytest.fixture
def files(stepped, tmp_path):
    """An export with the plant's own tags, no times and ambiguous numbers, and the plant identified from it."""
    test, log, plant = stepped(), tmp_path / "log.csv", tmp_path / "plant.toml"
    columns = {"MIC1.OUT": test["valve"], "MIC1.PV": test["outlet_moist"], "MIC1.SP": np.full(1050, 19.1)}
    columns["WT1"] = np.random.default_rng(0).normal(4, 0.1, 1050)
    pl.DataFrame(columns).write_csv(log, separator=";", decimal_comma=True, float_precision=3)
    drumloop.identify(log, "MIC1.OUT", "MIC1.PV", "inlet_flow=WT1", out=plant, dt=2, decimal=",")
    return log, plant


def test_every_command_takes_the_columns_and_the_reading_options(cli, files, tmp_path):
    log, plant = files
    assert cli("identify", log).status == 2
    again = cli("identify", log, "--plant", plant, "--json").json
    assert (again["delay"], again["columns"]["inlet_flow"]) == (approx(70, abs=2), "WT1")
    assert drumloop.clean(log, plant=plant).dt == 2
    assert drumloop.assess(log, plant=plant).band == load_plant(plant).band
    trained = drumloop.train(log, plant=plant, units=2)
    assert drumloop.replay(trained, log, plant=plant).free_run_rmse < 0.05


def test_an_option_that_is_given_wins(files):
    log, plant = files
    assert drumloop.identify(log, plant=plant, dt=1).delay == approx(35, abs=1)


def test_the_setpoint_comes_from_the_outlets_own_tag(files):
    assert load_plant(files[1]).first.setpoint == approx(19.1)


def test_the_plant_file_is_never_written_over_by_another_command(cli, files):
    log, plant = files
    before = plant.read_text()
    assert [cli(command, log, "--plant", plant, "--out", plant).status for command in ("clean", "train")] == [2, 2]
    assert plant.read_text() == before


def test_a_misspelt_stored_option_is_named(files):
    with pytest.raises(drumloop.InputError, match=r"log\.imput.*input"):
        drumloop.clean(files[0], plant={"log": {"imput": "MIC1.OUT"}})


def test_a_valve_that_is_no_percentage_gets_room_but_stays_a_fraction(stepped):
    test = stepped()
    wavering = test["valve"] / 60 + np.random.default_rng(0).normal(0, 1e-4, 1050)
    valve = drumloop.identify(test | {"valve": wavering}).plant["valve"]
    assert (valve["low"], valve["high"]) == approx((44 / 60 - 7 / 60, 1), abs=1e-3)
