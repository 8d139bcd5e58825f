"""The predictor's look ahead as CasADi expressions of the planned valve."""

from collections.abc import Sequence
from typing import Any

import casadi
import numpy as np

from drumloop.arrays import Floats, Records
from drumloop.engine import State
from drumloop.models.elman import cell, fade
from drumloop.models.predictor import FASTEST, SLOWEST
from drumloop.models.running import RunningModel

Expression = Any  # casadi.MX, which has no type stubs


class Parameters:
    """Symbols for a controller's own state arrays, which CasADi then reads in place."""

    def __init__(self) -> None:
        self.symbols: list[Expression] = []
        self.arrays: list[Floats] = []

    def of(self, array: Floats) -> Expression:
        self.arrays.append(array.reshape(-1))
        self.symbols.append(casadi.MX.sym(f"p{len(self.arrays)}", array.size))
        return self.symbols[-1]

    def fields_of(self, records: Records[State]) -> dict[str, Expression]:
        """A column per field. Every field must take eight bytes, and only those that hold floats can be used."""
        names = records.dtype.names or ()
        table = casadi.reshape(self.of(records.view(np.float64, np.ndarray)), len(names), len(records))
        return dict(zip(names, casadi.horzsplit(table.T), strict=True))


class Rollout:
    """The disturbances stay as they are, and the last planned position is held. Rows are the steps ahead."""

    def __init__(self, model: RunningModel, slot: Expression, steps: int, moves: int, parameters: Parameters) -> None:
        """`slot` is the present's place in the model's rings."""
        self._model, self._steps, self._moves = model, steps, moves
        self.step = casadi.DM(np.arange(1.0, steps + 1))
        self._paths, self._shares = parameters.fields_of(model.paths), parameters.fields_of(model.brands)["share"]
        self._history = _newest_first(parameters.of(model.history), model.history.shape, slot)
        self._drive = _newest_first(parameters.of(model.drive), model.drive.shape, slot)
        networked = np.flatnonzero(model.networks.readout.any(axis=1)).tolist()
        self._hidden = {brand: parameters.of(model.networks.hidden[brand, 0]) for brand in networked}
        self._shift = self._transit_shift(parameters.fields_of(model.state))
        self._has_second_lags = bool(model.brand_paths.second_pole.any())
        self._valve_lag, self._unplanned = self._lag_matrix(self._paths["pole"][0]), self._unplanned_outlet()
        if self._has_second_lags:
            self._valve_lag @= self._lag_matrix(self._paths["second_pole"][0])
        self._planned_drive = self._paths["gain"][0] * self._planned(self._paths["lag"][0])

    def outlet(self, plan: Expression, with_slopes: bool) -> Expression:
        """The outlet in the first column. `with_slopes` adds its derivative by each planned position."""
        changes = plan - self._history[0]
        drive = self._planned_drive @ changes
        if with_slopes:
            drive = casadi.horzcat(drive, self._planned_drive)
        for brand in self._hidden:
            share = self._shares[brand]
            correction = share * self._correction(brand, changes, with_slopes)
            drive += casadi.if_else(share > 0, correction, casadi.MX(*correction.shape), True)
        lagged = self._valve_lag @ drive
        return casadi.horzcat(lagged[:, 0] + self._unplanned, lagged[:, 1:])

    def _unplanned_outlet(self) -> Expression:
        """What the paths give if the valve stays as it is."""
        pole, lagged = self._paths["pole"], self._paths["output"]
        second_pole, inner = self._paths["second_pole"], self._paths["inner"]
        lags = casadi.repmat(self._paths["lag"].T, self._steps)
        states = []
        for drive in casadi.horzsplit(self._past(self._drive, range(pole.numel()), self._stretched(lags)).T):
            inner = drive + second_pole * (inner - drive) if self._has_second_lags else drive
            lagged = inner + pole * (lagged - inner)
            states.append(lagged)
        return casadi.sum1(casadi.horzcat(*states)).T

    def _correction(self, brand: int, changes: Expression, with_slopes: bool) -> Expression:
        """What a brand's network adds to the valve's drive."""
        networks = self._model.networks
        taps, weights, readout = networks.taps[brand], networks.weights[brand], networks.readout[brand]
        of_valve = np.flatnonzero((taps.input == 0) & (taps.scale != 0)).tolist()
        planned = {tap: taps.scale[tap] * self._planned(taps.lag[tap]) for tap in of_valve}
        held = self._past(self._history, taps.input.tolist(), self._stretched(self._each_step(taps.lag)))
        scaled = (held - self._each_step(taps.centre)) * self._each_step(taps.scale)
        for tap, shares in planned.items():
            scaled[:, tap] += shares @ changes
        states = [self._hidden[brand].T]
        for row in casadi.horzsplit(scaled.T):
            states.append(cell(row.T, states[-1], casadi.DM(weights[:-1]), casadi.DM(weights[-1]).T, casadi.tanh))
        hidden = casadi.horzcat(*(state.T for state in states[1:]))
        output = (casadi.DM(readout[:-1]).T @ hidden).T + readout[-1]
        excess = scaled - casadi.fmin(casadi.fmax(scaled, -1), 1)
        weight = fade(networks.fade_rate, casadi.sum2(excess**2))
        if not with_slopes:
            return weight * output
        slopes = casadi.MX(self._steps, self._moves)
        for tap, shares in planned.items():
            # No planned move reaches the tap before its shortest delay is over.
            dead = min(max(int(taps.lag[tap] + (FASTEST - 1) * self._model.brands.faster.max()), 0), self._steps - 1)
            reached = _tangents(hidden[:, dead:], weights[tap], weights[len(taps) : -1], readout[:-1])
            through_units = casadi.diagcat(casadi.MX(dead, dead), reached)
            through_fade = -2 * networks.fade_rate * excess[:, tap] * weight**2 * output
            slopes += (casadi.diag(weight) @ through_units + casadi.diag(through_fade)) @ shares
        return casadi.horzcat(weight * output, slopes)

    def _planned(self, lag: Expression) -> Expression:
        """[step, move]: each planned position's share in a delayed read of the valve."""
        arrived = casadi.fmin(self.step - self._stretched(lag), self._moves)
        distance = casadi.repmat(arrived, 1, self._moves) - self._each_step(np.arange(1.0, self._moves + 1))
        return casadi.fmax(1 - casadi.fabs(distance), 0)

    def _past(self, ring: Expression, inputs: Sequence[int], lags: Expression) -> Expression:
        """[step, read]: each of `inputs` at its lag, if they all stay as they are from now on."""
        age = casadi.fmax(lags - self.step, 0)
        whole = casadi.floor(age)
        places = whole + self._each_step(ring.shape[0] * np.array(inputs, dtype=float))
        newer, older = ring.nz[places], ring.nz[places + 1]
        return newer + (age - whole) * (older - newer)

    def _stretched(self, lags: Expression) -> Expression:
        return casadi.fmax(lags + self._shift, 0)

    def _transit_shift(self, blend: dict[str, Expression]) -> Expression:
        """The periods that the throughput adds to every delay."""
        if not self._model.throughput:
            return casadi.DM.zeros(self._steps)
        flow = self._past(self._history, [self._model.throughput], blend["transit_lag"])
        change = casadi.fmax(blend["flow"] / casadi.fmax(flow, blend["flow"] / SLOWEST), FASTEST) - 1
        return blend["slower"] * casadi.fmax(change, 0) + blend["faster"] * casadi.fmin(change, 0)

    def _lag_matrix(self, pole: Expression) -> Expression:
        """A first-order lag from rest, as a lower triangular matrix."""
        shape = casadi.Sparsity.lower(self._steps)
        impulse = (1 - pole) * pole ** (self.step - 1)
        return casadi.MX(shape, impulse[np.subtract(*shape.get_triplet()).tolist()])

    def _each_step(self, row: Floats) -> Expression:
        return casadi.DM(np.tile(row, (self._steps, 1)))


def _newest_first(ring: Expression, shape: tuple[int, ...], slot: Expression) -> Expression:
    """[age, input]"""
    count, size = shape
    slots = casadi.fmod(slot + size - casadi.DM(np.arange(size)), size)
    return ring.nz[casadi.repmat(slots, 1, count) + size * np.tile(np.arange(count), (size, 1))]


def _tangents(hidden: Expression, tap_weights: Floats, context: Floats, readout: Floats) -> Expression:
    """[step, earlier step]: the output's derivative by one tap, from the states ([unit, step]).

    Carrying all the steps' tangents as one matrix takes a third of the time of `casadi.jacobian`'s sweep for each.
    """
    units, steps = hidden.shape
    tangents, rows = casadi.MX(units, 0), []
    for step, slope in enumerate(casadi.horzsplit(1 - hidden**2), 1):
        tangents = casadi.horzcat(casadi.DM(context.T) @ tangents, casadi.DM(tap_weights)) * slope
        rows.append(casadi.horzcat(casadi.DM(readout).T @ tangents, casadi.MX(1, steps - step)).T)
    return casadi.horzcat(*rows).T
