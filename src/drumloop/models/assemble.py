"""From a stored predictor to a running one, and what can be asked of it from Python."""

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from drumloop.arrays import Flags, Floats, Ints
from drumloop.engine import kernel
from drumloop.models.dynamics import ring_size
from drumloop.models.elman import Network
from drumloop.models.predictor import SLOWEST, Predictor
from drumloop.models.recipe import throughput_index
from drumloop.models.running import Blend, BrandShare, Networks, NoNetworks, PathState, RunningModel, Tap


def running_model(predictor: Predictor, steps: int = 1, transition: float = 0.0, lean: bool = False) -> RunningModel:
    """A model that looks up to `steps` periods ahead, and changes brand over `transition` seconds.

    A `lean` one leaves out the networks' code where it has none, which makes it a type of its own to compile.
    """
    brands, period, count = list(predictor.brands.values()), predictor.period, len(predictor.inputs)
    throughput = throughput_index(predictor.inputs)
    nominal = np.array([brand.nominal for brand in brands], dtype=float)
    with_paths = np.array([[brand.network is None or not brand.network.standalone] for brand in brands])
    gains = with_paths * np.array([[path.gain for path in brand.paths] for brand in brands], dtype=float)
    outlets = np.array([brand.outlet for brand in brands], dtype=float)
    gains, levels = (gains * period, 0 * outlets) if predictor.integrating else (gains, outlets)
    poles = with_paths * np.array([predictor.poles(brand) for brand in brands])
    second_poles = with_paths * np.array([predictor.second_poles(brand) for brand in brands])
    lags = np.array([predictor.lags(brand) for brand in brands])
    transit = np.array([[one.transit.slower, one.transit.faster, one.transit.delay] for one in brands]) / period
    networks = _networks([brand.network for brand in brands], steps)
    longest = max(lags.max(), networks.taps.lag.max(initial=0)) + longest_shift(predictor)
    size = ring_size(max(longest, transit.max()) + steps)
    return RunningModel(
        brands=BrandShare.records(
            len(brands),
            start=outlets,
            level=levels - (gains * (nominal - nominal[0])).sum(axis=1),
            slower=transit[:, 0],
            faster=transit[:, 1],
            transit_lag=transit[:, 2],
            flow=nominal[:, throughput],
        ),
        brand_paths=PathState.records(gains.shape, gain=gains, pole=poles, second_pole=second_poles, lag=lags),
        networks=NoNetworks() if lean and not predictor.has_network else networks,
        integrating=predictor.integrating,
        throughput=throughput if transit[:, :2].any() else 0,
        blend_rate=period / max(transition, period),
        paths=PathState.records(count, origin=nominal[0]),
        history=np.zeros((count, size)),
        drive=np.zeros((count, size)),
        shift=np.zeros(steps + 1),
        outlet=np.zeros(steps + 1),
        state=Blend.records(),
    )


def longest_shift(predictor: Predictor) -> float:
    """The most periods that a low throughput adds to a delay."""
    return (SLOWEST - 1) * max(brand.transit.slower for brand in predictor.brands.values()) / predictor.period


def _networks(networks: Sequence[Network | None], steps: int) -> Networks:
    present = [network for network in networks if network is not None]
    count = len(networks)
    taps = max((len(network.tap_input) for network in present), default=0)
    units = 4 * math.ceil(max((network.units for network in present), default=0) / 4)
    padded = Networks(
        taps=cast(Any, Tap.records((count, taps))),
        weights=np.zeros((count, taps + units + 1, units)),
        readout=np.zeros((count, units + 1)),
        fade_rate=min((network.fade_rate for network in present), default=0.0),
        scaled=np.zeros((count, steps + 1, taps)),
        hidden=np.zeros((count, steps + 1, units)),
        unfaded=np.zeros((count, steps + 1)),
        fade_weight=np.zeros((count, steps + 1)),
    )
    for brand, network in enumerate(networks):
        if network is not None:
            own_taps, own_units = range(len(network.tap_input)), range(network.units)
            for name in ("input", "lag", "centre", "scale"):
                padded.taps[name][brand, own_taps] = getattr(network, f"tap_{name}")
            rows = [*own_taps, *(taps + unit for unit in own_units), -1]
            padded.weights[brand, rows, : network.units] = network.weights
            padded.readout[brand, [*own_units, -1]] = network.readout
    return padded


def free_run(predictor: Predictor, inputs: ArrayLike, brand: int | Ints = 0, restarts: Flags | None = None) -> Floats:
    """The outlet for each row of period means (a column per input), from rest at the first row and each restart."""
    rows = np.array(inputs, dtype=float, ndmin=2, order="C")
    if rows.shape[1] != len(predictor.inputs):
        raise ValueError(f"expected {len(predictor.inputs)} inputs a row, got {rows.shape[1]}")
    outlet = np.empty(len(rows))
    brands = np.arange(len(predictor.brands))[np.broadcast_to(brand, len(rows))]
    restarts = (np.arange(len(rows)) == 0) | (False if restarts is None else restarts)
    _free_run(running_model(predictor), rows, brands, restarts, outlet)
    return outlet


def steady_outlet(predictor: Predictor, inputs: ArrayLike, brand: int = 0) -> float:
    return float(free_run(predictor, inputs, brand)[0])


@kernel
def _free_run(model: RunningModel, rows: Floats, brands: Ints, restarts: Flags, outlet: Floats) -> None:
    for row in range(len(rows)):
        outlet[row] = model.update(rows[row], brands[row], restarts[row])
