"""The forms that a network can take, as patterns of taps and trainable weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from drumloop.arrays import Floats
from drumloop.identification.rows import Rows
from drumloop.models.elman import Network
from drumloop.models.predictor import BrandModel, transit_change

RANGE_QUANTILE = 0.002
OPTIMIZERS = LEVENBERG_MARQUARDT, ADAM = "levenberg-marquardt", "adam"


@dataclass(frozen=True)
class Form:
    layers: tuple[int, ...] = (12,)  # units in each
    context: float | None = None  # a fixed multiple of the identity (0 gives a plain BP net), or None to train it
    window: int = 1  # periods of each input that a step reads
    aligned: bool = True  # each input is read at its path's delay
    standalone: bool = False  # no paths beneath it
    whitened: bool = True
    weight_decay: float = 10.0  # in rows' worth of noise
    context_decay: float = 30.0  # times that, above paths: a long memory of its own would spoil their steady gains
    leaky: bool = False  # its units start as lags, from two periods up to the valve's time constant
    members: int = 1  # networks from different starts, whose mean is taken
    first_iterations: int = 6  # before the noise model is fitted again
    iterations: int = 24
    patience: int = 4
    optimizer: str = LEVENBERG_MARQUARDT

    def trained_by(self, optimizer: str) -> "Form":
        if optimizer == ADAM:
            return replace(self, optimizer=ADAM, first_iterations=40, iterations=500, patience=20)
        return self


_STANDALONE = Form(
    (8,), standalone=True, aligned=False, leaky=True, members=6, weight_decay=0.05, iterations=40, patience=20
)
# By its word in --form: a form's name at each size, and the form at its usual size.
FORMS = {
    "elman": ("Elman, {} units", Form((12,))),
    "two-layer": ("two layers of {}", Form((8, 8))),
    "classic": ("classic, {} units", Form((25,), context=0.85, window=12, first_iterations=3, iterations=6)),
    "standalone": ("standalone, 6 x {} units", _STANDALONE),
}


def untrained(form: Form, rows: Rows, linear: BrandModel, random: np.random.Generator) -> tuple[Network, Floats]:
    """A network whose output is zero, and a mask of the weights that training may change.

    A stack of layers runs as one in which each layer reads the last one's previous state. Reading the inputs
    that much earlier makes up for it, which the dead time allows.
    """
    count, units = len(rows.inputs), sum(form.layers)
    lags = np.array([path.sampled_lag(rows.period, rows.averaging_delay) for path in linear.paths])
    # An input without a path has no known delay; the valve's is the likeliest.
    lags = np.where([path.gain != 0 for path in linear.paths], lags, lags[0]) - (len(form.layers) - 1)
    tap_input = np.repeat(np.arange(count), form.window)
    tap_lag = (np.maximum(lags, 0) * form.aligned)[tap_input] + np.tile(np.arange(form.window), count)
    low, high = np.quantile(rows.inputs[:, rows.weight > 0], [RANGE_QUANTILE, 1 - RANGE_QUANTILE], axis=1)
    scale = np.divide(2, high - low, out=np.zeros(count), where=high > low)
    layer = np.repeat(np.arange(len(form.layers)), form.layers)
    from_taps = np.tile(layer == 0, (len(tap_input), 1))
    from_below, from_own = layer[:, None] + 1 == layer, layer[:, None] == layer
    trainable = np.vstack([from_taps, from_below | from_own & (form.context is None), np.ones(units)])
    tap_spreads = from_taps / np.sqrt(len(tap_input))
    context_spreads = (from_below + 0.1 * from_own) / np.sqrt(form.layers[0])
    spreads = np.vstack([tap_spreads, context_spreads, np.full(units, 0.5)])
    weights = trainable * spreads * random.standard_normal(trainable.shape)
    if form.context:
        weights *= 1 - form.context  # so that the carried state does not start saturated
        weights[len(tap_input) : -1] += form.context * np.eye(units)
    if form.leaky:
        longest = linear.paths[0].time_constant + linear.paths[0].second_time_constant
        poles = np.exp(-1 / np.geomspace(2, max(longest / rows.period, 2), units))
        weights[len(tap_input) :] *= np.append(np.full(units, 3.0), 0.2)[:, None]
        weights *= 1 - poles
        weights[len(tap_input) : -1] += np.diag(poles)
    centre, readout = (low + high) / 2, np.zeros(units + 1)
    network = Network(tap_input, tap_lag, centre[tap_input], scale[tap_input], weights, readout, form.standalone)
    return network, trainable


def averaged(networks: Sequence[Network]) -> Network:
    """Networks on the same taps, side by side as one that gives their mean."""
    taps = len(networks[0].tap_input)
    from_taps = np.hstack([one.weights[:taps] for one in networks])
    context = block_diag(*(one.weights[taps:-1] for one in networks))
    biases = np.hstack([one.weights[-1] for one in networks])
    readout = np.append([one.readout[:-1] for one in networks], sum(one.readout[-1] for one in networks))
    return replace(networks[0], weights=np.vstack([from_taps, context, biases]), readout=readout / len(networks))


def unexplained(rows: Rows, run: Floats | float, linear: BrandModel) -> Floats:
    """The outlet less a model's run. An integrator keeps every error, so there it is what each period adds to that."""
    missed = rows.outlet - run
    return np.diff(missed, prepend=0.0) * (rows.age > 0) if linear.paths[0].integrating else missed


def taps_of(network: Network, rows: Rows, linear: BrandModel) -> Floats:
    """The scaled taps of each row."""
    transit, shift = linear.transit, np.zeros(len(rows))
    if transit.slower or transit.faster:
        flow, _ = rows.aligned(rows.throughput, np.full(len(rows), transit.delay / rows.period))
        change = transit_change(flow, linear.nominal[rows.throughput])
        shift = change * np.where(change > 0, transit.slower, transit.faster) / rows.period
    taps = [rows.aligned(index, lag + shift)[0] for index, lag in zip(network.tap_input, network.tap_lag, strict=True)]
    return (np.column_stack(taps) - network.tap_centre) * network.tap_scale
