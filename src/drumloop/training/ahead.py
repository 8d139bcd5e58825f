"""Predictions one dead time ahead, each made only from what was known then."""

import math

import numpy as np

from drumloop.arrays import Flags, Floats, Records
from drumloop.engine import State, kernel, law
from drumloop.identification.rows import Rows
from drumloop.models.assemble import running_model
from drumloop.models.dynamics import mean_delay
from drumloop.models.path import ProcessPath
from drumloop.models.predictor import Predictor
from drumloop.models.running import RunningModel


class Offset(State):
    """The estimate of what the model misses. Only an integrator's has a slope and an anchor."""

    level: float
    slope: float  # per period
    anchor: float  # the same offset through a lag, whose movement is the slope


@law
def anchor_periods(lag: float, pole: float) -> float:
    """The length of that lag: the valve path's response time."""
    return max(lag + 1 + mean_delay(pole), 5.0)


def dead_time_steps(path: ProcessPath, period: float) -> int:
    return max(round(path.delay / period), 1)


def offset_rate(path: ProcessPath, period: float) -> float:
    """The share of its error by which the offset estimate moves in a period: a lag of a third of the horizon."""
    return 1 - math.exp(-3 / dead_time_steps(path, period))


def predictable(rows: Rows, path: ProcessPath) -> Flags:
    """The scored rows that lie a horizon after a reading, and two response times into their stretch."""
    steps = dead_time_steps(path, rows.period)
    settled = rows.age >= steps + 2 * path.response_time / rows.period
    return np.asarray(settled & (rows.weight > 0) & (np.roll(rows.weight, steps) > 0))


def predict_ahead(predictor: Predictor, rows: Rows, brand: int = 0) -> tuple[Floats, Floats]:
    """For each row, the outlet as predicted a dead time earlier, and the free run.

    The prediction holds every input at its last value, and adds the offset estimate as it stood then.
    """
    path = list(predictor.brands.values())[brand].paths[0]
    steps, inputs = dead_time_steps(path, rows.period), np.ascontiguousarray(rows.inputs.T)
    rate = np.where(rows.weight > 0, offset_rate(path, rows.period), 0.0)
    free, ahead = np.empty(len(rows)), np.empty(len(rows))
    model, offset = running_model(predictor, steps), Offset.records()
    predict_rows(model, offset, inputs, rows.outlet, rate, rows.age == 0, brand, steps, free, ahead)
    return np.where(rows.age >= steps, np.roll(ahead, steps), np.nan), free


@kernel
def predict_rows(
    model: RunningModel,
    offset: Records[Offset],
    inputs: Floats,
    outlet: Floats,
    rate: Floats,
    restarts: Flags,
    brand: int,
    steps: int,
    free: Floats,
    ahead: Floats,
) -> None:
    """`model` and `offset` carry the state, so a log can come all at once or a row at a time.

    An integrator left wholly free would keep every error for ever, so its free run is tied to the anchor.
    """
    state, valve = offset[0], model.paths[0]
    for row in range(len(inputs)):
        free[row] = model.update(inputs[row], brand, restarts[row])
        missed = outlet[row] - free[row]
        if restarts[row]:
            state.level, state.slope, state.anchor = missed, 0.0, missed
        if model.integrating:
            free[row] += state.anchor
            if rate[row]:
                state.slope = (missed - state.anchor) / anchor_periods(valve.lag, valve.pole)
            state.anchor += state.slope
            state.level += state.slope
        state.level += rate[row] * (missed - state.level)
        model.look_ahead(steps)
        ahead[row] = model.outlet[steps] + state.level + steps * state.slope
