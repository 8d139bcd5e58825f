"""Predictions one dead time ahead, each made only from what was known then."""

import math

import numpy as np

from drumloop.arrays import Flags, Floats
from drumloop.engine import kernel
from drumloop.identification.rows import Rows
from drumloop.models.assemble import running_model
from drumloop.models.path import ProcessPath
from drumloop.models.predictor import Predictor
from drumloop.models.running import RunningModel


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
    model, offset = running_model(predictor, steps), np.zeros(1)
    predict_rows(model, offset, inputs, rows.outlet, rate, rows.age == 0, brand, steps, free, ahead)
    return np.where(rows.age >= steps, np.roll(ahead, steps), np.nan), free


@kernel
def predict_rows(
    model: RunningModel,
    offset: Floats,
    inputs: Floats,
    outlet: Floats,
    rate: Floats,
    restarts: Flags,
    brand: int,
    steps: int,
    free: Floats,
    ahead: Floats,
) -> None:
    """`model` and `offset` carry the state, so a log can come all at once or a row at a time."""
    for row in range(len(inputs)):
        free[row] = model.update(inputs[row], brand, restarts[row])
        offset[0] += (1.0 if restarts[row] else rate[row]) * (outlet[row] - free[row] - offset[0])
        model.look_ahead(steps)
        ahead[row] = model.outlet[steps] + offset[0]
