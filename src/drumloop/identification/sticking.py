"""A valve whose stem does not follow every command, fitted along with the paths."""

from dataclasses import replace

import numpy as np

from drumloop.arrays import Floats, Ints
from drumloop.engine import kernel
from drumloop.identification.first_order import ROUGHLY
from drumloop.identification.path_problem import PathProblem, Solution
from drumloop.identification.rows import Rows

BANDS = np.geomspace(0.02, 0.6, 10)  # of the valve's range in the log
SLIPS = (0.0, 0.4, 0.7, 1.0)  # from a stem that trails the command, to one that jumps all the way to it


def stem(rows: Rows, band: float, slip: float) -> Floats:
    """It sets off once the command is `band` away, and makes up the share `slip` of that."""
    position = np.empty(len(rows))
    _follow(np.ascontiguousarray(rows.inputs[0]), rows.first, band, (1 - slip) * band, position)
    return position


def with_stiction(solution: Solution) -> tuple[float, Solution]:
    """The likeliest band, and the paths from that stem."""
    problem, rows = solution.problem, solution.problem.rows

    def fed(band: float, slip: float) -> PathProblem:
        return replace(problem, stem=stem(rows, band, slip))

    def likeliest(bands: Floats, slip: float, near: Solution) -> float:
        return float(min(bands, key=lambda band: fed(band, slip).at(near.parameters, near.noise).cost))

    def fitted(slip: float) -> tuple[float, Solution]:
        near, band = solution, 1.0
        # A stem that jumps far is timed right only by a band that is close, and that shows once the paths are near.
        for bands in (wide, wide, np.geomspace(0.9, 1.1, 15), np.geomspace(0.985, 1.015, 7)):
            band = likeliest(bands if bands is wide else band * bands, slip, near)
            near = fed(band, slip).solve(near.parameters, near.noise, ROUGHLY)
        return band, near

    wide = np.geomspace(BANDS[0], BANDS[-1], 40) * np.ptp(rows.inputs[0])
    band, best = min(map(fitted, SLIPS), key=lambda one: one[1].cost)
    return band, best.changed()


@kernel
def _follow(command: Floats, first: Ints, band: float, trail: float, position: Floats) -> None:
    for row in range(len(command)):
        gap = command[row] - position[row - 1]
        if first[row] == row:
            position[row] = command[row]
        elif abs(gap) > band:
            position[row] = command[row] - trail * np.sign(gap)
        else:
            position[row] = position[row - 1]
