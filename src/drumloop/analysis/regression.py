"""What the regressions on a routine log share."""

from itertools import pairwise

import numpy as np

from drumloop.arrays import Floats, Ints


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


def lagged(values: Floats, rows: Ints, lags: Ints) -> Floats:
    """A column for each lag, with NaN before the log begins."""
    at = rows[:, None] - lags
    return np.where(at >= 0, values[np.maximum(at, 0)], np.nan)


def window_means(values: Floats, starts: Ints, stops: Ints) -> Floats:
    """The mean of the known values in each window, or NaN if there are none."""
    known = np.isfinite(values)
    offset = values[known][0] if known.any() else 0.0  # keeps the running sum small
    sums, counts = (np.append(0, np.cumsum(one)) for one in (np.where(known, values - offset, 0), known))
    starts, stops = np.clip(starts, 0, len(values)), np.clip(stops, 0, len(values))
    count = counts[stops] - counts[starts]
    return np.asarray(offset + (sums[stops] - sums[starts]) / np.where(count, count, np.nan))


def moving_mean(values: Floats, size: int) -> Floats:
    """Centred means of `size` samples. Gaps stay gaps."""
    if size == 1:
        return values
    starts = np.arange(len(values)) - size // 2
    return np.where(np.isnan(values), np.nan, window_means(values, starts, starts + size))


def history(values: Floats, rows: Ints, reach: int) -> Floats:
    """The past at each row in a few columns: its last samples one by one, then means over ever longer windows."""
    edges = np.unique(np.append(0, np.geomspace(1, reach, 24).round().astype(np.int64)))
    means = window_means(values, rows[:, None] + 1 - edges[1:], rows[:, None] + 1 - edges[:-1])
    for newer, older in pairwise(means.T):  # before a start, the signal is taken to have rested
        np.copyto(older, newer, where=np.isnan(older))
    return means


def evenly(rows: Ints, most: int) -> Ints:
    return rows[:: max(int(np.ceil(len(rows) / most)), 1)]
