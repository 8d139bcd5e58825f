from dataclasses import replace

import casadi
import numpy as np
import pytest
import torch

from drumloop.archive import write_archive
from drumloop.errors import InputError
from drumloop.models.assemble import free_run, steady_outlet
from drumloop.models.elman import Network, cell, fast_tanh
from drumloop.models.elman_module import Elman
from drumloop.models.path import ProcessPath
from drumloop.models.predictor import BrandModel, Predictor
from drumloop.models.predictor_file import KIND, load_predictor, save_predictor

REST = [50, 4000, 11, 0.3, 65, 60, 25]


def test_fast_tanh_is_tanh():
    assert max(abs(fast_tanh(x) - np.tanh(x)) for x in np.linspace(-30, 30, 6001)) < 3e-7


def test_torch_casadi_and_compiled_cells_agree_with_torchs_own_rnn():
    random, units = np.random.default_rng(0), 7
    weights, readout = 0.3 * random.standard_normal((2 + units + 1, units)), random.standard_normal(units + 1)
    network = Network(np.arange(2), np.zeros(2), np.zeros(2), np.ones(2), weights, readout, standalone=True)
    # The running model starts at rest on its first row, so the others are given time to get there.
    inputs = np.vstack([np.zeros((200, 2)), random.uniform(-1, 1, (150, 2))])

    rnn = torch.nn.RNN(2, units, dtype=torch.float64).requires_grad_(False)
    for parameter, value in zip(
        rnn.parameters(), (weights[:2].T, weights[2:-1].T, weights[-1], 0 * weights[-1]), strict=True
    ):
        parameter.copy_(torch.from_numpy(value))
    expected = (rnn(torch.from_numpy(inputs))[0].numpy() @ readout[:-1] + readout[-1])[199:]

    _, by_torch = Elman(network)(torch.tensor(inputs, dtype=torch.float32), torch.ones(len(inputs)))
    hidden, by_casadi = casadi.DM.zeros(1, units), []
    for row in inputs:
        hidden = cell(casadi.DM(row).T, hidden, casadi.DM(weights[:-1]), casadi.DM(weights[-1]).T, casadi.tanh)
        by_casadi.append(float(hidden @ readout[:-1]) + readout[-1])
    model = BrandModel(0.0, (0.0, 0.0), (ProcessPath(1, 1, 0),) * 2, network=network)
    compiled = free_run(Predictor(("valve", "other"), 1.0, 1.0, {"A": model}), inputs)

    assert by_torch.detach().numpy()[199:] == pytest.approx(expected, abs=1e-4)
    assert by_casadi[199:] == pytest.approx(expected, abs=1e-12)
    assert compiled[199:] == pytest.approx(expected, abs=1e-6)


def test_the_network_learns_what_the_paths_miss(drum_predictor):
    thin_leaf, true = [50, 3400, *REST[2:]], 8.5 * (4000 / 3400 - 1)

    def miss(predictor):
        return abs(steady_outlet(predictor, thin_leaf) - steady_outlet(predictor, REST) - true)

    assert miss(drum_predictor) < 0.5 * miss(drum_predictor.without_network())


@pytest.mark.parametrize("flow", [1500, 4000, 9000])
def test_beyond_its_data_the_valve_keeps_its_sign(drum_predictor, flow):
    outlets = [steady_outlet(drum_predictor, [valve, flow, *REST[2:]]) for valve in range(0, 101, 5)]
    assert np.diff(outlets).min() > 0


def test_far_beyond_its_data_the_network_fades_out(drum_predictor):
    far = [50, 30000, *REST[2:]]
    linear = steady_outlet(drum_predictor.without_network(), far)
    assert steady_outlet(drum_predictor, far) == pytest.approx(linear, abs=0.02)


def test_brands_blend_from_one_model_to_the_next(drum_predictor):
    outlet = free_run(drum_predictor, np.tile(REST, (200, 1)), brand=np.repeat([0, 1], [20, 180]))
    assert outlet[24] == pytest.approx(outlet[0], abs=0.05)  # the leaf in the drum is still the old brand
    assert outlet[-1] == pytest.approx(steady_outlet(drum_predictor, REST, brand=1), abs=0.01)


def test_a_saved_predictor_comes_back_whole(drum_predictor, tmp_path):
    save_predictor(drum_predictor, tmp_path / "mine")
    loaded, inputs = load_predictor(tmp_path / "mine"), REST * np.random.default_rng(0).uniform(0.95, 1.05, (50, 7))
    assert loaded.without_network() == replace(drum_predictor.without_network(), provenance=loaded.provenance)
    assert (free_run(loaded, inputs, 2) == free_run(drum_predictor, inputs, 2)).all()


def test_damaged_and_newer_predictors_are_refused(drum_predictor, tmp_path):
    path = tmp_path / "mine.npz"
    save_predictor(drum_predictor, path)
    write_archive(tmp_path / "newer.npz", KIND, 4, drum_predictor)
    odd = replace(drum_predictor.first.network, tap_input=drum_predictor.first.network.tap_input + 9)
    save_predictor(
        replace(drum_predictor, brands={"A": replace(drum_predictor.first, network=odd)}), tmp_path / "odd.npz"
    )
    (tmp_path / "cut.npz").write_bytes(path.read_bytes()[:-200])
    for name, message in (("newer", "Upgrade"), ("odd", "damaged"), ("cut", "damaged"), ("absent", "no such")):
        with pytest.raises(InputError, match=message):
            load_predictor(tmp_path / f"{name}.npz")
