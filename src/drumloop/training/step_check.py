"""A model is accepted on its step response too: the lowest error may come with a useless valve gain."""

import math
from dataclasses import replace

import numpy as np

from drumloop.arrays import Floats
from drumloop.identification.rows import Rows
from drumloop.models.assemble import free_run
from drumloop.models.predictor import BrandModel, Predictor

GAIN_RANGE = (0.35, 2.5)  # of the fitted path's gain
POINTS = 12


def step_response_fault(predictor: Predictor, rows: Rows) -> str | None:
    """What is wrong with the first brand's answer to a valve step, from operating points across the log."""
    # An integrator is judged by its slope, which settles.
    path = replace(predictor.first.paths[0], integrating=False)
    steps = math.ceil((1.5 * path.delay + 5 * (path.slower + path.faster)) / predictor.period) + 4
    points, size = _trials(predictor.first, rows)
    # A whole model is chosen where the process is far from linear, so that its lag varies widely too.
    slowest = 3 if predictor.first.network and predictor.first.network.standalone else 2
    for point in points:
        inputs = np.tile(point, (steps, 1))
        inputs[1:, 0] += size
        if predictor.integrating:
            outlet = np.diff(free_run(predictor, np.vstack([point, inputs]))) / predictor.period
        else:
            outlet = free_run(predictor, inputs)
        share = (outlet - outlet[0]) / (size * path.gain)
        where = f"at a valve of {point[0]:.3g}"
        if share[-1] <= 0:
            return f"its gain has the wrong sign {where}"
        if not GAIN_RANGE[0] <= share[-1] <= GAIN_RANGE[1]:
            return f"its gain is {share[-1]:.2f} times the fitted path's {where}"
        if np.abs(np.diff(share)).sum() > 3 * share[-1]:
            return f"its step response oscillates {where}"
        halfway = np.argmax(share >= share[-1] / 2) * predictor.period
        expected = path.delay + path.faster + math.log(2) * path.slower
        if not 0.5 * expected - predictor.period <= halfway <= slowest * (expected + predictor.period):
            return f"it takes {halfway:.3g} s to get halfway, against the fitted path's {expected:.3g} s, {where}"
    return None


def _trials(model: BrandModel, rows: Rows) -> tuple[Floats, float]:
    """The inputs to step from, and the size of the step."""
    scored = rows.inputs[:, rows.weight > 0].T
    size = 0.5 * float(scored[:, 0].std()) or 1.0
    if model.network and model.network.standalone and not model.paths[0].integrating:
        # A whole model rightly saturates, so it is tried where the paths come to rest among the log's outlets.
        low, high = np.quantile(rows.outlet[rows.weight > 0], [0.15, 0.85])
        gains = np.array([path.gain for path in model.paths])
        rests = model.outlet + (scored - model.nominal) @ gains + gains[0] * size / 2
        off_centre = np.abs(rests - (low + high) / 2)
        scored = scored[off_centre <= max((high - low - abs(gains[0]) * size) / 2, np.quantile(off_centre, 0.05))]
    return scored[np.argsort(scored[:, 0])[(np.linspace(0.02, 0.98, POINTS) * len(scored)).astype(int)]], size
