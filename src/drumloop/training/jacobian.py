"""The derivatives that Levenberg-Marquardt needs: of every row's output, where backpropagation gives one sum."""

import numpy as np
from numpy.typing import NDArray

from drumloop.arrays import Floats
from drumloop.engine import kernel

Singles = NDArray[np.float32]

LONGEST_MEMORY = 400  # steps that a derivative is followed back
NEGLIGIBLE = 1e-4  # of its first squared size


@kernel
def derivatives(
    features: Singles,
    hidden: Singles,
    carried: Singles,
    fade_weight: Singles,
    weights: Singles,
    readout: Singles,
    first: int,
    scratch: Singles,
    jacobian: Singles,
) -> None:
    """Fill a zeroed `jacobian` for the rows from `first` on: by each weight, and then by the readout.

    `features` are what each step multiplies the weights by: its taps, the state before it, and 1.
    """
    count, units = weights.shape
    taps, reaching, delta = count - units - 1, scratch[0], scratch[1]
    for index in range(len(jacobian)):
        row, derivative, least = first + index, jacobian[index], 0.0
        derivative[len(derivative) - 1] = fade_weight[row]
        for unit in range(units):
            derivative[count * units + unit] = fade_weight[row] * hidden[row, unit]
            reaching[unit] = fade_weight[row] * readout[unit]
        for step in range(row, max(row - LONGEST_MEMORY, -1), -1):
            size = np.float32(0.0)
            for unit in range(units):
                delta[unit] = reaching[unit] * (np.float32(1.0) - hidden[step, unit] * hidden[step, unit])
                size += delta[unit] * delta[unit]
            least = NEGLIGIBLE * float(size) if step == row else least
            if size <= least:
                break
            for feature in range(count):
                value, by_weight = features[step, feature], derivative[feature * units : (feature + 1) * units]
                for unit in range(units):
                    by_weight[unit] += value * delta[unit]
            for source in range(units):
                total, context = np.float32(0.0), weights[taps + source]
                for unit in range(units):
                    total += context[unit] * delta[unit]
                reaching[source] = total * carried[step]


@kernel
def lag_rows(matrix: Singles, carried: Singles, keep: float) -> None:
    """Lag each column in place."""
    for row in range(1, len(matrix)):
        now, before, share = matrix[row], matrix[row - 1], np.float32(keep * carried[row])
        for column in range(len(now)):
            now[column] += share * (before[column] - now[column])


@kernel
def whiten_rows(matrix: Singles, taps: Floats, weight: Floats) -> None:
    """Whiten and weigh each column in place."""
    for row in range(len(matrix) - 1, -1, -1):
        now, share = matrix[row], np.float32(weight[row])
        for column in range(len(now)):
            now[column] *= share
        for back in range(1, min(len(taps), row + 1)):
            before, share = matrix[row - back], np.float32(weight[row] * taps[back])
            for column in range(len(now)):
                now[column] += share * before[column]
