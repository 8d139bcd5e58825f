"""What the regressions on a routine log share."""

import numpy as np

from drumloop.arrays import Floats


def block_means(values: Floats, size: int) -> Floats:
    """The mean of each whole block of `size` samples."""
    return np.asarray(values[: len(values) // size * size].reshape(-1, size) @ np.full(size, 1 / size))


def ridge_solve(gram: Floats, moments: Floats) -> Floats:
    """Solve normal equations. In a closed loop their columns are all but dependent, so a trace of ridge is added."""
    ridge = 1e-9 * np.abs(np.diag(gram)) + 1e-100
    return np.asarray(np.linalg.solve(gram + np.diag(ridge), moments), dtype=np.float64)


def held_out_errors(columns: Floats, target: Floats, parts: int) -> Floats:
    """The squared error in each of `parts` consecutive parts, under a least-squares fit to the others."""
    gram, moments = columns.T @ columns, columns.T @ target
    errors = []
    for own, wanted in zip(np.array_split(columns, parts), np.array_split(target, parts), strict=True):
        weights = ridge_solve(gram - own.T @ own, moments - own.T @ wanted)
        errors.append(np.sum((wanted - own @ weights) ** 2))
    return np.array(errors)
