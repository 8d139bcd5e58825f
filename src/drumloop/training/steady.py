"""The valve at which a predictor comes to rest on a wanted outlet."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from drumloop.arrays import Flags, Floats
from drumloop.identification.rows import Rows
from drumloop.models.assemble import free_run
from drumloop.models.predictor import Predictor

POINTS = 21


def steady_curve(
    predictor: Predictor, disturbances: Sequence[float], low: float, high: float, brand: int
) -> tuple[Floats, Floats]:
    """Valves from `low` to `high`, and the steady outlet at each. For an integrator it is the slope per second."""
    valves = np.linspace(low, high, POINTS)
    inputs = np.column_stack([valves, np.tile(disturbances, (POINTS, 1))])
    if predictor.integrating:
        pairs = free_run(predictor, np.repeat(inputs, 2, axis=0), brand, restarts=np.arange(2 * POINTS) % 2 == 0)
        return valves, (pairs[1::2] - pairs[::2]) / predictor.period
    return valves, free_run(predictor, inputs, brand, restarts=np.ones(POINTS, dtype=bool))


def resting_valve(
    predictor: Predictor, outlet: float, disturbances: Sequence[float], low: float, high: float, brand: int = 0
) -> tuple[float, float]:
    """The valve from `low` to `high` whose steady outlet is nearest, and that outlet."""
    for _ in range(4):
        valves, outlets = steady_curve(predictor, disturbances, low, high, brand)
        best = int(np.argmin(np.abs(outlets - outlet)))
        low, high = valves[max(best - 1, 0)], valves[min(best + 1, POINTS - 1)]
    return float(valves[best]), float(outlets[best])


def from_first_readings(rows: Rows, predictor: Predictor, lead_ins: Flags, brand: int = 0) -> Rows:
    """Rows whose flagged lead-ins hold the valve that explains their outlet. No later reading is used."""
    if predictor.integrating:
        return rows  # any valve may go with any outlet
    inputs, reach = rows.inputs.copy(), np.ptp(rows.inputs[0])
    low, high = inputs[0].min() - reach, inputs[0].max() + reach
    for row in np.flatnonzero(lead_ins):
        inputs[0, row], _ = resting_valve(predictor, rows.outlet[row], inputs[1:, row].tolist(), low, high, brand)
    return replace(rows, inputs=inputs)
