"""A valve whose stem does not follow every command, fitted along with the paths."""

from dataclasses import replace

import numpy as np

from drumloop.arrays import Floats, Ints
from drumloop.engine import kernel
from drumloop.identification.first_order import ROUGHLY
from drumloop.identification.path_problem import Solution
from drumloop.identification.rows import Rows

BANDS = np.geomspace(0.02, 0.6, 10)  # of the valve's range in the log
SLIPS = (0.0, 0.5, 1.0)  # from a stem that trails the command, to one that jumps all the way to it


def stem(rows: Rows, band: float, slip: float) -> Floats:
    """It sets off once the command is `band` away, and makes up the share `slip` of that."""
    position = np.empty(len(rows))
    _follow(np.ascontiguousarray(rows.inputs[0]), rows.first, band, (1 - slip) * band, position)
    return position


def with_stiction(solution: Solution) -> tuple[float, Solution]:
    """The likeliest band, and the paths from that stem."""
    problem, rows = solution.problem, solution.problem.rows

    def best_of(bands: Floats, slips: tuple[float, ...], near: Solution) -> tuple[Solution, float, float]:
        tried = [
            (replace(problem, stem=stem(rows, band, slip)).solve(near.parameters, near.noise, 5 * ROUGHLY), band, slip)
            for band in bands.tolist()
            for slip in slips
        ]
        return min(tried, key=lambda one: one[0].cost)

    solution, band, slip = best_of(BANDS * np.ptp(rows.inputs[0]), SLIPS, solution)
    for reach in (1.25, 1.06):
        slips = tuple({slip, min(slip + reach - 1, 1.0), max(slip - reach + 1, 0.0)})
        solution, band, slip = best_of(band * np.geomspace(1 / reach, reach, 5), slips, solution)
    return band, solution.changed()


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
